"""Which columns make a row unusual: those in which it differs most from the rows that are like it in the others."""

from functools import cached_property

import numpy as np

from eigenserve.arrays import Array, along, spans, squared_norms
from eigenserve.explaining.results import GAP, NEW_CATEGORY, UNLISTED, Reasons
from eigenserve.inputs.decoding import Decoder
from eigenserve.inputs.queries import Queries
from eigenserve.results import joined
from eigenserve.search.index import Found, Index

LISTED = 3
"""The most columns that are named for a row."""

_CANDIDATES, _ALIKE = 20, 5  # nearest rows, and those of them that are most like the row in its other columns
_LEAST_SHARES = np.array([0.1, 0.2, 0.2])  # of the squared difference, by rank
_MOSTLY = 1 / 3  # of it: an axis of a vector is named only if it is plainly at fault
_MARGIN = 0.1  # of a column's range: a value so far beyond it is wild, and would mislead the search
_TAIL = 0.01  # a value is wild too if it lies beyond all but these, by as much again as those span
_HELD_VALUES = 2**17


class Reasoner:
    def __init__(self, columns: Decoder, index: Index) -> None:
        """`index` holds the plain points."""
        self._columns, self._index, self._encoding = columns, index, columns.encoding
        self._numbers = len(self._encoding.numbers)
        self._starts = np.flatnonzero(np.diff(self._encoding.features, prepend=-1))  # of each column's encoded ones
        self._features = self._encoding.features[self._starts]

    def __call__(self, queries: Queries) -> tuple[Reasons, Found]:
        """Also returns the points that are nearest once any wild value is set aside."""
        (low, middle, high), scaled = self._range, queries.scaled
        wild = (scaled < low) | (scaled > high)
        tame = np.where(wild, middle, scaled)
        found = self._index.search(self._columns.steps.plain.project(tame), _CANDIDATES)
        parts = spans(len(queries), 1 + _HELD_VALUES // (found.k * scaled.shape[1]))
        return joined([self._reasons(queries[at], tame[at], wild[at], found.ids[at]) for at in parts]), found

    def _reasons(self, queries: Queries, tame: Array, wild: Array, ids: Array) -> Reasons:
        near, wild = self._columns.scaled(ids), self._by_column(wild) > 0
        gaps = np.zeros_like(wild) if queries.gaps is None else queries.gaps[:, self._features]
        unseen = np.zeros_like(wild)
        unseen[:, self._numbers :] = queries.as_sent[:, self._starts[self._numbers :]] < 0  # no other indicator is
        aside = wild | gaps | unseen
        squares = self._by_column(np.square(near - tame.astype(np.float32)[:, None]))
        squares *= ~aside[:, None]
        # Where nothing is plainly wrong, the column is set aside without which some row would be the nearest.
        without = (totals := squares.sum(axis=2))[:, :, None] - squares
        rows, suspect = np.arange(len(ids)), without.min(axis=1).argmin(axis=1)
        ranks = np.where((wild | unseen).any(axis=1, keepdims=True), totals, without[rows, :, suspect])
        alike = near[rows[:, None], ranks.argsort(axis=1)[:, :_ALIKE]]

        typical = alike.mean(axis=1)
        scores = self._by_column(np.square(queries.scaled - typical))
        scores = np.where(gaps, self._variances, scores)
        weights = scores + unseen * scores.sum(axis=1, keepdims=True)  # a new category comes first
        order = np.argpartition(-weights, min(LISTED, scores.shape[1]) - 1, axis=1)[:, :LISTED]
        order = along(order, (-along(weights, order)).argsort(axis=1, kind="stable"))
        shares = along(scores, order) / (scores.sum(axis=1, keepdims=True) + np.finfo(float).tiny)
        notable = (shares >= _LEAST_SHARES[: order.shape[1]]) | along(wild, order)
        kinds = np.where(notable if self._columns.meaningful else shares > _MOSTLY, order >= self._numbers, UNLISTED)
        kinds[along(unseen, order)], kinds[along(gaps, order)] = NEW_CATEGORY, GAP
        features = self._features[order]
        return Reasons(kinds, self._columns.names[features], *self._values(queries, typical, features), shares)

    def _values(self, queries: Queries, typical: Array, features: Array) -> tuple[Array, Array]:
        """The rows' own in those columns, and the usual ones."""
        columns, usual = self._columns, self._columns.encoded(typical)
        if columns.steps.unit:  # only the rows' directions were kept, so the usual row is brought to this one's size
            usual = _fitted(
                usual,
                queries.as_sent,
                features[:, 0],
                shifted=columns.steps.warp is not None and columns.steps.warp.kind == "correlation",
            )
        usual = columns.rounded(along(columns.of_encoded(usual), features), features)
        return columns.own(queries, features), columns.spelled(usual, features)

    def _by_column(self, encoded: Array) -> Array:
        """Summed over each category's indicators. The numbers come first."""
        if not self._encoding.categories:
            return encoded
        return np.asarray(encoded.astype(np.result_type(encoded, np.float32), copy=False) @ self._membership)

    @cached_property
    def _membership(self) -> Array:
        return np.asarray(self._encoding.features[:, None] == self._features, np.float32)

    @cached_property
    def _range(self) -> tuple[Array, Array, Array]:
        sample = self._columns.sample
        low, high = sample.min(axis=0), sample.max(axis=0)
        margins = _MARGIN * (high - low) + np.finfo(np.float32).eps
        least, middle, most = np.quantile(sample, [_TAIL, 0.5, 1 - _TAIL], axis=0)
        reach = np.where(most > least, most - least, np.inf)  # a few training rows may be wild too
        margins[self._numbers :] = reach[self._numbers :] = np.inf
        return np.maximum(low - margins, least - reach), middle, np.minimum(high + margins, most + reach)

    @cached_property
    def _variances(self) -> Array:
        """What a gap leaves unknown."""
        return self._by_column(self._columns.sample.var(axis=0))


def _fitted(usual: Array, rows: Array, odd: Array, *, shifted: bool) -> Array:
    """`usual` with the size, and perhaps the level, that the `rows` have in all but their `odd` column."""
    others = np.arange(rows.shape[1]) != odd[:, None]
    levels = [shifted * each.mean(axis=1, keepdims=True, where=others) for each in (usual, rows)]
    sizes = [
        np.sqrt(squared_norms((each - level) * others))[:, None]
        for each, level in zip((usual, rows), levels, strict=True)
    ]
    return np.asarray((usual - levels[0]) * sizes[1] / (sizes[0] + np.finfo(float).eps) + levels[1])
