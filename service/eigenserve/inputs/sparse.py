"""Rows that are mostly zeros, as CSR arrays. The runtime has no scipy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eigenserve.arrays import Array, ragged_ranges
from eigenserve.errors import InputError
from eigenserve.inputs.columns import MISSING


@dataclass(frozen=True)
class Sparse:
    starts: Array  # (rows + 1,) each row's first entry
    columns: Array  # (entries,)
    values: Array  # (entries,) NaN for a gap
    width: int
    absent: Array = field(default_factory=lambda: np.empty(0, int))  # columns that are a gap in every row

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """From one of scipy's matrices, or from an array."""
        if isinstance(matrix, cls):
            return matrix
        if isinstance(matrix, np.ndarray):
            rows, columns = np.nonzero(matrix)
            return cls.of_entries(rows, columns, matrix[rows, columns], matrix.shape)
        matrix = (matrix if matrix.ndim == 2 else matrix.reshape(1, -1)).tocsr()
        return cls(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1]).checked()

    @classmethod
    def of_entries(cls, rows: Array, columns: Array, values: Array, shape: Sequence[int]) -> Self:
        """From entries whose `rows` never decrease."""
        return cls(np.searchsorted(rows, np.arange(shape[0] + 1)), columns.astype(np.int32), values, int(shape[1]))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
        columns, values = np.concatenate([p.columns for p in parts]), np.concatenate([p.values for p in parts])
        return cls(starts, columns, values, parts[0].width, parts[0].absent)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Array) -> Self:
        firsts = self.starts[:-1][rows]
        lengths = self.starts[1:][rows] - firsts
        entries = ragged_ranges(firsts, lengths)
        starts = np.concatenate([[0], np.cumsum(lengths)])
        return replace(self, starts=starts, columns=self.columns[entries], values=self.values[entries])

    @property
    def size(self) -> int:
        return len(self.values)

    @cached_property
    def rows(self) -> Array:
        """(entries,) the row of each."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def checked(self) -> Self:
        """Someone else's arrays, with the entries of one cell added up, as scipy reads them."""
        if self.values.dtype.kind not in "fiub":
            raise InputError(f"rows must hold real numbers, not {self.values.dtype.name}")
        if self.size and not 0 <= self.columns.min() <= self.columns.max() < self.width:
            raise InputError("the sparse matrix has entries outside its own shape; save it again")
        rising = np.append(True, self.columns[1:] > self.columns[:-1])
        rising[self.starts[self.starts < self.size]] = True
        if rising.all():
            return self
        cells, cell_of_entry = np.unique(self.rows * self.width + self.columns, return_inverse=True)
        sums = np.bincount(cell_of_entry, self.values).astype(np.result_type(self.values, np.float32))
        return self.of_entries(cells // self.width, cells % self.width, sums, (len(self), self.width))

    def where(self, kept: Array) -> Self:
        """With only the entries that the mask keeps."""
        positions = np.flatnonzero(kept)
        starts = np.searchsorted(positions, self.starts)
        return replace(self, starts=starts, columns=self.columns[positions], values=self.values[positions])

    def select(self, sources: Sequence[int] | Array) -> Self:
        """The given columns, in that order. A MISSING one is absent."""
        wanted = np.asarray(sources, int)
        if np.array_equal(wanted, np.arange(self.width)):
            return self
        missing, targets = wanted == MISSING, np.full(self.width, MISSING, np.int32)
        targets[wanted[~missing]] = np.flatnonzero(~missing)
        absent = np.append(np.flatnonzero(missing), targets[self.absent])
        moved = replace(self, columns=targets[self.columns], width=len(wanted), absent=absent[absent != MISSING])
        return moved.where(moved.columns != MISSING)

    def row_sums(self, terms: Array) -> Array:
        """The sum over each row's entries of `terms`, which has one number or one vector for each entry."""
        sums, occupied = np.zeros((len(self), *terms.shape[1:])), np.diff(self.starts) > 0
        if occupied.any():
            sums[occupied] = np.add.reduceat(terms, self.starts[:-1][occupied], dtype=np.float64)
        return sums

    def dense(self) -> Array:
        matrix = np.zeros((len(self), self.width), np.result_type(self.values, np.float32))
        matrix[self.rows, self.columns] = self.values
        matrix[:, self.absent] = np.nan
        return matrix


Matrix = Array | Sparse


def dense(matrix: Matrix) -> Array:
    return matrix.dense() if isinstance(matrix, Sparse) else matrix


def select_columns(matrix: Matrix, sources: Sequence[int] | Array) -> Matrix:
    """The given columns, in that order. A MISSING one is all gaps."""
    if isinstance(matrix, Sparse):
        return matrix.select(sources)
    wanted = np.asarray(sources, int)
    if np.array_equal(wanted, np.arange(matrix.shape[1])):
        return matrix
    missing = wanted == MISSING
    if not missing.any():
        return matrix[:, wanted]
    chosen = np.full((len(matrix), len(wanted)), np.nan)
    chosen[:, ~missing] = matrix[:, wanted[~missing]]
    return chosen
