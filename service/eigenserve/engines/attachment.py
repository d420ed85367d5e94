"""The rules by which a new row joins a graph. They are the rules that built it, exported as data."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, ragged_ranges
from eigenserve.search.index import Found, Index

CANDIDATES = 4
"""Candidates fetched per neighbour, so that rows which would choose the new row are found too."""

_TINY = np.float32(1e-30)


@dataclass(frozen=True)
class Edges:
    """Weighted edges from queries to training rows, grouped by query. Every query has at least one."""

    rows: Array
    ids: Array
    distances: Array
    weights: Array

    def where(self, keep: Array) -> "Edges":
        return Edges(self.rows[keep], self.ids[keep], self.distances[keep], self.weights[keep])

    @property
    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.rows, prepend=-1))


@dataclass(frozen=True)
class Surroundings:
    """What both rules know of each training row."""

    spacing: Array  # (n,) distance to the nearest other row
    far_starts: Array  # (n + 1,) offsets into far_ids
    far_ids: Array  # the row's graph neighbours that are not among its own nearest

    def candidates(self, index: Index, queries: Array, found: Found) -> Edges:
        """The rows found, and the far neighbours of the nearest one.

        A hub is chosen by rows that no search from the hub would return. A query beside it inherits them as
        candidates, and the rule then weighs them by their real distance like any other.
        """
        count, nearest = len(queries), found.ids[:, 0]
        lengths = self.far_starts[nearest + 1] - self.far_starts[nearest]
        rows = np.repeat(np.arange(count), lengths)
        ids = self.far_ids[ragged_ranges(self.far_starts[nearest], lengths)].astype(np.int64)
        seen = (np.sort(found.ids, axis=1) + index.size * np.arange(count)[:, None]).ravel()
        keys = rows * index.size + ids
        new = seen.take(np.searchsorted(seen, keys), mode="clip") != keys
        rows, ids = rows[new], ids[new]
        at = (rows + 1) * found.ids.shape[1]
        distances = np.insert(found.distances.ravel(), at, index.distances(queries, rows, ids))
        rows = np.insert(np.repeat(np.arange(count), found.ids.shape[1]), at, rows)
        return Edges(rows, np.insert(found.ids.ravel(), at, ids), distances, np.ones_like(distances))

    def presence(self, edges: Edges | Found) -> Array:
        """1, falling to 0 as the query closes in on the row.

        The graph has no self-loops. With this factor a training row meets exactly its own edges, and the map
        stays continuous around it. Between two training rows it is always 1.
        """
        half = np.maximum(self.spacing[edges.ids] / 2, _TINY)
        return np.minimum(edges.distances, half) / half


def taper(distances: Array, plateau: Array, radius: Array) -> Array:
    """The kNN kernel in one direction: 1 up to the plateau, then linear down to 0 at the radius."""
    fall = np.maximum(radius - plateau, _TINY)
    weights: Array = np.clip(radius - distances, 0, fall) / fall
    return weights


def reach(distances: Array, k: int) -> tuple[Array, Array]:
    """Each row's plateau and radius, from its sorted distances. Column 0 is where a training row finds itself."""
    plateau = distances[:, (k + 5) // 6]
    # Where the whole neighbourhood is one tie, as on a lattice, the radius moves just past it.
    return plateau, np.maximum(distances[:, k + 1], plateau * np.float32(1.001) + _TINY)


@dataclass(frozen=True)
class KnnRule:
    """K(x, j) = ½ [taper by x's own reach + taper by row j's reach]."""

    k: int
    plateau: Array  # (n,)
    radius: Array  # (n,)
    surroundings: Surroundings

    def nearest(self, index: Index, queries: Array) -> Found:
        return index.search(queries, self.k)

    def attach(self, index: Index, queries: Array) -> Edges:
        found = index.search(queries, CANDIDATES * self.k + 2)
        plateau, radius = reach(found.distances, self.k)
        edges = self.surroundings.candidates(index, queries, found)
        outward = taper(edges.distances, plateau[edges.rows], radius[edges.rows])
        inward = taper(edges.distances, self.plateau[edges.ids], self.radius[edges.ids])
        weights = (outward + inward) / 2
        return Edges(edges.rows, edges.ids, edges.distances, weights).where(weights > 0)


@dataclass(frozen=True)
class MatchingRule:
    """A new row takes the b rows with the least d² − price. A hub's price is low, so it stays suppressed."""

    b: int
    prices: Array  # (n,) the matching's dual variables
    surroundings: Surroundings

    def nearest(self, index: Index, queries: Array) -> Found:
        edges = self._ranked(index, queries)
        chosen = edges.starts[:, None] + np.arange(self.b)
        return Found(edges.ids[chosen], edges.distances[chosen])

    def attach(self, index: Index, queries: Array) -> Edges:
        edges = self._ranked(index, queries)
        # A row that the query coincides with is the query itself, and takes none of its b places.
        presence = self.surroundings.presence(edges)
        starts = edges.starts[edges.rows]
        taken = np.arange(len(starts)) - starts
        weights = np.clip(self.b - taken + (taken > 0) * (1 - presence[starts]), 0, 1).astype(np.float32)
        return Edges(edges.rows, edges.ids, edges.distances, weights).where(weights > 0)

    def _ranked(self, index: Index, queries: Array) -> Edges:
        edges = self.surroundings.candidates(index, queries, index.search(queries, CANDIDATES * self.b + 32))
        costs = edges.distances.astype(np.float64) ** 2 - self.prices[edges.ids]
        costs[self.surroundings.presence(edges) < 1] = -np.inf
        return edges.where(np.lexsort((costs, edges.rows)))


Rule = KnnRule | MatchingRule
