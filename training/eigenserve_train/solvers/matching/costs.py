"""What each edge of the complete graph costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.cpus import available_cpus
from eigenserve.matrices import is_sparse, with_values
from eigenserve.search.blocks import search_in_bulk
from eigenserve.search.building import build_index
from eigenserve_train.solvers.sparse import Matrix

_CACHED_VALUES = 2**17
_UNLISTED = 4  # times the dearest listed cost, so that a pair of unknown distance is the last resort


@dataclass(frozen=True)
class Costs:
    """cost(i, j) = ‖pointsᵢ − pointsⱼ‖² + listed[i, j] + base. Either of the first two may be absent."""

    points: Array  # (n, axes) float64, with no axes where all is listed
    listed: Matrix = None  # symmetric, dense or sparse
    base: float = 0.0
    unit: float = 1.0  # what a cost of 1 is in the caller's units

    @classmethod
    def of_rows(cls, rows: Array) -> Self:
        """Squared Euclidean distances."""
        points = rows.astype(np.float64)
        points -= np.median(points, axis=0)
        length = 2.0 ** np.floor(np.log2(np.abs(points).max() or 1.0))
        points /= length
        return cls(points, unit=length**2)

    @classmethod
    def of_distances(cls, distances: Matrix) -> Self:
        """Their squares. A sparse matrix has those that are known."""
        points = np.empty((distances.shape[0], 0))
        if not is_sparse(distances):
            return cls(points, np.square(distances))
        squares = np.square(distances.data, dtype=np.float64)
        return cls(points, with_values(distances, squares - (base := _UNLISTED * squares.max())), base)

    @classmethod
    def of_weights(cls, weights: Matrix) -> Self:
        """The matching of least cost then has the most weight, as in the paper."""
        return cls(np.empty((weights.shape[0], 0)), -weights.astype(np.float64), 2 * float(weights.data.max()))

    def __len__(self) -> int:
        return len(self.points)

    def plus(self, rows: Array) -> Self:
        """With the squared distances between these rows added."""
        return replace(self, points=np.hstack([self.points, rows / np.sqrt(self.unit)]))

    def between(self, one: Array, other: Array) -> Array:
        costs = np.full(len(one), self.base)
        for part in spans(len(one), _CACHED_VALUES // max(1, self.points.shape[1]) + 1):
            costs[part] += squared_norms(self.points[one[part]] - self.points[other[part]])
            if self.listed is not None:
                costs[part] += self.listed[one[part], other[part]]
        return costs

    def tile(self, rows: slice, columns: slice) -> Array | None:
        """Of `listed`."""
        if self.listed is None:
            return None
        tile = self.listed[rows, columns]
        return np.asarray(tile.toarray() if is_sparse(tile) else tile)

    def nearest(self, k: int, among: Array | None = None) -> Array:
        """(rows, up to k): about the cheapest partners of each row, or of each of some rows among those, in order."""
        points = self.points if among is None else self.points[among]
        if self.listed is None:
            coarse = points.astype(np.float32, order="C")
            return search_in_bulk(build_index(coarse), coarse, k, available_cpus()).ids
        listed = self.listed if among is None else self.listed[among][:, among]
        nearest = np.arange(len(points))[:, None].repeat(k := min(k, len(points)), axis=1)
        for row, ids in enumerate(nearest):
            if is_sparse(listed):
                entries = slice(*listed.indptr[row : row + 2])
                known = listed.indices[entries][listed.data[entries].argsort(kind="stable")[: k - 1]]
                ids[1 : 1 + len(known)] = known
            else:
                few = listed[row].argpartition(k - 1)[:k]
                ids[:] = few[listed[row, few].argsort()]
        return nearest

    @cached_property
    def magnitudes(self) -> Array:
        """(n,) about the size of the terms that a row's costs are summed from."""
        return squared_norms(self.points) + self.base
