"""Equation (1) of Jansen et al. on the user's own graph: one step of its random walk, from a new node's edges."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eigenserve.arrays import Array, around_median
from eigenserve.engines.attachment import GivenRule, Rule
from eigenserve.engines.extensions.scatter import Extended
from eigenserve.inputs.links import weighted_sums
from eigenserve.search.index import Found
from eigenserve.search.space import Space

_TINY = 1e-150  # stands in for the weight of no edges at all


@dataclass(frozen=True)
class Walk:
    """y(x) = Σⱼ p(x, j) valuesⱼ, with p(x, j) ∝ w(x, j) biasⱼ summing to 1."""

    values: Array  # (n, dim): coordinates / μ
    bias: Array  # (n,): q^−α for diffusion maps, else 1
    looseness: Array  # (n,): a point's own squared scatter, since a single edge shows none

    def extend(self, rule: Rule, index: Space, queries: Array, nearest: Found | None = None) -> Extended:
        assert isinstance(rule, GivenRule)
        middle, table = self._table
        sums = weighted_sums(rule.edges(index, queries), table)
        total = sums[:, -2, None] + _TINY
        sums /= total
        offsets, (squares, looseness, _, evenness) = sums[:, :-4], sums[:, -4:].T

        def scatter() -> Array:
            variance = np.abs(squares - np.vecdot(offsets, offsets))
            return np.asarray(np.sqrt(variance * evenness / total[:, 0] + looseness))

        return Extended((offsets + middle).astype(np.float32), scatter)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """All that is summed over a node's edges, side by side, so that one product does it."""
        middle, squares = around_median(self.values)
        columns = np.column_stack([self.values - middle, squares, self.looseness, np.ones_like(self.bias), self.bias])
        columns *= (self.bias / np.median(self.bias))[:, None]
        columns[:, -1] /= np.median(self.bias)
        return middle, columns

    def mapped(self, matrix: Array, shift: Array) -> Self:
        values = (self.values @ matrix + shift).astype(np.float32)
        stretch = values.var(axis=0, dtype=np.float64).sum() / self.values.var(axis=0, dtype=np.float64).sum()
        return replace(self, values=values, looseness=self.looseness * np.float32(stretch))
