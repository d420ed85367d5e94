"""Sets of undirected edges, with their costs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms

_CACHED_VALUES = 2**17


@dataclass(frozen=True)
class Pairs:
    """Distinct edges with low < high, in sorted order."""

    size: int
    low: Array
    high: Array
    costs: Array

    @classmethod
    def of(cls, points: Array, one: Array, other: Array) -> Self:
        size, one, other = len(points), one.astype(np.int64), other.astype(np.int64)
        keys = np.sort((np.minimum(one, other) * size + np.maximum(one, other))[one != other])
        low, high = np.divmod(keys[np.diff(keys, prepend=-1) > 0], size)
        costs = np.empty(len(low))
        for part in spans(len(low), max(1, _CACHED_VALUES // points.shape[1])):
            costs[part] = squared_norms(points[low[part]] - points[high[part]])
        return cls(size, low, high, costs)

    @classmethod
    def of_lists(cls, points: Array, ids: Array) -> Self:
        return cls.of(points, np.repeat(np.arange(len(ids)), ids.shape[1]), ids.ravel())

    def __len__(self) -> int:
        return len(self.low)

    @cached_property
    def keys(self) -> Array:
        return np.asarray(self.low * self.size + self.high)

    def position(self, one: Array, other: Array) -> Array:
        """Where each given edge is, or would be."""
        return np.asarray(np.searchsorted(self.keys, np.minimum(one, other) * self.size + np.maximum(one, other)))

    def among(self, other: "Pairs") -> Array:
        """Which of these edges are in `other`."""
        return np.isin(self.keys, other.keys, assume_unique=True, kind="sort")

    def where(self, keep: Array) -> "Pairs":
        return Pairs(self.size, self.low[keep], self.high[keep], self.costs[keep])

    def plus(self, other: "Pairs") -> "Pairs":
        other = other.where(~other.among(self))
        at = self.position(other.low, other.high)
        return Pairs(
            self.size,
            np.insert(self.low, at, other.low),
            np.insert(self.high, at, other.high),
            np.insert(self.costs, at, other.costs),
        )

    def both_ways(self) -> tuple[Array, Array]:
        """Tails and heads of the arcs: each edge upward, then each edge downward."""
        return np.concatenate([self.low, self.high]), np.concatenate([self.high, self.low])

    def reduced(self, prices: Array) -> Array:
        return np.asarray(self.costs - prices[self.low] - prices[self.high])
