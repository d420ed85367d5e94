"""Nyström's extension: one step of the graph's random walk."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.attachment import Rule
from eigenserve.search.index import Index


@dataclass(frozen=True)
class Kernel:
    """y(x) = Σⱼ p(x, j) valuesⱼ, with p(x, j) ∝ K(x, j) biasⱼ / d(x, j)^sharpness summing to 1."""

    values: Array  # (n, dim): coordinates / μ
    bias: Array  # (n,): q^−α for diffusion maps, else 1
    loops: Array  # (n,): the weight of a row's edge to itself; 0 unless the walk was made lazy
    sharpness: float  # 0 for eigenvectors; above 0, y passes through the values

    def extend(self, rule: Rule, index: Index, queries: Array) -> Array:
        edges = rule.attach(index, queries)
        presence, starts = rule.surroundings.presence(edges), edges.starts
        weights = edges.weights * (presence * self.bias[edges.ids] + (1 - presence) * self.loops[edges.ids])
        if self.sharpness:
            distances = np.maximum(edges.distances, np.float32(1e-30))
            weights *= (np.minimum.reduceat(distances, starts)[edges.rows] / distances) ** self.sharpness
        weights /= np.add.reduceat(weights, starts)[edges.rows]
        terms = self.values.take(edges.ids, axis=0)
        terms *= weights[:, None]
        return np.add.reduceat(terms, starts)

    def mapped(self, matrix: Array, shift: Array) -> Self:
        return replace(self, values=(self.values @ matrix + shift).astype(np.float32))
