"""Sets of undirected edges, with their costs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.solvers.matching.costs import Costs


@dataclass(frozen=True)
class Pairs:
    """Distinct edges with low < high, in sorted order."""

    size: int
    low: Array
    high: Array
    costs: Array

    @classmethod
    def of(cls, costs: Costs, one: Array, other: Array) -> Self:
        size, one, other = len(costs), one.astype(np.int64), other.astype(np.int64)
        keys = np.sort((np.minimum(one, other) * size + np.maximum(one, other))[one != other])
        low, high = np.divmod(keys[np.diff(keys, prepend=-1) > 0], size)
        return cls(size, low, high, costs.between(low, high))

    @classmethod
    def of_lists(cls, costs: Costs, ids: Array) -> Self:
        return cls.of(costs, np.repeat(np.arange(len(ids)), ids.shape[1]), ids.ravel())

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
