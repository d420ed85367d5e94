"""Rows as a dense array or as scipy's CSR array. scipy is slow to import, so that waits until rows are sparse."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError

Sparse = Any
"""A `scipy.sparse.csr_array`, in which a gap is a stored NaN."""

Matrix = Any
"""A two-dimensional array, or `Sparse`."""


def is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def csr(*arguments: Any) -> Sparse:
    from scipy.sparse import csr_array

    return csr_array(*arguments)


def sparse(matrix: Matrix) -> Sparse:
    """From an array, or from anyone's sparse matrix, which is left as it was."""
    if matrix.dtype.kind not in "fiub":
        raise InputError(f"rows must hold real numbers, not {matrix.dtype.name}")
    if not is_sparse(matrix):  # scipy's own way goes through COO, which takes a single row several times as long
        entries, (count, width) = np.flatnonzero(matrix != 0), matrix.shape
        values = matrix.take(entries).astype(np.result_type(matrix.dtype.newbyteorder("="), np.float32), copy=False)
        index = np.int32 if max(len(entries), width) < 2**31 else np.int64
        starts = np.searchsorted(entries, width * np.arange(count + 1))
        return csr((values, (entries % max(width, 1)).astype(index), starts.astype(index)), matrix.shape)
    try:
        if hasattr(matrix, "check_format"):  # scipy's own routines trust the positions
            matrix.check_format()
        rows = csr(matrix if matrix.ndim == 2 else matrix.reshape(1, -1))
    except ValueError as error:
        raise InputError(f"the sparse matrix is damaged: {error}", "save it again") from None
    if not rows.has_canonical_format:
        (rows := rows.copy()).sum_duplicates()
    return rows


def dense(matrix: Matrix) -> Array:
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    """One below the other, in the form of the first."""
    if not is_sparse(blocks[0]):
        return np.concatenate(list(map(dense, blocks)))
    from scipy.sparse import vstack

    return vstack(list(map(csr, blocks)), "csr")


def select_columns(matrix: Matrix, columns: Sequence[int] | Array) -> Matrix:
    wanted = np.asarray(columns, int)
    return matrix if np.array_equal(wanted, np.arange(matrix.shape[1])) else matrix[:, wanted]


def with_values(rows: Sparse, values: Array) -> Sparse:
    """The same entries with other values."""
    return csr((values, rows.indices, rows.indptr), rows.shape)


def entries_where(rows: Sparse, kept: Array) -> Sparse:
    """Only the entries that the mask keeps. It may be `rows` itself."""
    if kept.all():
        return rows
    positions = np.flatnonzero(kept)
    return csr((rows.data[positions], rows.indices[positions], np.searchsorted(positions, rows.indptr)), rows.shape)


def row_sums(rows: Sparse, terms: Array) -> Array:
    """Of one term for each entry."""
    sums, occupied = np.zeros(rows.shape[0]), np.flatnonzero(np.diff(rows.indptr))
    sums[occupied] = np.add.reduceat(terms, rows.indptr[occupied], dtype=np.float64)
    return sums


def count_where(rows: Sparse, mask: Array) -> Array:
    """How many of each row's entries the mask holds."""
    return np.asarray(np.diff(np.searchsorted(np.flatnonzero(mask), rows.indptr)))
