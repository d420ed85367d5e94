"""The rules by which a new row joins a graph. They are the rules that built it, exported as data."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, cast

import numpy as np

from eigenserve.arrays import Array, along, ragged_ranges
from eigenserve.inputs.links import as_links
from eigenserve.search.building import EXHAUSTIVE_ROWS
from eigenserve.search.given import Given
from eigenserve.search.index import Found
from eigenserve.search.space import NOWHERE, Space, up_to_known

_WIDE = 128  # rows of more columns have more hubs, and radii that differ more
_SPARE_CANDIDATES = 32  # beyond a query's own nearest, so that rows which would choose it are found too
_MATCHING_CANDIDATES = 4  # for each of a row's b places, since a price can outweigh a distance
_STRONGEST = 64  # of a given node's edges stand for its neighbourhood, where a method needs a fixed number
_PLATEAU_PARTS = 6  # the nearest sixth of a row's neighbours weigh 1
_PAST_A_TIE = np.float32(1.001)
_TINY = np.float32(1e-30)
_ZERO, _HALF = np.array(0, np.float32), np.array(0.5, np.float32)  # as arrays, which need no converting


@dataclass(slots=True)
class Edges:
    """(queries, candidates) edges to training rows. Unused places weigh 0, and every query has one that does not."""

    ids: Array
    distances: Array
    weights: Array
    presence: Array | None  # see `Surroundings.presence`; None where it would be 1 throughout


@dataclass(frozen=True)
class Surroundings:
    """What both rules know of each training row."""

    spacing: Array  # (n,) distance to the nearest other row
    far_starts: Array  # (n + 1,) offsets into far_ids
    far_ids: Array  # the row's graph neighbours, or at least those that are not among its own nearest

    def coincident(self, found: Found) -> Array:
        """Where a query is nearer to a row than halfway to any other. That is its nearest row, or none."""
        near: Array = found.distances < self._halfway.take(found.ids)
        return near

    def presence(self, found: Found) -> Array:
        """1, falling to 0 as the query closes in on the row.

        The graph has no self-loops. With this factor a training row meets exactly its own edges, and the map
        stays continuous around it. Between two training rows it is always 1.
        """
        halfway = self._halfway.take(found.ids)
        return np.minimum(found.distances, halfway) / halfway

    def widened(self, index: Space, queries: Array, found: Found, beside: Array, sources: Array) -> Found:
        """`found`, widened so that the queries numbered `beside` also have the graph neighbours of the rows `sources`.

        A hub is chosen by rows that no search from the hub would return. A query beside it takes them as
        candidates, and the rule then weighs them by their real distance like any other.
        """
        lengths = self.far_starts[sources + 1] - self.far_starts[sources]
        rows, ids = np.repeat(beside, lengths), self.far_ids[ragged_ranges(self.far_starts[sources], lengths)]
        new = (found.ids[rows] != ids[:, None]).all(axis=1)
        if index.hidden is not None:
            new &= ~index.hidden[ids]
        rows, ids = rows[new], ids[new]
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        more = np.full((len(queries), places.max(initial=-1) + 1), -1)
        more[rows, places] = ids
        distances = np.minimum(index.distances(queries, more), NOWHERE)
        return Found(np.hstack([found.ids, np.maximum(more, 0)]), np.hstack([found.distances, distances]))

    @cached_property
    def _halfway(self) -> Array:
        return np.maximum(self.spacing * _HALF, _TINY)


def taper(distances: Array, plateau: Array, radius: Array) -> Array:
    """The kNN kernel in one direction: 1 up to the plateau, then linear down to 0 at the radius."""
    weights: Array = np.maximum(radius - np.maximum(distances, plateau), _ZERO)
    weights /= radius - plateau
    return weights


def reach(distances: Array, k: int) -> tuple[Array, Array]:
    """Each row's plateau and radius, as columns, from its sorted distances. A training row finds itself in column 0.

    The radius is always the larger: where the whole neighbourhood is one tie, as on a lattice, it moves just past it.
    """
    near, far = -(-k // _PLATEAU_PARTS), min(k + 1, distances.shape[1] - 1)
    distances = up_to_known(distances[:, : far + 1])
    plateau = distances[:, near, None]
    return plateau, np.maximum(distances[:, far, None], plateau * _PAST_A_TIE + _TINY)


def candidate_count(k: int, index: Space) -> int:
    """Small data can afford more. So can wide data, whose scans dwarf their cost, and which has more hubs."""
    count = k + 2 + max(k + 2, _SPARE_CANDIDATES)
    if index.size <= EXHAUSTIVE_ROWS:
        return count + count // 2
    return 5 * count // 2 if index.width > _WIDE else count


@dataclass(frozen=True)
class Breadth:
    """The search that training has found to be enough for this reference."""

    candidates: int
    probes: int  # or `SKETCHED`
    plain: bool | None = None  # candidates are ranked by distance alone


@dataclass(frozen=True)
class KnnRule:
    """K(x, j) = ½ [taper by x's own reach + taper by row j's reach]."""

    k: int
    plateau: Array  # (n,)
    radius: Array  # (n,)
    surroundings: Surroundings
    breadth: Breadth | None = None

    def nearest(self, index: Space, queries: Array, known: Found | None = None) -> Found:
        return known if known and known.k == self.k else index.search(queries, self.k)

    def presence(self, found: Found) -> Array:
        return self.surroundings.presence(found)

    def usual_breadth(self, index: Space) -> Breadth:
        """As broad as the search for neighbours, whatever training has found, but with the ranking that it chose."""
        return Breadth(candidate_count(self.k, index), index.usual_probes, self.breadth.plain if self.breadth else None)

    def candidates(self, index: Space, queries: Array) -> Found:
        breadth = self.breadth or self.usual_breadth(index)
        return index.candidates(queries, breadth.candidates, breadth.probes, plain=bool(breadth.plain))

    def attach(self, index: Space, queries: Array) -> Edges:
        found = self.candidates(index, queries)
        coincident = self.surroundings.coincident(found)
        if not np.count_nonzero(coincident):
            (ascending := found.distances.copy()).sort()
            return self._weighed(found, ascending, None)
        beside, sources, gaps = coincident.nonzero()[0], found.ids[coincident], found.distances[coincident]
        found = self.surroundings.widened(index, queries, found, beside, sources)
        ascending = np.sort(found.distances)
        if index.hidden is None:
            # The neighbour that sets a row's radius has no edge to it, so only this bound tells of it for certain.
            ascending[beside] = np.minimum(ascending[beside], (self.radius[sources] + gaps)[:, None])
        return self._weighed(found, ascending, self.surroundings.presence(found))

    def _weighed(self, found: Found, ascending: Array, presence: Array | None) -> Edges:
        weights = taper(found.distances, *reach(ascending, self.k))
        weights += taper(found.distances, self.plateau.take(found.ids), self.radius.take(found.ids))
        weights *= _HALF
        return Edges(found.ids, found.distances, weights, presence)


@dataclass(frozen=True)
class MatchingRule:
    """A new row takes the b rows with the least d² − price. A hub's price is low, so it stays suppressed."""

    radius: ClassVar[None] = None

    b: int
    prices: Array  # (n,) the matching's dual variables
    surroundings: Surroundings
    interpolating: bool | None = None  # a query takes over a row's own edges as it closes in on it

    def nearest(self, index: Space, queries: Array, known: Found | None = None) -> Found:
        return self._cheapest(index, queries, self.b)

    def presence(self, found: Found) -> Array:
        return self.surroundings.presence(found)

    def attach(self, index: Space, queries: Array) -> Edges:
        found = self._cheapest(index, queries, self.b + 1)
        weights, presence = (found.distances < NOWHERE).astype(np.float32), self.surroundings.presence(found)
        # A row that the query coincides with comes first. It is the query itself and takes none of the b places, so
        # one more row comes in as that one fades.
        weights[:, self.b :] *= 1 - presence[:, :1]
        edges = Edges(found.ids, found.distances, weights, presence)
        if self.interpolating and index.hidden is None and np.count_nonzero(presence[:, 0] < 1):
            return self._with_own_edges(index, queries, edges, presence)
        return edges

    def _with_own_edges(self, index: Space, queries: Array, chosen: Edges, presence: Array) -> Edges:
        """Prices do not tell which of several tied rows the matching took, nor how it rounded. Its edges do."""
        starts, fade = self.surroundings.far_starts, presence[:, :1]
        slots, ends = starts[chosen.ids[:, :1]] + np.arange(self.b), starts[chosen.ids[:, :1] + 1]
        own = self.surroundings.far_ids[np.minimum(slots, ends - 1)].astype(np.int64)
        chosen.weights[:, 1:] *= fade
        return Edges(
            np.hstack([chosen.ids, own]),
            np.hstack([chosen.distances, index.distances(queries, own)]),
            np.hstack([chosen.weights, (1 - fade) * (slots < ends)]),
            np.hstack([presence, np.ones(own.shape, np.float32)]),
        )

    def _cheapest(self, index: Space, queries: Array, count: int) -> Found:
        found = index.search(queries, _MATCHING_CANDIDATES * self.b + _SPARE_CANDIDATES)
        count = min(count, found.ids.shape[1])
        found = self.surroundings.widened(index, queries, found, np.arange(len(queries)), found.ids[:, 0])
        costs = found.distances.astype(np.float64) ** 2 - self.prices[found.ids]
        costs[self.surroundings.coincident(found)] = -np.inf
        order = costs.argsort(axis=1, kind="stable")[:, :count]
        return Found(along(found.ids, order), along(found.distances, order))


@dataclass(frozen=True)
class GivenRule:
    """A new node's edges are the user's. Where training thinned the graph out, they are thinned in the same way."""

    k: int | None = None  # it keeps so many of its edges, with any that tie,
    radius: Array | None = None  # (n,) and any that the other end would keep
    prices: Array | None = None  # (n,) after a matching, an edge is worth its weight plus this

    def edges(self, index: Space, queries: Array) -> Array:
        """As links."""
        links = queries if index.hidden is None else cast(Given, index).visible(queries)
        return (
            links if self.k is None else as_links((self._thinned(self.k, *row) for row in links.tolist()), len(links))
        )

    def nearest(self, index: Space, queries: Array, known: Found | None = None) -> Found:
        return index.search(self.edges(index, queries), _STRONGEST)

    def presence(self, found: Found) -> Array:
        """0 only for a training node itself, which no new node's edge can name."""
        return (found.distances > 0).astype(np.float32)

    def _thinned(self, k: int, ids: Array, distances: Array) -> tuple[Array, Array]:
        if len(ids) <= k:
            return ids, distances
        costs = distances if self.prices is None else -1 / distances - self.prices.take(ids)
        reach = np.partition(costs, k - 1)[k - 1]
        kept = costs <= (reach if self.radius is None else np.maximum(self.radius.take(ids), reach))
        return ids[kept], distances[kept]


Rule = KnnRule | MatchingRule | GivenRule
