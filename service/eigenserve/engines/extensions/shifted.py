"""Any other extension, with the small groups that are far from the rest of the data moved out of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions.barycentric import Barycentric
from eigenserve.engines.extensions.geodesic import Geodesic
from eigenserve.engines.extensions.kernel import Kernel
from eigenserve.engines.extensions.median import Median
from eigenserve.search.index import Index


@dataclass(frozen=True)
class Shifted:
    """y(x) = inner(x) + shiftsᵢ where x lies in ball i. A ball's surface runs through the gap around its group."""

    inner: Kernel | Barycentric | Geodesic | Median
    centres: Array  # (groups, axes) float64
    radii: Array  # (groups,)
    shifts: Array  # (groups, dim) float32

    def extend(self, rule: Rule, index: Index, queries: Array) -> Array:
        placed = self.inner.extend(rule, index, queries)
        offsets = queries[:, None] - self.centres
        depths = self.radii**2 - np.vecdot(offsets, offsets)
        if np.count_nonzero(depths > 0):
            inside = depths.max(axis=1) > 0
            placed[inside] += self.shifts[depths[inside].argmax(axis=1)]
        return placed

    def mapped(self, matrix: Array, shift: Array) -> Self:
        return replace(self, inner=self.inner.mapped(matrix, shift), shifts=(self.shifts @ matrix).astype(np.float32))
