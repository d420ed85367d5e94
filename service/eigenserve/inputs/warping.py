"""The first step of `--scale correlation`, `hellinger` and `asinh`. After it, their distance is the Euclidean one."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from eigenserve.arrays import Array

WarpKind = Literal["correlation", "hellinger", "asinh"]


@dataclass(frozen=True)
class Warp:
    """A row less its own mean, its square roots, or asinh(x / cofactor). The first two are then given unit length."""

    kind: WarpKind
    cofactors: Array | None = None  # (numbers,) for asinh. The categories' indicators come later, and stay as they are

    def __call__(self, rows: Array) -> Array:
        warped = rows.astype(np.float64)
        if self.cofactors is not None:
            numbers = warped[:, : len(self.cofactors)]
            np.arcsinh(numbers / self.cofactors, out=numbers)
        elif self.kind == "hellinger":
            np.sqrt(warped, out=warped)
        else:
            warped -= rows[:, :1]  # so that a constant row becomes exactly 0
            warped -= warped.mean(axis=1, keepdims=True)
        return warped

    def undone(self, warped: Array) -> Array:
        """Rows that have these warped values."""
        if self.cofactors is None:
            return np.square(np.maximum(warped, 0)) if self.kind == "hellinger" else warped
        rows = warped.copy()
        rows[:, : len(self.cofactors)] = np.sinh(warped[:, : len(self.cofactors)]) * self.cofactors
        return rows
