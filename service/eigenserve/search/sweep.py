"""A scan of thousands of queries, an inverted list at a time, by matrix products.

It scores the same compact copies as FAISS's scan does, so the two differ only by rounding. It names the queries whose
ranking that could change, and FAISS scans those. So a query has the same candidates alone as among thousands.

To select among scores costs far more than to compute them. So a first pass keeps only a few minima of each list, which
bound the score of a query's last candidate. A second pass, over the few lists that reach that bound, collects the
points within it.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from eigenserve.arrays import Array

FOLDS = 8
"""A list's points are dealt into so many sets, and the first pass keeps the least score of each."""

_ROUNDING = np.float32(1e-6)  # of a squared distance plus that to the list's centre: about 8 steps of float32
_MINIMA = np.dtype((np.void, 4 * FOLDS))  # of one visit, as one item, which numpy moves faster than a row
_FAR = np.float32(1e37)  # the score of the places that fill up a list's last folds


class Sweep:
    def __init__(self, centres: Array, lists: Iterable[tuple[Array, Array]]) -> None:
        """Each list is its points' ids, and their float32 offsets from its centre. A centre's last column is 0."""
        self._centres, self._lists = centres, [(ids, _factors(offsets)) for ids, offsets in lists]

    def __call__(self, queries: Array, probed: Array, gaps: Array, count: int) -> tuple[Array, Array]:
        """(queries, count) ids, best first, and the numbers of the queries for which they may be wrong.

        `probed` is (queries, probes): each query's lists, whose centres lie at the squared distances `gaps`. A query's
        last column is 1. A visit is a position in `probed`.
        """
        size, probes = probed.shape
        visits = probed.ravel().astype(np.min_scalar_type(len(self._lists))).argsort(kind="stable")  # a radix sort
        starts = np.append(0, np.bincount(probed.ravel(), minlength=len(self._lists)).cumsum())
        minima, least = np.empty(probed.size, _MINIMA), np.empty(probed.size, np.float32)
        above = (gaps * (1 + _ROUNDING)).take(visits)
        for _, part, scores in self._scores(queries, visits // probes, starts):
            folded = np.minimum.reduce(scores.reshape(-1, FOLDS, scores.shape[1]))
            np.minimum.reduce(folded, out=least[part])
            folded += above[part]
            minima.put(visits[part], folded.T.copy().view(_MINIMA))
        # One more than `count` is collected, to see whether it ties with the last.
        (pooled := minima.view(np.float32).reshape(size, -1)).partition(count)
        bounds = np.where(pooled[:, count] < _FAR, pooled[:, count] * (1 + 2 * _ROUNDING), -np.inf)
        limits = (bounds[:, None] - gaps * (1 - _ROUNDING)).take(visits)
        reached = np.flatnonzero(least <= limits)
        visits, limits, starts = visits.take(reached), limits.take(reached), reached.searchsorted(starts)

        hits, ids, squares = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0, np.float32)]
        for members, part, scores in self._scores(queries, visits // probes, starts):
            within = (scores <= limits[part]).ravel().nonzero()[0]
            point = within // scores.shape[1]
            hits.append(visits[part].take(within - point * scores.shape[1]))
            ids.append(members.take(point))
            squares.append(scores.take(within))
        hit = np.concatenate(hits)
        return _ranked(hit // probes, np.concatenate(ids), np.concatenate(squares), gaps.take(hit), (size, count))

    def _scores(self, queries: Array, owners: Array, starts: Array) -> Iterator[tuple[Array, slice, Array]]:
        """For each list: its ids, its run of the visits, and (points, visits) d² less each visit's gap.

        `owners` are the visits' queries, list after list, and `starts` is each list's place among them.
        """
        for (ids, factors), centre, run in zip(self._lists, self._centres, pairwise(starts.tolist()), strict=True):
            if run[0] < run[1]:
                offsets = queries.take(owners[part := slice(*run)], axis=0)
                offsets -= centre
                yield ids, part, factors @ offsets.T


def _factors(offsets: Array) -> Array:
    """A row [−2 r, ‖r‖²] for each offset r, in whole folds."""
    size, width = offsets.shape
    factors = np.zeros((-(-size // FOLDS) * FOLDS, width), np.float32)
    factors[:size] = -2 * offsets
    factors[:size, -1], factors[size:, -1] = np.vecdot(offsets, offsets), _FAR
    return factors


def _ranked(owners: Array, ids: Array, scores: Array, gaps: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The best of the points that were collected for each query, and the queries with too few, or with a tie."""
    size, count = shape
    if not len(ids):
        return np.empty(shape, np.int64), np.arange(size)
    squares = np.maximum(scores + gaps, 0)
    order = _ordered(owners, squares)
    sizes = np.bincount(owners, minlength=size)
    best = order.take(np.arange(count + 1)[:, None] + (np.cumsum(sizes) - sizes), mode="clip")
    squares = squares.take(best)
    doubts = _ROUNDING * (squares + gaps.take(best))
    tied = (squares[1:] - squares[:-1] <= doubts[1:] + doubts[:-1]).any(axis=0)
    return ids.take(best[:-1].T), np.flatnonzero(tied | (sizes <= count))


def _ordered(owners: Array, squares: Array) -> Array:
    """`np.lexsort((squares, owners))`, by one sort of integers that hold both and the position. It is far faster."""
    spare = len(owners).bit_length()
    keys: Array = (owners << 31) | squares.view(np.int32)  # the bits of floats from 0 up sort as they do
    if int(keys.max()).bit_length() + spare > 63:  # too many for an int64
        return keys.argsort()
    keys <<= spare
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= 2**spare - 1
    return keys
