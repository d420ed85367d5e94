"""A graph's edge lengths, with its components bridged, for the methods that keep distances."""

import numpy as np
import scipy  # loads scipy.spatial, which is slow to import, on first use
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.search.index import Index
from eigenserve_train.graphs.base import Graph, components, members_of
from eigenserve_train.solvers.sparse import Matrix, from_lists, row_of_each_entry

_EDGE_VALUES = 2**18  # of the edges' ends, gathered at once
_SHORTEST = 1e-30  # scipy takes a length of 0 for no edge
_BRIDGE_ROUNDS = 3  # each end of a bridge moves to the row nearest the other end this many times


def edge_lengths(graph: Graph, index: Index) -> Matrix:
    """A symmetric, connected matrix of Euclidean lengths, in the points' units."""
    chosen = from_lists(graph.neighbors, np.ones(graph.neighbors.shape, bool))
    joined = chosen + chosen.T
    points = index.points()
    starts, ends = _bridges(points, components(joined))
    joined += csr_array((np.ones(2 * len(starts), bool), (starts + ends, ends + starts)), shape=joined.shape)
    rows, lengths = row_of_each_entry(joined), np.empty(joined.nnz)
    for part in spans(joined.nnz, _EDGE_VALUES // index.width + 1):
        lengths[part] = index.distances(points[rows[part]], joined.indices[part, None])[:, 0]
    return csr_array((np.maximum(lengths, _SHORTEST), joined.indices, joined.indptr), shape=joined.shape)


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
