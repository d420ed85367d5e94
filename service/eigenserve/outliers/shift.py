"""Whether rows as a group differ from the reference, which no single row need show."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.changes import Absence, Features
from eigenserve.outliers.families import Families, Relatives
from eigenserve.results import Shift, ShiftedColumn

LEAST_ROWS = 20
"""The mean of fewer rows is too far from normal for the test."""
TESTED_ROWS = 2000
"""The most that are tested, of the new rows and of the reference. Among so many, chance is near `_LEAST_SHIFT`."""
CLIP = 4.0
"""Standard deviations. The test cuts every trait off here, so that a few wild rows cannot pass for a shift."""
LEAST_UNIT = 1e-6
"""Of the data's spread: what stands for the standard deviation of a constant column."""
SHIFT_ALARMS = 0.01
"""The share of genuine samples that are called shifted, over all traits together."""

_LEAST_SHIFT = 0.1  # standard deviations; a large enough sample would find any difference at all
_IN_RUNS = 0.3  # consecutive rows that correlate more than this are not independent draws
_NAMED = 5  # columns


def require_enough(queries: Queries) -> None:
    if len(queries) < LEAST_ROWS:
        raise InputError(f"a test for shift needs at least {LEAST_ROWS} rows, not {len(queries)}")


def traits(standard: Array, p_value: Array) -> Array:
    """(n, 2 · width + 1): each column's level, each column's distance from its mean, and the row's surprise."""
    levels = np.clip(standard, -CLIP, CLIP).astype(np.float32)
    return np.hstack([levels, np.abs(levels), np.minimum(-np.log(p_value), CLIP)[:, None]], dtype=np.float32)


@dataclass(frozen=True)
class Profile:
    """The reference's `traits`, and how much their means vary by chance."""

    centre: Array  # (width,) each scaled column's mean
    unit: Array  # (width,) and standard deviation
    means: Array  # (traits,)
    variances: Array  # (traits,) between rows
    doubts: Array  # (traits,) the variance of `means` itself, from whole groups
    rows: int


@dataclass(frozen=True)
class ShiftTest:
    """A z-test of each trait's mean, with Bonferroni's correction."""

    profile: Profile
    features: Features
    families: Families
    p_value: Callable[[Array], Array]  # of scaled rows

    def __call__(self, queries: Queries) -> Shift:
        """The rows must be in the order they came in. The test is of an even sample, and the figures of them all."""
        require_enough(queries)
        width, rows = len(self.profile.centre), np.arange(0, len(queries), -(-len(queries) // TESTED_ROWS))
        absences = self.features.absences(queries)
        known, tested = self.features.known(absences, rows, slice(None)), queries[rows]
        new_relatives, old_relatives = self.families.beside(tested.plain_points)
        found, means, variances, doubts = self._traits(tested.scaled, known)

        # Each absence is one more trait, which is 1 on its rows. Its least shift is never under one row in 100.
        shares = np.array([each.expected for each in absences])
        scatter = shares * (1 - shares)
        least = _LEAST_SHIFT * np.append(np.ones(len(means)), np.maximum(np.sqrt(scatter), _LEAST_SHIFT))
        found = np.column_stack([found, *(each.rows[rows] for each in absences)])
        found -= np.append(means, shares)
        changes, doubts = found.mean(axis=0, dtype=np.float64), np.append(doubts, scatter / self.profile.rows)
        chance = self._chance(found, np.append(variances, scatter), doubts, new_relatives)
        doubts[: len(means)] += old_relatives.covariance(self._reference)

        # Half of the false alarms go to the surprise, and half to the other traits, in both directions.
        surprise, z = 2 * width, np.full(len(changes), NormalDist().inv_cdf(1 - SHIFT_ALARMS / 4 / (len(changes) - 1)))
        z[surprise] = NormalDist().inv_cdf(1 - SHIFT_ALARMS / 2)
        changes[surprise] = max(changes[surprise], 0)  # the reference's own rows are less surprising, and no shift
        scores = np.abs(changes) / np.maximum(z * np.sqrt(chance + doubts), least)

        moved = np.maximum(scores[:width], scores[width:surprise]) * known.any(axis=0)
        by_column = np.append(moved, scores[len(means) :])
        columns = [
            self._values(at, queries, absences) if at < width else self.features.of_absence(absences[at - width])
            for at in np.argsort(-by_column)[:_NAMED].tolist()
            if by_column[at] > 1
        ]
        return Shift(bool(scores.max() > 1), float(scores.max()), columns, bool(scores[surprise] > 1))

    def _traits(self, scaled: Array, known: Array) -> tuple[Array, Array, Array, Array]:
        """The rows' traits, and the reference's means, variances and doubts.

        A value that is not `known` counts as the reference's mean, so that gaps do not pass for a change of values.
        One trait is added: the mean of all columns' spreads, which shows a change of scale where no one column does.
        """
        profile, spreads = self.profile, slice(len(self.profile.centre), -1)
        found = traits((scaled - profile.centre) / profile.unit, self.p_value(scaled))
        filling = traits((self.features.filling[None] - profile.centre) / profile.unit, np.ones(1))[0]
        gaps = np.append(np.tile(self.features.gap_shares, 2), 0)
        means = (profile.means - gaps * filling) / np.maximum(1 - gaps, 1 / profile.rows)
        np.copyto(found[:, :-1], means[:-1], where=~np.tile(known, 2), casting="same_kind")

        overall = found[:, spreads].mean(axis=1)
        # The profile lacks this trait. Its doubt is the same share of its variance as the single spreads' doubts are.
        share = profile.doubts[spreads].sum() / max(profile.variances[spreads].sum(), _LEAST_SHIFT**2)
        return (
            np.column_stack([found, overall]),
            np.append(means, means[spreads].mean()),
            np.append(profile.variances, overall.var()),
            np.append(profile.doubts, share * overall.var()),
        )

    @cached_property
    def _reference(self) -> Array:
        """The centred traits of the reference's sampled rows, as far as their points tell them."""
        points, basis = self.families.points, self.features.preprocessing.basis
        scaled = points if basis is None else points @ basis.T
        found = traits((scaled - self.profile.centre) / self.profile.unit, np.ones(len(points)))
        found = np.column_stack([found, found[:, len(self.profile.centre) : -1].mean(axis=1)])
        found -= found.mean(axis=0)
        found[:, -2] = 1  # how surprising they were when withheld is not kept, so relatives are taken to agree fully
        return found

    def _chance(self, found: Array, variances: Array, doubts: Array, relatives: Relatives) -> Array:
        """The variance of each trait's mean over these rows, were they genuine. `found` is centred on the reference."""
        count, levels = len(found), slice(len(self.profile.centre))
        own = found.var(axis=0)
        separate = np.maximum(own, variances) / count
        together, of_values = separate.copy(), slice(len(self.profile.means) + 1)
        together[of_values] += relatives.covariance(found[:, of_values])  # an absence itself makes its rows alike
        steps = np.mean(np.diff(found, axis=0) ** 2, axis=0)  # twice the variance, between independent rows
        if steps[levels].sum() < 2 * (1 - _IN_RUNS) * own[levels].sum():
            # A run says less than as many separate rows: no more than an AR(1) series, or the reference's own runs.
            autoregressive = (4 * own / np.maximum(steps, np.finfo(np.float32).tiny) - 1) * separate
            together = np.max([together, autoregressive, doubts * self.profile.rows / count], axis=0)
        return np.asarray(np.maximum(separate, np.minimum(together, variances)))  # at worst they are as one row

    def _values(self, at: int, queries: Queries, absences: list[Absence]) -> ShiftedColumn:
        unit = float(self.profile.unit[at])
        if unit <= LEAST_UNIT and not self.features.encoding.projection:
            unit = self.features.encoding.spreads[at] * self.features.preprocessing.gain[at]
        return self.features.of_values(at, (self.profile.centre[at], unit), queries, absences)
