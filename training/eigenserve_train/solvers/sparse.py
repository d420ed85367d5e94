"""A sparse matrix as plain arrays, so that it can be stored and sent without pickle."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array

Matrix = Any
"""A scipy CSR array."""


@dataclass(frozen=True)
class Square:
    data: Array
    indices: Array
    indptr: Array

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        matrix = csr_array(matrix)
        matrix.sort_indices()
        kind = _index_type(matrix.nnz)
        return cls(matrix.data, matrix.indices.astype(kind, copy=False), matrix.indptr.astype(kind, copy=False))

    @property
    def size(self) -> int:
        return len(self.indptr) - 1

    @property
    def matrix(self) -> Matrix:
        return csr_array((self.data, self.indices, self.indptr), shape=(self.size, self.size))


def _index_type(entries: int) -> type:
    return np.int32 if entries < 2**31 else np.int64


def from_lists(ids: Array, values: Array) -> Matrix:
    """The square matrix whose row i holds values[i] in the columns ids[i]."""
    count, kind = len(ids), _index_type(ids.size)
    starts = np.arange(count + 1, dtype=kind) * ids.shape[1]
    return csr_array((values.flatten(), ids.astype(kind).ravel(), starts), shape=(count, count))


def row_of_each_entry(matrix: Matrix) -> Array:
    return np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))


def scaled(matrix: Matrix, factors: Array) -> Matrix:
    """diag(factors) · matrix · diag(factors)."""
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    data *= factors[matrix.indices]
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def scaled_rows(matrix: Matrix, rows: slice, factor: float, kind: type) -> Matrix:
    """factor · matrix[rows]."""
    starts = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    data = (matrix.data[entries] * factor).astype(kind, copy=False)
    return csr_array((data, matrix.indices[entries], starts - starts[0]), shape=(len(starts) - 1, matrix.shape[1]))
