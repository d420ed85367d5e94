"""A shift in the user's own terms: a column's values, its gaps, and its categories."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.inputs.queries import Queries
from eigenserve.results import Change, ShiftedColumn
from eigenserve.schema import Schema

Moments = tuple[float, float]
"""A mean and a standard deviation."""


@dataclass(frozen=True)
class Absence:
    """The rows that give no known value in one column: they have a gap, or a category that the reference lacks."""

    feature: int
    kind: Change
    rows: Array  # (n,) bool
    before: float  # their share of the reference
    expected: float  # and of genuine new rows


@dataclass(frozen=True)
class Features:
    """The user's columns, which are the features, behind the encoded ones."""

    encoding: Encoding
    preprocessing: Preprocessing
    schema: Schema
    rows: int  # of the reference

    @cached_property
    def of_encoded(self) -> Array:
        """(width,) the feature that each encoded column comes from. An axis of a projection stands for itself."""
        return np.arange(len(self.preprocessing.center)) if self.encoding.projection else self.encoding.features

    @cached_property
    def gap_shares(self) -> Array:
        """(width,) of the reference's rows, for each encoded column. It is 0 where the bundle does not say."""
        if self.encoding.gap_shares is None or self.encoding.projection:
            return np.zeros(len(self.of_encoded))
        return np.asarray(self.encoding.gap_shares[self.of_encoded])

    @cached_property
    def filling(self) -> Array:
        """(width,) what stood in for the reference's gaps, scaled."""
        if not self.gap_shares.any():
            return np.zeros(len(self.of_encoded))
        gaps = np.full((1, len(self.encoding.fill)), np.nan)
        return np.asarray(self.preprocessing.scale(self.encoding.encode(gaps))[0])

    def absences(self, queries: Queries) -> list[Absence]:
        encoding, found = self.encoding, []
        if encoding.projection:
            return []
        shares = np.zeros(len(encoding.fill)) if encoding.gap_shares is None else encoding.gap_shares
        gaps = np.broadcast_to(False if queries.gaps is None else queries.gaps, (len(queries), len(shares)))
        allowed = self.schema.gaps_allowed
        told = encoding.gap_shares is not None or ~allowed  # an older bundle knows only where there were none
        for feature in np.flatnonzero(told & (gaps.any(axis=0) | allowed)).tolist():
            found.append(Absence(feature, "gaps", gaps[:, feature], shares[feature], shares[feature]))
        for category in encoding.categories:
            unseen = queries.as_sent[:, np.argmax(self.of_encoded == category.feature)] < 0  # no other indicator is
            # By Good and Turing, a new value is as likely as all those together that were seen once. Fewer is no shift.
            once = category.shares[np.rint(category.shares * self.rows) <= 1].sum()
            found.append(Absence(category.feature, "new category", unseen, 0.0, min(once, unseen.mean())))
        return found

    def known(self, absences: list[Absence], rows: Array, columns: slice) -> Array:
        """(rows, encoded columns): whether each of these values is the row's own."""
        features = self.of_encoded[columns]
        known = np.ones((len(rows), len(features)), bool)
        for absence in absences:
            known[np.ix_(absence.rows[rows], features == absence.feature)] = False
        return known

    def of_absence(self, absence: Absence) -> ShiftedColumn:
        name = self.schema.name(absence.feature)
        return _column(name, absence.kind, _of_share(absence.before), _of_share(absence.rows.mean()))

    def of_values(self, at: int, reference: Moments, queries: Queries, absences: list[Absence]) -> ShiftedColumn:
        """Encoded column `at`, on the rows where it is known. The `reference` is scaled, and has its gaps filled."""
        encoding, steps = self.encoding, self.preprocessing
        name = encoding.names(self.schema)[at] if self.schema.columns else at
        known = self.known(absences, np.arange(len(queries)), slice(at, at + 1))[:, 0]
        values = steps.shaped(queries.rows)[known, at].astype(np.float64)
        if not encoding.projection and at >= len(encoding.numbers):
            share = np.concatenate([category.shares for category in encoding.categories])[at - len(encoding.numbers)]
            return _column(name, "category", _of_share(share), _of_share(np.mean(values > 0)))
        # The reference is a mixture of its own values and the filling, from which the filling is taken out.
        (mean, deviation), gaps, offset = reference, self.gap_shares[at], self.filling[at] - reference[0]
        if gaps < 1:
            mean -= gaps * offset / (1 - gaps)
            deviation = np.sqrt(max(deviation**2 - gaps * offset**2 / (1 - gaps), 0) / (1 - gaps))
        gain = steps.gain[at]
        spread = ((values - values[0]) * gain).std() / gain  # exactly 0 for equal values, and finite in any unit
        column = _column(name, "values", (steps.center[at] + mean / gain, deviation / gain), (values.mean(), spread))
        means = np.tile(steps.center, (2, 1))
        means[:, at] = column.before, column.after
        before, after = steps.unshaped(means)[:, at].tolist()
        return replace(column, before=before, after=after)


def _of_share(share: float) -> Moments:
    return share, np.sqrt(share * (1 - share))


def _column(name: str | int, kind: Change, before: Moments, after: Moments) -> ShiftedColumn:
    with np.errstate(all="ignore"):
        moved, spread = np.divide([after[0] - before[0], after[1]], before[1]).tolist()
    return ShiftedColumn(name, moved, spread, kind, float(before[0]), float(after[0]))
