"""Any other extension, with the small groups that are far from the rest of the data moved out of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions.barycentric import Barycentric
from eigenserve.engines.extensions.geodesic import Geodesic
from eigenserve.engines.extensions.kernel import Kernel
from eigenserve.engines.extensions.median import Median
from eigenserve.engines.extensions.scatter import Extended
from eigenserve.engines.extensions.walk import Walk
from eigenserve.search.index import Found
from eigenserve.search.space import Space

_ROUNDING = 1e-3  # ample room for a float32 product


@dataclass(frozen=True)
class Shifted:
    """y(x) = inner(x) + shiftsᵢ where x lies in ball i. A ball's surface runs through the gap around its group."""

    inner: Kernel | Barycentric | Geodesic | Median | Walk
    centres: Array  # (groups, axes) float64
    radii: Array  # (groups,)
    shifts: Array  # (groups, dim) float32
    of_point: Array | None = None  # (n,) its group, or −1. Rows that are no vectors go with their nearest point

    def extend(self, rule: Rule, index: Space, queries: Array, nearest: Found | None = None) -> Extended:
        inner = self.inner.extend(rule, index, queries, nearest)
        if self.of_point is not None:
            groups = self.of_point.take((nearest or index.search(queries, 1)).ids[:, :1])
            return Extended(inner.coordinates + self.shifts.take(groups[:, 0], axis=0) * (groups >= 0), inner.scatter)
        directions, starts = self._outskirts
        if np.count_nonzero(queries.dot(directions) > starts):
            depths = self.radii**2 - squared_norms(queries[:, None] - self.centres)
            inside = depths.max(axis=1) > 0
            placed = inner.coordinates.copy()  # the scatter is of the unmoved place
            placed[inside] += self.shifts[depths[inside].argmax(axis=1)]
            return Extended(placed, inner.scatter)
        return inner

    @cached_property
    def _outskirts(self) -> tuple[Array, Array]:
        """Each ball's direction from the data's centre, and how far that way it begins. Few rows get so far."""
        lengths = np.sqrt(squared_norms(self.centres))
        directions = self.centres.T / np.where(lengths > 0, lengths, 1)
        nearest = lengths - self.radii - _ROUNDING * (lengths + self.radii)
        return np.ascontiguousarray(directions, np.float32), nearest[None].astype(np.float32)

    def mapped(self, matrix: Array, shift: Array) -> Self:
        return replace(self, inner=self.inner.mapped(matrix, shift), shifts=(self.shifts @ matrix).astype(np.float32))
