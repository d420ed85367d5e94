"""Whatever a caller passes as rows, as one matrix in a model's layout."""

from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError, naming, quoted
from eigenserve.inputs.columns import MISSING, OR_FILL, Columns, match_columns, missing_columns
from eigenserve.inputs.containers.annotated import is_annotated, matrix_in
from eigenserve.inputs.containers.frames import Frame, is_frame
from eigenserve.inputs.faults import refuse
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.sparse import Matrix, Sparse, dense, select_columns
from eigenserve.inputs.values import number_of

_PLAIN = {float, int}
_KINDS = {bool: "a boolean", str: "text", list: "a list", dict: "an object"}
_STEP = 1024  # rows converted between chances for another thread to run
_FLOAT_BITS = 1023  # a longer integer overflows float64


def cell(row: int, column: int, columns: Columns) -> str:
    return f"row {row}, column {quoted(columns[column]) if columns else column}"


def require_finite(rows: Array, columns: Columns = None, first_row: int = 0) -> None:
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(
            f"{cell(first_row + row, column, columns)}: {rows[row, column]} is not a finite number; "
            "fill it in or leave the row out"
        )


def as_rows(data: Any) -> Array:
    """A dense matrix of numbers, for callers that have no model to match it to."""
    if is_frame(data):
        frame = Frame(data)
        return _from_frame(frame, Layout(len(frame.names), frame.names), False)
    return dense(as_matrix(data, None))


def as_matrix(data: Any, layout: Layout | None, fill_missing: bool = False) -> Matrix:
    """From an array, a vector, lists, records, a data frame, a sparse matrix or an AnnData.

    The result may be the caller's own array. Its values are not checked yet.
    """
    if isinstance(data, np.ndarray):
        return _from_array(data, layout)
    if isinstance(data, (list, tuple)):
        return _from_lists(data, layout, fill_missing)
    if isinstance(data, Mapping):
        return _from_lists([data], layout, fill_missing)
    if layout and is_annotated(data):
        matrix, genes, _ = matrix_in(data, None, None, layout)
        if genes is None:
            return as_matrix(matrix, layout, fill_missing)
        return select_columns(as_matrix(matrix, None), match_columns(genes, layout.width, layout.columns, fill_missing))
    if hasattr(data, "iloc") and data.ndim == 1:  # one row of a pandas frame
        data = data.to_frame().T
    if layout and is_frame(data):
        return _from_frame(Frame(data), layout, fill_missing)
    if hasattr(data, "tocsr"):
        matrix = Sparse.of(data)
        _require_plain(matrix.width, layout)
        return matrix
    if not hasattr(data, "__array__"):
        raise InputError("inputs must be a vector, a list of vectors, or a list of objects keyed by column name")
    return _from_array(np.asarray(data), layout)


def _require_plain(width: int, layout: Layout | None) -> None:
    if layout is None:
        return
    if width != layout.width:
        raise InputError(f"row 0 has {width} values, but the model takes {layout.width}")
    if layout.categories:
        raise InputError(f"{layout.name(min(layout.categories))} is a category; send each row with its columns' names")


def _from_array(data: Array, layout: Layout | None) -> Matrix:
    rows: Array = np.asarray(np.ma.filled(data.astype(float), np.nan) if isinstance(data, np.ma.MaskedArray) else data)
    if rows.dtype.kind == "O":
        return _from_lists(rows.tolist() if rows.ndim else [None], layout, False)
    if rows.dtype.kind not in "fiub":
        raise InputError(f"rows must hold real numbers, not {rows.dtype.name}")
    if rows.ndim == 1:
        rows = rows[None]
    if rows.ndim != 2:
        raise InputError(f"rows must have 2 dimensions, not {rows.ndim}; flatten each row with reshape(len(x), -1)")
    if layout and layout.categories and rows.shape[1] == layout.width:  # such as the months 1 to 12
        return _from_lists(rows.tolist(), layout, False)
    _require_plain(rows.shape[1], layout)
    return rows


def _from_frame(frame: Frame, layout: Layout, fill_missing: bool) -> Array:
    found = match_columns(frame.names, layout.width, layout.columns, fill_missing)
    numeric = [feature for feature, at in enumerate(found) if at != MISSING and feature not in layout.categories]
    numbers, faults = frame.numbers([found[feature] for feature in numeric])
    refuse({row: (numeric[at or 0], cause) for row, (at, cause) in faults.items()}, layout)
    if len(numeric) == layout.width:
        return numbers
    rows = np.full((frame.count, layout.width), np.nan)
    rows[:, numeric] = numbers
    for feature in layout.categories:
        if found[feature] != MISSING:
            rows[:, feature] = layout.codes(feature, frame.columns[found[feature]])
    return rows


def _from_lists(data: Sequence[Any], layout: Layout | None, fill_missing: bool) -> Matrix:
    if not data:
        return np.empty((0, layout.width if layout else 0))
    if isinstance(data[0], Mapping):
        return _from_records(data, layout, fill_missing)
    rows = data if isinstance(data[0], (list, tuple, np.ndarray)) else [data]
    layout = layout or Layout(len(rows[0]), None)
    if layout.categories:
        rows = [_with_codes(row, layout) for row in rows]
    if len(rows) <= _STEP:
        return _convert(rows, 0, layout)
    return np.concatenate([_convert(rows[part], part.start, layout) for part in spans(len(rows), _STEP)])


def _with_codes(row: Any, layout: Layout) -> Any:
    if not isinstance(row, (list, tuple, np.ndarray)):
        return row
    return [layout.codes(at, [value])[0] if at in layout.categories else value for at, value in enumerate(row)]


def _from_records(records: Sequence[Any], layout: Layout | None, fill_missing: bool) -> Matrix:
    if layout is None or layout.columns is None:
        raise InputError("this model was trained without column names; send each row as a list of numbers")
    if not (layout.categories or layout.sparse):
        try:
            return _from_lists([[record[name] for name in layout.columns] for record in records], layout, False)
        except (LookupError, TypeError, InputError):
            pass  # they are not all plain numbers under the exact names
    rows = [_from_record(record, number, layout, fill_missing) for number, record in enumerate(records)]
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.fromiter(chain.from_iterable(rows), np.int32)
    values = np.fromiter(chain.from_iterable(map(dict.values, rows)), np.float64)
    matrix = Sparse(starts, columns, values, layout.width)
    return matrix if layout.sparse else matrix.dense()


def _from_record(record: Any, number: int, layout: Layout, fill_missing: bool) -> dict[int, float]:
    if not isinstance(record, Mapping):
        raise InputError(f"row {number} is not an object, but row 0 is")
    with naming(f"row {number}"):
        cells, names = layout.cells(record), layout.columns or ()
        if record and not cells and not np.all(layout.gaps_allowed):
            raise missing_columns(names)
        if len(cells) < layout.width and not layout.sparse:
            absent = [at for at in range(layout.width) if at not in cells]
            allowed = np.broadcast_to(layout.gaps_allowed | fill_missing, layout.width)
            if refused := [names[at] for at in absent if not allowed[at]]:
                raise missing_columns(refused, OR_FILL)
            cells |= dict.fromkeys(absent)
    for at, value in cells.items():
        try:
            cells[at] = layout.codes(at, [value])[0] if at in layout.categories else number_of(value)
        except InputError as error:
            raise InputError(f"{cell(number, at, names)}: {error}") from None
    return cells


def _convert(rows: Sequence[Any], first_row: int, layout: Layout) -> Array:
    # numpy alone would read true as 1 and "2" as 2, so the types are checked first, in C loops. It reads None as NaN.
    try:
        kinds = set(map(type, chain.from_iterable(rows)))
        if kinds <= _PLAIN or (bool not in kinds and all(issubclass(kind, Real | None) for kind in kinds)):
            matrix = np.array(rows, np.float64)
            if matrix.shape == (len(rows), layout.width):
                return matrix
    except (TypeError, ValueError, OverflowError):
        pass
    _explain(rows, first_row, layout)


def _explain(rows: Sequence[Any], first_row: int, layout: Layout) -> NoReturn:
    for number, row in enumerate(rows, first_row):
        if not isinstance(row, (list, tuple, np.ndarray)):
            raise InputError(f"row {number} is not a list of numbers")
        for column, value in enumerate(row[: layout.width]):
            if value is not None and (not isinstance(value, Real) or isinstance(value, bool)):
                found = _KINDS.get(type(value), type(value).__name__)
                raise InputError(f"{cell(number, column, layout.columns)}: expected a number, found {found}")
            if isinstance(value, int) and value.bit_length() > _FLOAT_BITS:
                raise InputError(f"{cell(number, column, layout.columns)}: the number is too large")
        if len(row) != layout.width:
            raise InputError(f"row {number} has {len(row)} values, but {layout.width} are expected")
    raise InputError("rows must be lists of numbers")
