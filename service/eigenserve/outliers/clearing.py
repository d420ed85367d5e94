"""Which suspects are as good as a training row. However odd such a row is, the reference has it."""

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.outliers.gate import Gate
from eigenserve.search.index import Found, Index

_BLOCK_VALUES = 2**20


class Clearing:
    """A search settles it. Most suspects are spared that, since no training row that could clear them is as long."""

    def __init__(self, gate: Gate, index: Index) -> None:
        self._gate, self._index = gate, index
        able = np.flatnonzero(gate.tolerance > 0)
        parts = spans(len(able), max(1, _BLOCK_VALUES // index.width))
        lengths = np.concatenate([np.empty(0), *(_lengths(index.points(able[part])) for part in parts)])
        self._starts, self._ends = np.sort(lengths - gate.clearance[able]), np.sort(lengths + gate.clearance[able])

    def __call__(self, points: Array, novelty: Array, known: Found | None) -> Array:
        """`known` holds the points' nearest, if they have been searched for already."""
        lengths = _lengths(points)
        cleared: Array = self._starts.searchsorted(lengths, "right") > self._ends.searchsorted(lengths, "left")
        if np.count_nonzero(cleared):
            found = known[cleared] if known else self._index.search(points[cleared], 1)
            nearest, distance = found.ids[:, 0], found.distances[:, 0]
            near = distance <= self._gate.clearance[nearest]
            cleared[cleared] = near & (novelty[cleared] <= self._gate.tolerance[nearest])
        return cleared


def _lengths(points: Array) -> Array:
    return np.asarray(np.sqrt(squared_norms(points.astype(np.float64))))
