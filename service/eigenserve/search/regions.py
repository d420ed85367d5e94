"""Regions of space, one for each index shard, which tell a search the shards that it may skip."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array, squared_norms


@dataclass(frozen=True)
class Cells:
    """A point lies in the cell with the least offset − 2 point · centre, so a plane parts any two cells."""

    centres: Array  # (cells, width) float64
    offsets: Array  # (cells,)

    def costs(self, points: Array) -> Array:
        return np.asarray(self.offsets - 2 * (points @ self.centres.T))

    def gaps(self, points: Array) -> Array:
        """(n, cells): the distance to the plane between a point's own cell and each other. Nothing there is nearer."""
        costs = self.costs(points)
        return np.asarray((costs - costs.min(axis=1, keepdims=True)) / self._slopes[costs.argmin(axis=1)])

    @cached_property
    def _slopes(self) -> Array:
        return np.stack([2 * np.sqrt(squared_norms(self.centres - centre)) + 1e-30 for centre in self.centres])
