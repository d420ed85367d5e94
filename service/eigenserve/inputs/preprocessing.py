"""From encoded rows to the centred float32 points that the graph was built on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.errors import InputError
from eigenserve.inputs.learnt import Learnt
from eigenserve.inputs.warping import Warp
from eigenserve.schema.names import Columns

LIMIT = 1e15
"""How many times the data's spread a value may lie from its centre. Beyond it, float32 distances overflow."""

_NEGLIGIBLE = 1e-9  # a smaller coordinate becomes 0, or two distinct points could be at a squared distance of 0
_CHECKED_VALUES = 2**18  # copied to float64 at once


@dataclass(frozen=True)
class Preprocessing:
    """points = [learnt] (([warped] rows [/ their length] − center) · gain [· basis]), in float64 until the end."""

    unit: bool
    center: Array  # (width,)
    gain: Array  # (width,)
    basis: Array | None  # (width, N) under --pca N
    length: float  # what a distance of 1 between points is, in the units of the chosen --scale
    learnt: Learnt | None = None  # under --supervised
    warp: Warp | None = None

    @cached_property
    def plain(self) -> "Preprocessing":
        return replace(self, learnt=None)

    def standardize(self, rows: Array, columns: Columns = None, first_row: int = 0) -> Array:
        """Every step but the projection, with the range checked."""
        with np.errstate(all="ignore"):
            scaled = self.scale(rows)
            if not np.abs(scaled).max(initial=0.0) <= LIMIT:
                row, column = np.argwhere(~(np.abs(scaled) <= LIMIT))[0].tolist()
                raise too_far(columns[column] if columns else column, first_row + row)
        return scaled

    def out_of_range(self, rows: Array) -> Array:
        """(n, width): the cells that `standardize` would refuse."""
        with np.errstate(all="ignore"):
            return ~(np.abs(self.scale(rows)) <= LIMIT)

    def project(self, scaled: Array) -> Array:
        plain = scaled if self.basis is None else scaled @ self.basis
        mapped = plain if self.learnt is None else np.maximum(np.minimum(self.learnt(plain), LIMIT), -LIMIT)
        points: Array = mapped.astype(np.float32, order="C")
        points[np.abs(points) < _NEGLIGIBLE] = 0
        return points

    def surely_in_range(self, rows: Array) -> bool:
        """One cheap call that clears ordinary rows. A gap never passes."""
        if rows.size > _CHECKED_VALUES and len(rows) > 1:
            return all(self.surely_in_range(half) for half in np.array_split(rows, 2))
        rows = rows.astype(np.float64, copy=False)
        return bool(np.vdot(rows, rows) < self._safe_energy)

    @cached_property
    def _safe_energy(self) -> float:
        """Rows whose squares sum to less than this are all in range."""
        with np.errstate(over="ignore"):
            room = (LIMIT / self.gain - np.abs(self.center)).min()
        return float(np.clip(room, 0, np.sqrt(np.finfo(np.float64).max) / 2)) ** 2

    def scale(self, rows: Array) -> Array:
        """`standardize`, for rows that are known to be in range."""
        scaled: Array = np.subtract(self.shaped(rows), self.center, dtype=np.float64)
        scaled *= self.gain
        return scaled

    def shaped(self, rows: Array) -> Array:
        """The steps before the centring."""
        warped = self.warp(rows) if self.warp else rows
        return unit_length(warped) if self.unit else warped

    def unshaped(self, shaped: Array) -> Array:
        return self.warp.undone(shaped) if self.warp else shaped

    def directed(self, rows: Array) -> Array:
        """(n,) false for a row that cannot be given unit length."""
        with np.errstate(all="ignore"):
            return np.asarray((self.warp(rows) if self.warp else rows).any(axis=1))


def too_far(column: str | int | None, row: int | None = None) -> InputError:
    cause = f"the value is over {LIMIT:.0e} times the data's spread from its centre"
    return InputError(cause, "check for a missing-value marker", row=row, column=column)


def unit_length(rows: Array) -> Array:
    """Each row divided by its length, whatever its magnitude. A row of zeros stays zero."""
    rows = rows.astype(np.float64)
    rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True, initial=0.0), np.finfo(np.float64).tiny)
    rows /= np.maximum(np.sqrt(squared_norms(rows)), 1.0)[:, None]
    return rows
