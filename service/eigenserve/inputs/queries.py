"""Rows that have passed the checks, on their way to the engines."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.preprocessing import Preprocessing


class Queries:
    """Valid rows, with each step of their preprocessing done on first use and then kept."""

    __slots__ = ("_points", "_preprocessing", "_scaled", "rows")

    def __init__(self, rows: Array, preprocessing: Preprocessing) -> None:
        self.rows, self._preprocessing = rows, preprocessing
        self._scaled: Array | None = None
        self._points: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Several callers' rows for one model, in order."""
        return cls(np.concatenate([part.rows for part in parts]), parts[0]._preprocessing)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | Array) -> "Queries":
        part = Queries(self.rows[chosen], self._preprocessing)
        part._scaled = None if self._scaled is None else self._scaled[chosen]
        part._points = None if self._points is None else self._points[chosen]
        return part

    @property
    def scaled(self) -> Array:
        """(n, width) float64, centred and scaled."""
        if self._scaled is None:
            self._scaled = self._preprocessing.scale(self.rows)
        return self._scaled

    @property
    def points(self) -> Array:
        """(n, axes) float32, as the graph's points are."""
        if self._points is None:
            self._points = self._preprocessing.project(self.scaled)
        return self._points
