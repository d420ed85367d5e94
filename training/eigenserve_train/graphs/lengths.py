"""A graph's edge lengths, with its components bridged, for the methods that keep distances."""

import numpy as np
import scipy  # loads scipy.spatial, which is slow to import, on first use
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from eigenserve.arrays import Array, squared_norms
from eigenserve.search.space import NOWHERE
from eigenserve_train.graphs.base import Graph, components, members_of
from eigenserve_train.search.corpus import Corpus
from eigenserve_train.solvers.sparse import Matrix, from_lists, row_of_each_entry

_SHORTEST = 1e-30  # scipy takes a length of 0 for no edge
_UNKNOWN = 4  # times the usual edge: the length of a bridge whose own is not known
_BRIDGE_ROUNDS = 3  # each end of a bridge moves to the row nearest the other end this many times


def edge_lengths(graph: Graph, corpus: Corpus) -> Matrix:
    """A symmetric, connected matrix of lengths, in the points' units."""
    if graph.given:
        joined = graph.weights.matrix > 0
    else:
        chosen = from_lists(graph.neighbors, np.ones(graph.neighbors.shape, bool))
        joined = chosen + chosen.T
    component, vectors = components(joined), corpus.vectors
    starts, ends = _bridges(vectors.lists.points, component) if vectors else _spokes(joined, component)
    joined += csr_array((np.ones(2 * len(starts), bool), (starts + ends, ends + starts)), shape=joined.shape)
    lengths = corpus.index.between(row_of_each_entry(joined), joined.indices[:, None])[:, 0].astype(np.float64)
    if not (known := lengths < NOWHERE).all():
        lengths[~known] = _UNKNOWN * np.median(lengths[known])
    return csr_array((np.maximum(lengths, _SHORTEST), joined.indices, joined.indptr), shape=joined.shape)


def _spokes(joined: Matrix, component: Array) -> tuple[list[int], list[int]]:
    """Where no distance between components is known, each one's busiest node is joined to the largest one's."""
    degrees = np.diff(joined.indptr)
    hub, *others = (int(rows[degrees[rows].argmax()]) for rows in members_of(component))
    return others, [hub] * len(others)


def _bridges(points: Array, component: Array) -> tuple[list[int], list[int]]:
    """One short edge for each link of the spanning tree over the components' centres."""
    members = members_of(component)
    centres = np.stack([points[rows].mean(axis=0, dtype=np.float64) for rows in members])

    def nearest(rows: Array, target: Array) -> int:
        return int(rows[squared_norms(points[rows] - target).argmin()])

    starts, ends, apart = [], [], scipy.spatial.distance.cdist(centres, centres)
    for one, other in zip(*minimum_spanning_tree(apart + 1).nonzero(), strict=True):
        start = nearest(members[one], centres[other])
        for _ in range(_BRIDGE_ROUNDS):
            end = nearest(members[other], points[start])
            start = nearest(members[one], points[end])
        starts.append(start)
        ends.append(end)
    return starts, ends
