"""The extension of a map that tears the data into clusters, such as t-SNE's or UMAP's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions.scatter import Extended, scatter
from eigenserve.search.index import Found
from eigenserve.search.space import Space

NEIGHBORS = 10
"""A row is placed by this many of its nearest points."""

_SHARPNESS = 4  # weights fall with this power of the distance, so a training row lands on its own place
_TINY = np.float32(1e-30)  # keeps 0 / 0 out of the weights


def nearness(found: Found) -> Array:
    """(n, k) weights: 1 for the nearest point, and less for the others."""
    distances = found.distances + _TINY
    return (distances[:, :1] / distances) ** _SHARPNESS


def commonest(codes: Array, found: Found) -> Array:
    """For each query, the code of most weight among its neighbours' `codes`."""
    near = codes.take(found.ids)
    support = (near[:, :, None] == near[:, None]) @ nearness(found)[:, :, None]
    return np.asarray(near[np.arange(len(near)), support[:, :, 0].argmax(axis=1)])


@dataclass(frozen=True)
class Median:
    """The neighbours' weighted medoid, averaged with those of them that lie within `reach` of it on the map.

    A mean of neighbours in two clusters would fall in the gap between them. This is never more than `reach` from one.
    """

    values: Array  # (n, dim)
    reach: float

    def extend(self, rule: Rule, index: Space, queries: Array, nearest: Found | None = None) -> Extended:
        found = nearest if nearest and nearest.k == NEIGHBORS else index.search(queries, NEIGHBORS)
        placed = self.among(found)
        return Extended(placed, lambda: scatter(placed, self.values[found.ids], nearness(found)))

    def among(self, found: Found) -> Array:
        near, weights = self.values.take(found.ids, axis=0), nearness(found)
        by_axis = near.transpose(2, 0, 1)  # a map has two axes, and numpy is slow where the last dimension is short
        offsets = np.subtract(by_axis[..., None], by_axis[:, :, None], order="C")
        apart = np.sqrt(np.einsum("d...,d...->...", offsets, offsets))
        medoid = (apart @ weights[:, :, None])[:, :, 0].argmin(axis=1)
        weights *= apart[np.arange(len(near)), medoid] <= self.reach
        return np.asarray((weights[:, None] @ near)[:, 0] / weights.sum(axis=1, keepdims=True))

    def mapped(self, matrix: Array, shift: Array) -> Self:
        values = (self.values @ matrix + shift).astype(np.float32)
        stretch = np.sqrt(values.var(axis=0, dtype=np.float64).sum() / self.values.var(axis=0, dtype=np.float64).sum())
        return replace(self, values=values, reach=float(self.reach * stretch))
