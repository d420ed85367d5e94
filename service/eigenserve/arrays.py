"""Small array tools that every stage uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_MEDIAN_ROWS = 5000  # sampled for a median, and measured from it at once


def spans(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover range(count)."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def ragged_ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of range(start, start + length) over both arrays."""
    offsets: Array = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return offsets + np.arange(len(offsets))


def squared_norms(rows: Array) -> Array:
    norms: Array = np.einsum("...j,...j->...", rows, rows)
    return norms


def around_median(rows: Array) -> tuple[Array, Array]:
    """A middle that wild rows cannot move, and each row's squared distance from it."""
    middle = np.median(rows[:: 1 + len(rows) // _MEDIAN_ROWS], axis=0)
    return middle, np.concatenate([squared_norms(rows[part] - middle) for part in spans(len(rows), _MEDIAN_ROWS)])


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def nrmse(estimate: Array, truth: Array) -> float:
    """‖estimate − truth‖ / ‖truth‖, in the Frobenius norm."""
    size = np.linalg.norm(truth.astype(np.float64))
    return float(np.linalg.norm(estimate.astype(np.float64) - truth) / (size or 1.0))


def along(values: Array, columns: Array) -> Array:
    """`np.take_along_axis` for rows, at a fraction of its cost."""
    return values.take(columns + np.arange(0, values.size, values.shape[1])[:, None])


def row_errors(estimate: Array, truth: Array, spread: float) -> Array:
    """Each row's error, as a fraction of the embedding's spread."""
    return np.asarray(np.linalg.norm(estimate.astype(np.float64) - truth, axis=1) / spread)
