"""Nyström's extension: one step of the graph's random walk."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eigenserve.arrays import Array, around_median, spans
from eigenserve.engines.attachment import GivenRule, Rule
from eigenserve.engines.extensions.scatter import Extended
from eigenserve.search.index import Found
from eigenserve.search.space import Space

_SHORTEST = np.float32(1e-30)  # stands in for a distance of 0
_NO_WEIGHT = np.float32(1e-37)  # keeps 0 / 0 from a row that knows no distance
_CACHED_ROWS = 64  # whose neighbours' values are gathered at once


@dataclass(frozen=True)
class Kernel:
    """y(x) = Σⱼ p(x, j) valuesⱼ, with p(x, j) ∝ K(x, j) biasⱼ / d(x, j)^sharpness summing to 1."""

    values: Array  # (n, dim): coordinates / μ
    bias: Array  # (n,): q^−α for diffusion maps, else 1
    loops: Array  # (n,): the weight of a row's edge to itself; 0 unless the walk was made lazy
    sharpness: float  # 0 for eigenvectors; above 0, y passes through the values

    def extend(self, rule: Rule, index: Space, queries: Array, nearest: Found | None = None) -> Extended:
        assert not isinstance(rule, GivenRule)
        edges = rule.attach(index, queries)
        ids, weights, presence = edges.ids, edges.weights, edges.presence
        if presence is not None:
            weights *= presence * self.bias.take(ids) + (1 - presence) * self.loops.take(ids)
        elif self._biased:
            weights *= self.bias.take(ids)
        if self.sharpness:
            distances = np.maximum(edges.distances, _SHORTEST)
            weights *= (distances.min(axis=1, keepdims=True) / distances) ** self.sharpness
        # Neither sum is rounded differently for the unused places that another row of the batch may have added.
        weights /= np.add.accumulate(weights, 1)[:, -1:] + _NO_WEIGHT
        mean = self._mean(ids, weights)
        return Extended(mean, lambda: self._scatter(ids, weights, mean))

    def _scatter(self, ids: Array, weights: Array, mean: Array) -> Array:
        """`scatter`, as Σ p ‖values‖² − ‖mean‖², which spares a second pass over the values."""
        middle, squares = self._squares
        offsets = mean - middle
        variance = np.vecdot(weights, squares.take(ids)) - np.vecdot(offsets, offsets)
        return np.asarray(np.sqrt(np.abs(variance) * np.vecdot(weights, weights)))

    @cached_property
    def _squares(self) -> tuple[Array, Array]:
        return around_median(self.values)

    @cached_property
    def _biased(self) -> bool:
        return bool((self.bias != 1).any())

    def _mean(self, ids: Array, weights: Array) -> Array:
        if len(ids) > _CACHED_ROWS:
            return np.vstack([self._mean(ids[part], weights[part]) for part in spans(len(ids), _CACHED_ROWS)])
        mean: Array = np.einsum("nc,ncd->nd", weights, self.values.take(ids, axis=0))
        return mean

    def mapped(self, matrix: Array, shift: Array) -> Self:
        return replace(self, values=(self.values @ matrix + shift).astype(np.float32))
