"""Nearest-neighbour search: candidates are nominated cheaply from the nearest cells, and then measured exactly."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.search import scanner
from eigenserve.search.cells import Cells
from eigenserve.search.products import along, best_among

REVERSE_PULL = 0.5
"""Candidates are ranked by d² less this share of their own radius², which brings in those that would choose the query.

Half as many candidates then do as by distance alone. From about 1 on, the query's own nearest are crowded out.
"""
GROUP_REACH = 2.0
"""A group of queries needs a pool of this many times the points that one would scan, for the same recall."""

_SCANNED_PER_CANDIDATE = 32  # at the least, however few cells would do for the usual number of neighbours
_SPARE_CANDIDATES = 6  # for the scan's rounding, beside a further eighth
_WIDEST_SHARE, _WIDEST_RADIUS = 0.001, 16
"""This share of the radii, and any over this many times the median, are cut short, to keep the others' precision."""
_YARDSTICK = 8  # the nearest centre by which a query of a group measures the others
_TINY = 1e-100
_FINEST_PRODUCT = 1 / 100  # float32 products rank reliably down to this share of a query's distance from their origin


@dataclass(frozen=True, slots=True)
class Found:
    """Some of the points for each query."""

    ids: Array  # (queries, k)
    distances: Array  # (queries, k), Euclidean

    @classmethod
    def joined(cls, parts: Sequence["Found"]) -> "Found":
        return cls(np.vstack([part.ids for part in parts]), np.vstack([part.distances for part in parts]))

    def nearest(self, k: int) -> "Found":
        """The k nearest of them, nearest first."""
        order = self.distances.argsort(axis=1, kind="stable")[:, :k]
        return Found(along(self.ids, order), along(self.distances, order))


class Index:
    """Searches `cells`. A query's answer does not depend on the others that come with it."""

    def __init__(self, cells: Cells, radii: Array | None = None) -> None:
        """`radii` says how far each point's own neighbourhood reaches, for `candidates`."""
        self.cells, self.radii = cells, radii
        self.size, self.width = cells.points.shape
        self.hidden: Array | None = None
        self._visible, self._visible_sizes = self.size, cells.sizes
        self._together, self._reach = False, GROUP_REACH
        self._efforts: dict[int, Any] = {}

    def search(self, queries: Array, k: int) -> Found:
        """The k nearest points, nearest first. A point that equals the query is always found."""
        return self._find(queries, k + k // 8 + _SPARE_CANDIDATES, with_bonus=False).nearest(k)

    def candidates(self, queries: Array, count: int) -> Found:
        """In no order: the points that are nearest, or that have the query deepest within their own radius."""
        return self._find(queries, count, with_bonus=self.radii is not None)

    def points(self, ids: Array | None = None) -> Array:
        """A copy of the given points, or of all."""
        return self.cells.points.copy() if ids is None else self.cells.points.take(ids, axis=0)

    def distances(self, queries: Array, ids: Array) -> Array:
        """(queries, k): ‖queries[i] − points[ids[i, j]]‖."""
        if queries.shape != (len(ids), self.width) or ids.max(initial=0) >= self.size:
            raise IndexError("the queries or the ids do not fit the index")
        return scanner.distances(self.cells.points, queries, ids)

    def hiding(self, hidden: Array) -> "Index":
        """The same index, which never finds the points where the (n,) mask is true."""
        view = copy(self)
        view._scanner, view._efforts, view.hidden = self._scanner, {}, hidden
        view._visible, view._visible_sizes = int((~hidden).sum()), self.cells.totals(~hidden)
        return view

    def together(self, reach: float = GROUP_REACH) -> "Index":
        """The same index for queries that share a cell.

        They are all compared with one pool of points, by a matrix product, which is faster for more than a few. In
        return, which few neighbours a query misses depends on its group.
        """
        view = copy(self)
        view._bonus, view._together, view._reach = self._bonus, True, reach
        return view

    def _find(self, queries: Array, count: int, *, with_bonus: bool) -> Found:
        count = min(count, self._visible)
        if self._together:
            ids = self._by_products(queries, count, with_bonus)
            distances = scanner.distances(self.cells.points, queries, ids)
            settled = distances.max(axis=1) >= _FINEST_PRODUCT * np.sqrt(squared_norms(queries - queries[0]))
        else:
            ids = self._scanner.nominate(queries, count, self._effort(count), with_bonus=with_bonus)
            distances = scanner.distances(self.cells.points, queries, ids)
            last = distances[:, -1]
            settled = (last >= self._scanner.grain.take(ids[:, 0])) & (last < np.inf)
        if np.count_nonzero(settled) < len(queries):
            # Rounding chose among near copies, or the cells ran out. Alone, a query is its own origin, and exact.
            for row in np.flatnonzero(~settled):
                alone = queries[row, None]
                ids[row] = self._by_products(alone, count, with_bonus)
                distances[row] = scanner.distances(self.cells.points, alone, ids[row, None])
        return Found(ids, distances)

    def _by_products(self, queries: Array, count: int, with_bonus: bool) -> Array:
        squares = self.cells.costs(queries) + squared_norms(queries.astype(np.float64))[:, None]
        # Each query measures the centres against one of its own nearest, so that a remote query counts like any other.
        rank = min(_YARDSTICK, squares.shape[1] - 1)
        order = (squares / np.maximum(np.partition(squares, rank)[:, rank, None], _TINY)).min(axis=0).argsort()
        wanted = self._reach * self._probes(count) * self.size / len(order)
        pool = self.cells.ids(order[: 1 + np.searchsorted(np.cumsum(self._visible_sizes[order]), wanted)])
        if self.hidden is not None:
            pool = pool[~self.hidden[pool]]
        return best_among(self.cells.points, pool, queries, count, queries[0], self._bonus if with_bonus else None)

    def _probes(self, count: int) -> int:
        cells = len(self.cells.centres)
        probes = max(self.cells.probes, -(-_SCANNED_PER_CANDIDATE * count * cells // self.size))
        return min(cells, probes if self.hidden is None else 2 * probes)  # the nearest cells may be wholly hidden

    def _effort(self, count: int) -> Any:
        probes = self._probes(count)
        if probes not in self._efforts:
            self._efforts[probes] = scanner.probing(probes, self.hidden)
        return self._efforts[probes]

    @cached_property
    def _bonus(self) -> Array | None:
        if self.radii is None:
            return None
        median, top = np.quantile(self.radii, [0.5, 1 - _WIDEST_SHARE]).tolist()
        bonus: Array = REVERSE_PULL * np.minimum(self.radii, min(top, _WIDEST_RADIUS * median)) ** 2
        return bonus

    @cached_property
    def _scanner(self) -> scanner.Scanner:
        return scanner.Scanner(self.cells, self._bonus)
