"""Nearest-neighbour search: candidates are nominated cheaply from lists or a sketch, and then measured exactly."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array, along, spans, squared_norms
from eigenserve.search import products, scanner
from eigenserve.search.fast_scan import FastScan
from eigenserve.search.lists import InvertedLists
from eigenserve.search.sketch import CANDIDATE_COST, Sketch, values_read

REVERSE_PULL = 0.5
"""Candidates are ranked by d² less this share of their own radius², which brings in those that would choose the query.

Half as many candidates then do as by distance alone. But where radii differ much, as beside a tight clump of text
vectors, the query's own nearest are crowded out. Training measures which ranking is better.
"""

SKETCHED = 0
"""In place of a number of lists to probe: the sketch is scanned."""

_GATHERED_VALUES = 2**18  # of points, at once
_SCANNED_PER_CANDIDATE = 12  # at the least, however few lists would do for the usual number of neighbours
_SWEPT_COST = 2 / 3  # of `cost`, for a search of the lists by distance alone, which a batch does by products
_SPARE_CANDIDATES = 6  # for the scan's rounding, beside a further eighth
_WIDEST_SHARE, _WIDEST_RADIUS = 0.001, 16
"""This share of the radii, and any over this many times the median, are cut short, to keep the others' precision."""
_FINEST_PRODUCT = 1 / 100  # float32 products rank reliably down to this share of a query's distance from its centre


@dataclass(slots=True)
class Found:
    """Some of the points for each query."""

    ids: Array  # (queries, k)
    distances: Array  # (queries, k), Euclidean

    @property
    def k(self) -> int:
        return int(self.ids.shape[1])

    def __getitem__(self, chosen: slice | Array) -> "Found":
        """Those of the chosen queries."""
        return Found(self.ids[chosen], self.distances[chosen])

    def nearest(self, k: int) -> "Found":
        """The k nearest of them, nearest first."""
        order = self.distances.argsort(axis=1, kind="stable")[:, :k]
        return Found(along(self.ids, order), along(self.distances, order))


def is_blurred(sketch: Sketch, first: Array, rest: Array, last: Array) -> Array:
    """Where the codes chose by chance, since the `last` candidate is within what they leave out.

    That is the blur of the `first`, and the `rest` that the query has off the axes, as a point like it has too.
    """
    blurred: Array = (last < np.sqrt(sketch.blur.take(first) ** 2 + 2 * rest)) | (last == np.inf)
    return blurred


class Index:
    """The `Space` of vectors. It searches `lists`. A query's answer does not depend on the others that come with it."""

    def __init__(self, lists: InvertedLists, radii: Array | None = None) -> None:
        """`radii` says how far each point's own neighbourhood reaches, for `candidates`."""
        self.lists, self.radii = lists, radii
        self.size, self.width = lists.points.shape
        self.hidden: Array | None = None
        self._visible, self._visible_sizes = self.size, lists.sizes
        self._homes: Array | None = None
        self._plans: dict[tuple[int, int | None, bool], scanner.Plan] = {}
        self._fast_scans: dict[bool, FastScan] = {}

    def search(self, queries: Array, k: int) -> Found:
        """The k nearest points, nearest first. A point that equals the query is always found."""
        count, sketch = k + k // 8 + _SPARE_CANDIDATES, self.lists.sketch
        if sketch and self.cost(depth := max(count, sketch.depth(k)), SKETCHED) < _SWEPT_COST * self.cost(count):
            return self._find_sketched(sketch, queries, depth, with_bonus=False).nearest(k)
        return self._find(queries, count, None, with_bonus=False).nearest(k)

    def candidates(self, queries: Array, count: int, probes: int | None = None, *, plain: bool = False) -> Found:
        """In no order: the points that are nearest, or that have the query deepest within their own radius.

        `probes` replaces `usual_probes`. `plain` ranks by distance alone.
        """
        with_bonus = self.radii is not None and not plain
        if probes == SKETCHED and self.lists.sketch:
            return self._find_sketched(self.lists.sketch, queries, count, with_bonus=with_bonus)
        return self._find(queries, count, probes, with_bonus=with_bonus)

    @property
    def usual_probes(self) -> int:
        """Those that the recall was measured with, or twice as many where whole lists may be hidden."""
        return self.lists.probes if self.hidden is None else 2 * self.lists.probes

    def cost(self, count: int, probes: int | None = None) -> int:
        """What so many candidates cost a query on average, in the units of `values_read`."""
        if probes == SKETCHED and self.lists.sketch:
            return values_read(len(self.lists.sketch.centroids), self.size, self.width, count)
        scanned = self.size * self._probes(count, probes) // len(self.lists.centres)
        return int(self.width * (scanned + CANDIDATE_COST * count))

    def points(self, ids: Array | None = None) -> Array:
        """A copy of the given points, or of all."""
        return self.lists.points.copy() if ids is None else self.lists.points.take(ids, axis=0)

    def distances(self, queries: Array, ids: Array) -> Array:
        """(queries, k): ‖queries[i] − points[ids[i, j]]‖."""
        if queries.shape != (len(ids), self.width) or ids.max(initial=0) >= self.size:
            raise IndexError("the queries or the ids do not fit the index")
        return scanner.distances(self.lists.points, queries, ids)

    def gram(self, queries: Array, ids: Array) -> Array:
        offsets = self.points(ids).astype(np.float64) - queries[:, None]
        return np.asarray(offsets @ offsets.transpose(0, 2, 1))

    def between(self, starts: Array, ends: Array) -> Array:
        found = np.empty(ends.shape, np.float32)
        for part in spans(len(starts), 1 + _GATHERED_VALUES // self.width):
            found[part] = self.distances(self.points(starts[part]), ends[part])
        return found

    def reaching(self, radii: Array | None) -> "Index":
        return self if radii is self.radii else Index(self.lists, radii)

    def hiding(self, hidden: Array) -> "Index":
        """The same index, which never finds the points where the (n,) mask is true."""
        view = copy(self)
        view._scanner, view._plans, view._fast_scans, view.hidden = self._scanner, {}, {}, hidden
        view._visible, view._visible_sizes = int((~hidden).sum()), self.lists.totals(~hidden)
        return view

    def for_block(self, homes: Array) -> "Index":
        """The same index for one block of thousands of queries, whose lists are `homes`.

        It probes as many lists, among those around each home, by matrix products. That is about twice as fast, but
        the last candidates of a query may be others.
        """
        view = copy(self)
        view._bonus, view._homes = self._bonus, homes
        return view

    def _find(self, queries: Array, count: int, given: int | None, *, with_bonus: bool) -> Found:
        count, points = min(count, self._visible), self.lists.points
        bonus = self._bonus if with_bonus else None
        if self._homes is None:
            ids, distances = self._scanner.scan(queries, count, self._plan(count, given, with_bonus))
            if len(ids) == 1 and self._scanner.resolution.item(ids.item(0)) <= distances.item(-1) < np.inf:
                return Found(ids, distances)  # the test below, which would add a tenth to one query's search
            finest = self._scanner.resolution.take(ids[:, 0])
        else:
            ids = products.nominate(self.lists, queries, self._homes, count, self._probes(count, given), bonus)
            distances = scanner.distances(points, queries, ids)
            finest = _FINEST_PRODUCT * np.sqrt(squared_norms(queries - self.lists.centres[self._homes]))
        last = distances[:, -1]
        settled = (last >= finest) & (last < np.inf)
        if np.count_nonzero(settled) < len(queries):  # rounding chose among near copies, or the lists ran out
            for row in np.flatnonzero(~settled):
                ids[row] = self._nominate_exactly(queries[row, None], count, bonus)
            distances = scanner.distances(points, queries, ids)
        return Found(ids, distances)

    def _find_sketched(self, sketch: Sketch, queries: Array, count: int, *, with_bonus: bool) -> Found:
        if with_bonus not in self._fast_scans:
            self._fast_scans[with_bonus] = FastScan(sketch, self._bonus if with_bonus else None, self.hidden)
        ids, rest = self._fast_scans[with_bonus](queries, min(count, self._visible))
        distances = scanner.distances(self.lists.points, queries, ids)
        if np.count_nonzero(blurred := is_blurred(sketch, ids[:, 0], rest, distances[:, -1])):
            listed = self if self._homes is None else self.for_block(self._homes[blurred])
            again = listed._find(queries[blurred], count, None, with_bonus=with_bonus)
            ids[blurred], distances[blurred] = again.ids, again.distances
        return Found(ids, distances)

    def _nominate_exactly(self, query: Array, count: int, bonus: Array | None) -> Array:
        """For one query, which is its own origin, so that no digits cancel."""
        scanned = self._probes(count, None) * self.size / len(self.lists.centres)
        pool = self.lists.ids(products.enough(self.lists.costs(query)[0].argsort(), self._visible_sizes, scanned))
        if self.hidden is not None:
            pool = pool[~self.hidden[pool]]
        return products.best_among(self.lists.points, pool, query, count, query[0], bonus)

    def _probes(self, count: int, given: int | None) -> int:
        lists = len(self.lists.centres)
        return min(lists, max(given or self.usual_probes, -(-_SCANNED_PER_CANDIDATE * count * lists // self.size)))

    def _plan(self, count: int, given: int | None, with_bonus: bool) -> scanner.Plan:
        if (key := (count, given, with_bonus)) not in self._plans:
            self._plans[key] = self._scanner.plan(self._probes(count, given), self.hidden, with_bonus=with_bonus)
        return self._plans[key]

    @cached_property
    def _bonus(self) -> Array | None:
        if self.radii is None:
            return None
        median, top = np.quantile(self.radii, [0.5, 1 - _WIDEST_SHARE]).tolist()
        bonus: Array = REVERSE_PULL * np.minimum(self.radii, min(top, _WIDEST_RADIUS * median)) ** 2
        return bonus

    @cached_property
    def _scanner(self) -> scanner.Scanner:
        return scanner.Scanner(self.lists, self._bonus)
