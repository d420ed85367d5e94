"""The graph as the map and the clusters use it: each row's nearest few, on a sample where the data is large."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.engines.extensions.median import NEIGHBORS
from eigenserve.search.blocks import search_in_bulk
from eigenserve.search.building import build_index
from eigenserve.search.index import Found, Index
from eigenserve.search.space import NOWHERE
from eigenserve_train.graphs.base import Graph
from eigenserve_train.graphs.far_groups import FarGroups
from eigenserve_train.search.corpus import Corpus
from eigenserve_train.solvers.sparse import Matrix, from_lists

WHOLE_ROWS, SAMPLE_ROWS = 75_000, 50_000
"""Up to the first all rows are used. Above it a sample of the second stands for them, whose graph is built anew."""

_EDGES = 15  # for each row; more only blur the map, and slow it
_BLOCK_ROWS = 4096  # placed at once
_GROUP_ROWS = 2 * _EDGES  # of each far group are in the sample, however rare it is


@dataclass(frozen=True)
class Thinned:
    ids: Array  # (m,) the points that it joins
    neighbors: Array  # (m, edges) as positions in `ids`, nearest first
    affinities: Matrix  # (m, m) symmetric float64, summing to 1
    nearest: Found | None  # every point's neighbours among `ids`, where those are a sample

    def completed(self, values: Array, place: Callable[[Found], Array]) -> Array:
        """`values` for every point: `place` gives one that is not in the sample its own, from its neighbours."""
        if self.nearest is None:
            return values
        ids, distances = self.nearest.ids[:, :NEIGHBORS], self.nearest.distances[:, :NEIGHBORS]
        parts = in_chunks(
            lambda part: place(Found(ids[part], distances[part])), len(ids), _BLOCK_ROWS, available_cpus()
        )
        whole = np.concatenate(parts)
        whole[self.ids] = values
        return whole


def thin(graph: Graph, corpus: Corpus, far: FarGroups, leading: Array | None, seed: int) -> Thinned:
    """A sample of a given graph has few edges, so its nodes are joined by their `leading` coordinates."""
    ids, nearest, weights = np.arange(corpus.size), None, None
    if corpus.size > WHOLE_ROWS:
        ids = np.flatnonzero(_sample(far, seed))
        vectors = corpus.vectors
        nearest = _nearest_among(vectors.lists.points if vectors else np.asarray(leading, np.float32), ids, _EDGES + 1)
        neighbors = nearest.ids[ids, 1:]
    elif graph.given:
        strongest = corpus.neighbors(_EDGES + 1)
        neighbors, weights = strongest.ids[:, 1:], (strongest.distances < NOWHERE)[:, 1:] / strongest.distances[:, 1:]
    else:
        neighbors = graph.neighbors[:, :_EDGES]
    return Thinned(ids, neighbors, _affinities(neighbors, weights, far.of_point[ids]), nearest)


def nearest_of(corpus: Corpus, ids: Array) -> Array:
    """Every point's nearest among the given ones, as a position in `ids`. One that knows none gets the first."""
    if isinstance(index := corpus.index, Index):
        return np.asarray(_nearest_among(index.lists.points, ids, 1).ids[:, 0])
    (position := np.full(corpus.size, -1))[ids] = np.arange(len(ids))
    others, space = np.flatnonzero(position < 0), index.hiding(position < 0)
    for part in spans(len(others), _BLOCK_ROWS):
        position[others[part]] = position[space.search(space.points(others[part]), 1).ids[:, 0]]
    return position.clip(0)


def _nearest_among(points: Array, ids: Array, k: int) -> Found:
    return search_in_bulk(build_index(points[ids]), points, k, available_cpus())


def _sample(far: FarGroups, seed: int) -> Array:
    order, chosen = np.random.default_rng(seed).permutation(len(far.of_point)), np.zeros(len(far.of_point), bool)
    chosen[order[:SAMPLE_ROWS]] = True
    grouped = order[far.of_point[order] >= 0]
    for group in range(len(far)):
        chosen[grouped[far.of_point[grouped] == group][:_GROUP_ROWS]] = True
    return chosen


def _affinities(neighbors: Array, given: Array | None, group: Array) -> Matrix:
    """The `given` weights, or ones that fall with a neighbour's rank. They are 0 across the gap around a far group."""
    weights = np.arange(neighbors.shape[1], 0.0, -1) if given is None else given.astype(np.float64)
    weights = weights * (group[neighbors] == group[:, None])
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    outward = from_lists(neighbors, weights / (2 * weights.sum()))
    return outward + outward.T
