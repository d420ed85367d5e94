"""LLE's extension: a row keeps the weights that rebuild it from its neighbours."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions.scatter import Extended, scatter
from eigenserve.search.index import Found
from eigenserve.search.space import Space

RIDGE = 1e-3
"""scikit-learn's, as a share of the neighbourhood's squared size."""

_LEAST_FADE = 1e-9  # of the ridge is left on a training row itself, or its system would be singular
_BLOCK_VALUES = 2**19  # of the neighbours' offsets or their Gram matrices, held at once


def reconstruction_weights(index: Space, queries: Array, ids: Array, ridges: Array) -> Array:
    """(n, k) weights that sum to 1 and minimise ‖x − Σ wⱼ xⱼ‖² + Σ‖x − xⱼ‖² · Σ ridgesⱼ wⱼ²."""
    k = ids.shape[1]
    weights = np.empty(ids.shape)
    for part in spans(len(ids), max(1, _BLOCK_VALUES // (k * max(k, index.width)))):
        gram = index.gram(queries[part], ids[part])
        gram /= np.maximum(np.trace(gram, axis1=1, axis2=2), np.finfo(np.float64).tiny)[:, None, None]
        weights[part] = np.linalg.solve(gram + ridges[part, None] * np.eye(k), np.ones(k))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


@dataclass(frozen=True)
class Barycentric:
    values: Array  # (n, dim)
    ridge: float
    interpolating: bool  # a row's ridge fades as the query closes in on it, so y passes through the values

    def extend(self, rule: Rule, index: Space, queries: Array, nearest: Found | None = None) -> Extended:
        found = rule.nearest(index, queries, nearest)
        ridges = np.full(found.ids.shape, self.ridge)
        if self.interpolating:
            ridges *= rule.presence(found) ** 2 + _LEAST_FADE
        weights = reconstruction_weights(index, queries, found.ids, ridges)
        placed = np.einsum("nk,nkd->nd", weights, near := self.values[found.ids]).astype(np.float32)
        return Extended(placed, lambda: scatter(placed, near))

    def mapped(self, matrix: Array, shift: Array) -> Self:
        return replace(self, values=(self.values @ matrix + shift).astype(np.float32))
