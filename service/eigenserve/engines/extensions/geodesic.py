"""Isomap's extension: distances through the graph to the landmarks, then landmark MDS."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions.scatter import Extended, scatter
from eigenserve.search.index import Found
from eigenserve.search.space import Space

_LARGEST = 1e30  # a far outlier must stay finite in float32
_BLOCK_ROWS = 8192  # whose float64 paths are held at once


@dataclass(frozen=True)
class Geodesic:
    """y(x) = g(x)² · projection + shift, with g(x) = minⱼ ‖x − xⱼ‖ + geodesicsⱼ over x's neighbours."""

    geodesics: Array  # (n, landmarks)
    projection: Array  # (landmarks, dim)
    shift: Array  # (dim,)
    interpolating: bool | None = None  # g turns into a row's own geodesics as the query closes in on it

    def extend(self, rule: Rule, index: Space, queries: Array, nearest: Found | None = None) -> Extended:
        found = rule.nearest(index, queries, nearest)
        paths = np.full((len(queries), len(self.projection)), np.inf, np.float32)
        for ids, distances in zip(found.ids.T, found.distances.T, strict=True):
            np.minimum(paths, self.geodesics[ids] + distances[:, None], out=paths)
        if self.interpolating:
            # Where neighbours tie, the query may have one that the row has no edge to, and so a shorter path. A floor
            # under the paths is the row's own on the row, and falls away by halfway to the next.
            presence = rule.presence(found)[:, :1]
            if (near := np.flatnonzero(presence < 1)).size:
                floor = self.geodesics[found.ids[near, 0]] - found.distances[near, :1] / (1 - presence[near])
                paths[near] = np.maximum(paths[near], floor)
        placed = self.project(paths)
        return Extended(placed, lambda: scatter(placed, self.coordinates[found.ids]))

    @cached_property
    def coordinates(self) -> Array:
        """(n, dim) of the training rows."""
        return np.vstack([self.project(self.geodesics[part]) for part in spans(len(self.geodesics), _BLOCK_ROWS)])

    def project(self, paths: Array) -> Array:
        placed: Array = paths.astype(np.float64) ** 2 @ self.projection + self.shift
        return np.clip(placed, -_LARGEST, _LARGEST).astype(np.float32)

    def mapped(self, matrix: Array, shift: Array) -> Self:
        return replace(self, projection=self.projection @ matrix, shift=self.shift @ matrix + shift)
