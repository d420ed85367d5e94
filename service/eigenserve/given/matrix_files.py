"""A matrix of distances or affinities, with or without the names of its rows and its columns."""

from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np

from eigenserve.errors import InputError
from eigenserve.given.edge_lists import first_cells, negative
from eigenserve.matrices import Matrix, is_sparse
from eigenserve.schema import Schema
from eigenserve.schema.cells import Batch
from eigenserve.schema.names import numbered, saved_indexes
from eigenserve.schema.notation import is_number, readings
from eigenserve.schema.spelling import folded, is_gap, text_of
from eigenserve.tables import Reading, Table
from eigenserve.tables.table import Origin
from eigenserve.tables.text.grid import Grid

_ROUNDING = 1e-6  # of the largest value: a distance such as 1 − cosine may fall so far below 0
_INFINITE = frozenset({"inf", "infinity"})


class MatrixTable(Table):
    """A square matrix tells by its shape whether it has a header. For new rows, the model's `nodes` and `size` do."""

    def __init__(self, origin: Origin, reading: Reading, nodes: Container[str] = (), size: int | None = None) -> None:
        self._open(origin, reading, reading.header is not False, size)
        if (
            isinstance(self.source, Grid)
            and reading.header is None
            and self.names
            and self._opens_with_row(nodes, size)
        ):
            self._open(origin, reading, False, size)
        names = [self.names[at] for at in self.candidates]
        self.columns = None if names == numbered(len(names)) else list(map(text_of, names))

    def _open(self, origin: Origin, reading: Reading, header: bool, size: int | None) -> None:
        super().__init__(origin, replace(reading, header=header))
        if self.id is None and self.candidates and not self.source.is_array and self._has_row_names(size):
            self.id, self.candidates = self.candidates[0], self.candidates[1:]

    def _has_row_names(self, size: int | None) -> bool:
        first, width = self.candidates[0], len(self.candidates)
        if saved_indexes(self.names[first : first + 1]) or not all(map(_is_value, first_cells(self, [first])[0])):
            return True
        if size is not None:
            return width == size + 1 or folded(self.names[first]) == "id"
        # Numbers as names: the matrix is one column wider than it is high.
        return self.count <= 2 * width and width == 1 + self._rows()

    def _opens_with_row(self, nodes: Container[str], size: int | None) -> bool:
        cells = [text_of(self.names[at]) for at in self.candidates]
        corner = "" if self.id is None else self.names[self.id]
        if self.reading.id or self.label is not None or not all(map(_is_value, cells)):
            return False
        if self.id is not None and saved_indexes([corner]):
            return False
        if size is not None:
            return not (len(set(cells)) == len(cells) > 1 and all(cell in nodes for cell in cells))
        # A first line that was taken for a header leaves the matrix a row short.
        return len(cells) > self._rows() or (self.id is not None and _is_value(corner))

    def _rows(self) -> int:
        return sum(len(cells.numbers) - len(cells.blank) for cells in self.cells([], []))

    def blocks(self) -> Iterator[Batch]:
        """The rows in order, with NaN for a gap. An infinite distance is as one that is not known."""
        schema = Schema.of_numbers(self.columns, len(self.candidates))
        for batch in self.matched_batches(schema, schema.in_order, fill_missing=True):
            unread = {row: fault for row, fault in batch.faults.items() if "not a finite number" not in fault.cause}
            batch.faults = value_faults(batch.values, self.columns) | unread
            yield batch.without(batch.blank) if batch.blank and self.id is not None else batch


def value_faults(matrix: Matrix, columns: list[str] | None) -> dict[int, InputError]:
    """Of each row that has a negative value."""
    values, faults = matrix.data if is_sparse(matrix) else matrix, dict[int, InputError]()
    if not np.count_nonzero(values < 0):
        return faults
    below = values < -_ROUNDING * np.max(values, initial=0, where=np.isfinite(values))
    if is_sparse(matrix):
        rows, places = np.searchsorted(matrix.indptr, np.flatnonzero(below), "right") - 1, matrix.indices[below]
    else:
        rows, places = below.nonzero()
    wrong = values[below]
    for at in np.unique(rows, return_index=True)[1].tolist():
        faults[int(rows[at])] = negative(wrong[at], columns[places[at]] if columns else int(places[at]))
    return faults


def _is_value(text: str) -> bool:
    return is_number(text) or is_gap(text) or folded(text) in _INFINITE or bool(readings(text))
