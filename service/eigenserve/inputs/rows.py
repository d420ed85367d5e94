"""Whatever a caller passes as rows, split into cells and parsed by a schema."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError
from eigenserve.inputs.containers.annotated import is_annotated, matrix_in
from eigenserve.inputs.containers.frames import Frame, is_frame
from eigenserve.inputs.containers.records import by_position, objects, split_records
from eigenserve.matrices import Matrix, csr, dense, is_sparse, sparse
from eigenserve.schema import Number, Schema
from eigenserve.schema.cells import Batch, Cells, Faults
from eigenserve.schema.names import missing_columns

_PLAIN = {float, int}
_KINDS = {bool: "a boolean", str: "text", list: "a list", dict: "an object"}
_STEP = 1024  # rows converted between chances for another thread to run


def as_batch(data: Any, schema: Schema, fill_missing: bool = False) -> Batch:
    """From an array, a vector, lists, records, a data frame, a sparse matrix or an AnnData."""
    cells, match = None, schema.in_order
    if isinstance(data, np.ndarray) and data.dtype == object:
        data = np.atleast_1d(data).tolist()
    if isinstance(data, Mapping):
        cells = _split_records([data], schema, fill_missing)
    elif isinstance(data, (list, tuple, np.ndarray)):
        if not isinstance(data, np.ndarray) and data and isinstance(data[0], Mapping):
            cells = _split_records(data, schema, fill_missing)
    elif is_annotated(data):
        data, genes, _ = matrix_in(data, None, None, schema)
        if genes is None:
            return as_batch(data, schema, fill_missing)
        match = schema.match(genes.names, fill_missing)
        cells = schema.cells_of(as_matrix(data), match)
    elif hasattr(data, "iloc") and data.ndim == 1:  # one row of a pandas frame
        return as_batch(data.to_frame().T, schema, fill_missing)
    elif is_frame(data):
        match = schema.match((frame := Frame(data)).names, fill_missing)
        cells = frame.cells(match.number_columns, match.category_columns)
    return schema.parse(cells or schema.cells_of(as_matrix(data, schema)), match, fill_missing)


def as_rows(data: Any) -> Array:
    """A dense matrix of finite numbers, for callers that have no model to match it to."""
    if is_frame(data):
        frame = Frame(data)
        names, matrix = frame.names, frame.cells(range(len(frame.names)), []).numbers
    else:
        names, matrix = None, dense(as_matrix(data))
    schema = Schema.of(names, [Number()] * matrix.shape[1])
    (batch := schema.parse(Cells(matrix), schema.in_order)).require_valid()
    return np.asarray(batch.values)


def as_matrix(data: Any, schema: Schema | None = None) -> Matrix:
    """Rows that have no names, as real numbers or as objects. The result may be the caller's own array."""
    if isinstance(data, (list, tuple)):
        return _from_lists(data, schema)
    if is_sparse(data):
        rows = sparse(data)
    elif not hasattr(data, "__array__"):
        raise InputError("inputs must be a vector, a list of vectors, or a list of objects keyed by column name")
    else:
        rows = np.asarray(np.ma.filled(data.astype(float), np.nan) if isinstance(data, np.ma.MaskedArray) else data)
        if rows.dtype.kind == "O":
            return _from_lists(rows.tolist() if rows.ndim else [None], schema)
        if rows.dtype.kind not in "fiub":
            raise InputError(f"rows must hold real numbers, not {rows.dtype.name}")
        if (rows := rows[None] if rows.ndim == 1 else rows).ndim != 2:
            raise InputError(
                f"rows must have 2 dimensions, not {rows.ndim}", "flatten each row with reshape(len(x), -1)"
            )
    if schema and rows.shape[1] != schema.width:
        raise InputError(f"it has {rows.shape[1]} values, but the model takes {schema.width}", row=0)
    return rows


def _from_lists(data: Sequence[Any], schema: Schema | None) -> Array:
    rows = data if not data or isinstance(data[0], (list, tuple, np.ndarray)) else [data]
    width = schema.width if schema else len(rows[0]) if rows else 0
    if len(rows) <= _STEP:
        return _convert(rows, 0, width, schema)
    return np.concatenate([_convert(rows[part], part.start, width, schema) for part in spans(len(rows), _STEP)])


def _convert(rows: Sequence[Any], first_row: int, width: int, schema: Schema | None) -> Array:
    takes_text = schema is not None and schema.takes_text
    if not takes_text:
        # numpy alone would read true as 1 and "2" as 2, so the types are checked first, in C loops. None is NaN.
        with suppress(TypeError, ValueError, OverflowError):
            kinds = set(map(type, chain.from_iterable(rows)))
            plain = kinds <= _PLAIN or (bool not in kinds and all(issubclass(kind, Real | None) for kind in kinds))
            if plain and (matrix := np.array(rows, np.float64)).shape == (len(rows), width):
                return matrix
    for number, row in enumerate(rows, first_row):
        if not isinstance(row, (list, tuple, np.ndarray)):
            raise InputError("it is not a list of numbers", row=number)
        for at, value in enumerate(() if takes_text else row[:width]):
            if value is not None and (not isinstance(value, Real) or isinstance(value, bool)):
                found, column = _KINDS.get(type(value), type(value).__name__), schema.name(at) if schema else at
                raise InputError(f"expected a number, found {found}", row=number, column=column)
        if len(row) != width:
            raise InputError(f"it has {len(row)} values, but {width} are expected", row=number)
    return objects(rows, width)


def _split_records(records: Sequence[Any], schema: Schema, fill_missing: bool) -> Cells:
    if schema.columns is None:
        raise InputError("this model was trained without column names", "send each row as a list of numbers")
    if schema.sparse:
        return _split_sparse_records(records, schema)
    matrix, faults = split_records(records, schema.keys, None, None if fill_missing else ~schema.gaps_allowed)
    (cells := schema.cells_of(matrix)).faults = faults
    return cells


def _split_sparse_records(records: Sequence[Any], schema: Schema) -> Cells:
    """They name only what is not zero. Their cells are parsed here, since a sparse matrix holds no objects."""
    rows, faults = list[dict[int, Any]](), Faults()
    for row, record in enumerate(records):
        try:
            found, unknown = by_position(record, schema.keys)
            if unknown and not found:
                raise missing_columns(schema.keys.names)
        except InputError as fault:
            found, faults[row] = {}, fault
        rows.append(found)
    starts, features = np.cumsum([0, *map(len, rows)]), np.fromiter(chain.from_iterable(rows), np.int32)
    values, unread = Number().parse(objects([list(chain.from_iterable(map(dict.values, rows)))], len(features)).T)
    for entry, error in unread.items():
        error.column = schema.name(int(features[entry]))
        faults.setdefault(int(np.searchsorted(starts, entry, "right")) - 1, error)
    (matrix := csr((values[:, 0], features, starts), (len(rows), schema.width))).sort_indices()
    return Cells(matrix, faults=faults)
