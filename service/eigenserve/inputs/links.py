"""Rows that are known only by their distances, or their edges, to some of the training rows.

Such rows are *links*: an (n, 2) array of objects. A row has the ids of the points that it knows, and its float32
distances to them. So rows of any lengths can be sliced and joined as vectors are. An edge's distance is 1 / its weight.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eigenserve.arrays import Array
from eigenserve.matrices import Matrix, is_sparse

FARTHEST = 1e15
"""Times the usual distance. A farther point, or a weaker edge, is as good as unknown."""
EQUAL = 1e-6
"""Of the usual distance. Rows that are nearer to each other differ only by rounding."""


@dataclass(frozen=True)
class Linking:
    """From the user's numbers to distances of about 1."""

    affinity: bool  # they are the weights of edges
    length: float  # what a distance of 1 is in the user's units

    def __call__(self, values: Array) -> Array:
        """float32, and infinite or NaN where there is no link."""
        with np.errstate(all="ignore"):
            if self.affinity:
                scaled = np.maximum(np.divide(1 / self.length, np.abs(values), dtype=np.float64), 1 / FARTHEST)
                return np.asarray(scaled, np.float32)
            distances: Array = np.divide(values, self.length, dtype=np.float64).astype(np.float32)
        distances[distances < EQUAL] = 0
        return distances


def as_links(rows: Iterable[tuple[Array, Array]], count: int) -> Array:
    links = np.empty((count, 2), object)
    for at, (ids, distances) in enumerate(rows):
        links[at, 0], links[at, 1] = ids, distances
    return links


def links_of(distances: Matrix, points: Array | None = None) -> Array:
    """From a matrix with a row for each. `points` has each column's point, which is negative where it has none."""
    count, width = distances.shape
    values, columns = (distances.data, distances.indices) if is_sparse(distances) else (distances, np.arange(width))
    ids = columns if points is None else points[columns]
    known = (values < FARTHEST) & (ids >= 0)
    if is_sparse(distances):
        starts = distances.indptr
        if not known.all():
            ids, values, starts = ids[known], values[known], np.searchsorted(np.flatnonzero(known), starts)
        return as_links(((ids[start:end], values[start:end]) for start, end in pairwise(starts.tolist())), count)
    if known.all():
        return as_links(((ids, row) for row in values), count)
    return as_links(((ids[own], row[own]) for row, own in zip(values, known, strict=True)), count)


def weighted_sums(links: Array, table: Array) -> Array:
    """(n, the table's columns): Σ w · table[point] over each row's edges. The last column has w² in place of w."""
    sums = np.empty((len(links), table.shape[1]))
    for at, (ids, distances) in enumerate(links.tolist()):
        weights, near = np.reciprocal(distances, dtype=np.float64), table.take(ids, axis=0)
        sums[at] = weights.dot(near)
        sums[at, -1] = (weights * weights).dot(near[:, -1])
    return sums
