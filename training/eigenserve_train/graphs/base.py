"""The one graph type, whichever way it was built."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from eigenserve.arrays import Array
from eigenserve.engines.attachment import GivenRule, Rule, Surroundings
from eigenserve_train.execution.progress import Progress
from eigenserve_train.solvers.sparse import Matrix, Square

ISLAND_SHARE = 0.01
"""A component under this share of the largest is an island: it is reported, and uses up no coordinate."""

MORE_NEIGHBORS = " More --neighbors may join them."

_LISTED_SIZES = 12


@dataclass(frozen=True)
class Graph:
    weights: Square  # symmetric, with no self-loops
    neighbors: Array  # (n, k) the rows that each row chose, nearest first; of a given graph, just some
    rule: Rule  # how a new row joins
    component: Array  # (n,) numbered by size, largest first
    summary: str  # one line for the user
    recall: float = 1.0  # the share of the true neighbours that it has, on a sample
    island_share: float = ISLAND_SHARE

    @property
    def given(self) -> bool:
        """The edges and their weights are the user's own, and no row chose its neighbours."""
        return isinstance(self.rule, GivenRule)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.component)

    @property
    def mainland(self) -> Array:
        """(n,) false on islands."""
        sizes = self.sizes
        large: Array = sizes >= self.island_share * sizes[0]
        return np.asarray(large[self.component])


def components(weights: Matrix) -> Array:
    # On a symmetric matrix strong components are the components, and scipy finds them without a transposed copy.
    labels = connected_components(weights, connection="strong")[1]
    _, first, sizes = np.unique(labels, return_index=True, return_counts=True)
    return np.asarray(np.argsort(np.lexsort((first, -sizes)))[labels], np.int32)


def members_of(component: Array) -> list[Array]:
    """The rows of each component."""
    return np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])


def first_entries(edges: Matrix, count: int) -> Array:
    """(n, count) of each row's neighbours. A row that has too few repeats its last."""
    slots = np.minimum(edges.indptr[:-1, None] + np.arange(count), edges.indptr[1:, None] - 1)
    return np.asarray(edges.indices[slots])


def surroundings(spacing: Array, edges: Matrix) -> Surroundings:
    return Surroundings(spacing, edges.indptr.astype(np.int64), edges.indices.astype(np.int32, copy=False))


def note_components(graph: Graph, progress: Progress) -> None:
    sizes, islands = graph.sizes, len(np.unique(graph.component[~graph.mainland]))
    if len(sizes) > 1:
        listed = ", ".join(f"{size:,}" for size in sizes[:_LISTED_SIZES]) + ", ..." * (len(sizes) > _LISTED_SIZES)
        place = "around the rest" if graph.given else "beside the rows nearest to them"
        small = f" {islands:,} of them are small islands, placed {place}." if islands else ""
        progress.note(
            f"The graph has {len(sizes):,} components, of {listed} rows.{small}" + MORE_NEIGHBORS * (not graph.given)
        )
