"""Cells that are in another form than the reference's: logged for a model of counts, or raw for one of logarithms.

Each row is judged by itself, so that the rows beside it cannot hide it.
"""

from typing import Literal

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.matrices import Matrix, count_where, is_sparse
from eigenserve.schema.cells import Faults

Amounts = Literal["any", "counts", "logarithms", "centred"]

LARGEST_LOG = 14
"""log1p of counts per million stays below it."""

_ENOUGH_ENTRIES = 20  # in a row, to tell logarithms from counts
_NEARLY_ALL = 0.99
_ROUNDING, _MOST = 0.05, 0.9  # most counts come back from their logarithms this nearly, even from three decimals

_REFUSALS: dict[Amounts, tuple[str, str]] = {
    "counts": (
        "the model takes raw counts, but these values are small fractions, as after normalisation and log1p",
        "give the counts",
    ),
    "logarithms": (
        "the model was trained on logged values, but these look like raw counts",
        "train on the reference's raw counts, or give values that are normalised and logged as its were",
    ),
    "centred": (
        "the model was trained on centred values, but none of these is negative, as in raw or logged counts",
        "train on the reference's raw counts, or give values that are scaled as its were",
    ),
}


def in_another_form(rows: Matrix, amounts: Amounts, limit: float | None) -> Faults:
    """`limit` is as in `logged_rows` for counts, and as in `raw_rows` for logarithms."""
    if amounts == "centred":
        wrong = uncentred_rows(rows)
    elif amounts == "any" or limit is None:
        return {}
    else:
        wrong = (logged_rows if amounts == "counts" else raw_rows)(rows, limit)
    return {row: InputError(*_REFUSALS[amounts], "layer") for row in wrong}


def logged_rows(rows: Matrix, least_peak: float) -> list[int]:
    """Small fractions may also be a shallow cell's counts, less ambient RNA. So one more sign is needed.

    Either the row's largest value holds under `least_peak` of its total, since a logarithm flattens it, or undoing the
    logarithm gives whole counts.
    """
    values = _values(rows)
    if values.dtype.kind != "f" or not (fraction := values > np.floor(values)).any():
        return []
    positive, fractions, large = (_count(rows, mask) for mask in (values > 0, fraction, values >= LARGEST_LOG))
    small = (positive >= _ENOUGH_ENTRIES) & (fractions > _NEARLY_ALL * positive) & (large == 0)
    suspects = ((row, _positive(rows, row)) for row in np.flatnonzero(small).tolist())
    return [row for row, own in suspects if own.max() < least_peak * own.sum() or _are_logs_of_whole_counts(own)]


def raw_rows(rows: Matrix, largest: float) -> list[int]:
    """Those of whole numbers, and those with a value above the `largest`. An infinity is another fault."""
    values = _values(rows)
    masks = values > 0, values > np.floor(values), (values > largest) & (values < np.inf)
    positive, fractions, large = (_count(rows, mask) for mask in masks)
    whole = (positive >= _ENOUGH_ENTRIES) & (fractions < (1 - _NEARLY_ALL) * positive)
    return list(np.flatnonzero(whole | (large > 0)).tolist())


def uncentred_rows(rows: Matrix) -> list[int]:
    """Those with zeros and no negative value."""
    values = _values(rows)
    positive, negative, filled = (_count(rows, mask) for mask in (values > 0, values < 0, values != 0))
    return list(np.flatnonzero((positive >= _ENOUGH_ENTRIES) & (negative == 0) & (filled < rows.shape[1])).tolist())


def _are_logs_of_whole_counts(values: Array) -> bool:
    """In base e or 2, and whatever the cell was scaled by: its smallest value is then one read, and some are two."""
    for counts in np.expm1(values), np.exp2(values) - 1:
        with np.errstate(all="ignore"):
            reads = counts / counts.min()
            whole = np.abs(reads - np.rint(reads)) < _ROUNDING
        if whole.mean() > _MOST and np.any(np.rint(reads[whole]) == 2):
            return True
    return False


def _values(rows: Matrix) -> Array:
    return np.asarray(rows.data if is_sparse(rows) else rows)


def _count(rows: Matrix, mask: Array) -> Array:
    return count_where(rows, mask) if is_sparse(rows) else np.asarray(mask.sum(axis=1))


def _positive(rows: Matrix, row: int) -> Array:
    values = rows.data[rows.indptr[row] : rows.indptr[row + 1]] if is_sparse(rows) else rows[row]
    return np.asarray(values[values > 0], np.float64)
