"""Wide points as codes of 4 bits for every few coordinates, which are short enough to scan them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array

AXIS_LENGTH, _ROW_LENGTH = 2**11, 2**12
"""Axes and rows are rounded to whole numbers at these lengths. No partial sum of their product then passes 2²⁴, so
float32 is exact in any order, and a row's candidates do not depend on its batch."""

CANDIDATE_COST = 4
"""Of each value of a candidate, which is measured in float32, where a list holds a byte."""

_PARTS_PER_VALUE = 4  # two are in a byte, and the fast scan reads bytes twice as fast
_TINY = np.float32(1e-30)


@dataclass(frozen=True)
class Sketch:
    """A product quantiser on the points' principal axes, which are mixed at random so that all parts weigh alike."""

    axes: Array  # (width, coordinates) int16, orthonormal but for their length
    centroids: Array  # (parts, 16, coordinates / parts)
    codes: Array  # (n, parts / 2) bytes, two codes in each
    blur: Array  # (n,) the distance from a point's coordinates to its centroids
    rest: Array  # (n,) its squared length off the axes
    depths: Array  # (neighbours,) how many candidates hold the nearest point, the nearest two, and so on

    def depth(self, k: int) -> int:
        """The candidates that hold the k nearest points. Past those measured, it grows in proportion."""
        most = len(self.depths)
        return int(self.depths.item(k - 1) if k <= most else self.depths.item(-1) * k // most)

    def coordinates(self, rows: Array) -> Array:
        return on_axes(rows, self._axes)

    @cached_property
    def _axes(self) -> Array:
        return self.axes.astype(np.float32)


def on_axes(rows: Array, axes: Array) -> Array:
    """`axes` are a sketch's, in float32."""
    steps = np.maximum(np.sqrt(np.vecdot(rows, rows))[:, None] / _ROW_LENGTH, _TINY)
    coordinates: Array = np.rint(rows / steps, dtype=np.float32) @ axes
    coordinates *= steps / AXIS_LENGTH
    return coordinates


def off_axes(rows: Array, coordinates: Array) -> Array:
    """The squared length of each row that its coordinates leave out."""
    rest: Array = np.maximum(np.vecdot(rows, rows) - np.vecdot(coordinates, coordinates), 0)
    return rest


def values_read(parts: int, size: int, width: int, candidates: int) -> int:
    """What one query costs, where a value that is scanned in a list costs 1."""
    return size * parts // _PARTS_PER_VALUE + CANDIDATE_COST * width * candidates
