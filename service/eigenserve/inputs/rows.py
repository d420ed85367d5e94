"""Whatever a caller passes as rows, as one checked matrix."""

from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError, naming, quoted
from eigenserve.inputs.columns import Columns, match_columns, spread

_PLAIN = {float, int}
_KINDS = {bool: "a boolean", str: "text", type(None): "null", list: "a list", dict: "an object"}
_STEP = 1024  # rows converted between chances for another thread to run


def cell(row: int, column: int, columns: Columns) -> str:
    return f"row {row}, column {quoted(columns[column]) if columns else column}"


def require_finite(rows: Array, columns: Columns = None, first_row: int = 0) -> None:
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(
            f"{cell(first_row + row, column, columns)}: {rows[row, column]} is not a finite number; "
            "fill it in or leave the row out"
        )


def as_rows(data: Any, width: int | None = None, columns: Columns = None) -> Array:
    """An (n, width) numeric array from an array, a vector, lists, objects keyed by column, or a DataFrame.

    The result may be the caller's own array. Values are checked for range by `Preprocessing`.
    """
    if isinstance(data, (list, tuple)):
        return _from_lists(data, width, columns)
    if not isinstance(data, np.ndarray):
        if isinstance(data, Mapping):
            return _from_lists([data], width, columns)
        if hasattr(data, "iloc"):
            data = _from_frame(data if data.ndim == 2 else data.to_frame().T, width, columns)
        elif hasattr(data, "toarray"):
            data = data.toarray()
        elif not hasattr(data, "__array__"):
            raise InputError("inputs must be a vector, a list of vectors, or a list of objects keyed by column name")
    rows: Array = np.asarray(np.ma.filled(data.astype(float), np.nan) if isinstance(data, np.ma.MaskedArray) else data)
    if rows.dtype.kind == "O":
        return _from_lists(rows.tolist() if rows.ndim else [None], width, columns)
    if rows.dtype.kind not in "fiub":
        raise InputError(f"rows must hold real numbers, not {rows.dtype.name}")
    if rows.ndim == 1:
        rows = rows[None]
    if rows.ndim != 2:
        raise InputError(f"rows must have 2 dimensions, not {rows.ndim}; flatten each row with reshape(len(x), -1)")
    if width is not None and rows.shape[1] != width:
        raise InputError(f"row 0 has {rows.shape[1]} values, but the model takes {width}")
    return rows


def _from_frame(frame: Any, width: int | None, columns: Columns) -> Array:
    if width is not None:
        frame = frame.iloc[:, match_columns([str(name) for name in frame.columns], width, columns)]
    if all(dtype.kind in "fiub" for dtype in frame.dtypes):
        values: Array = frame.to_numpy(np.float64, na_value=np.nan)
        return values
    return _from_lists(frame.to_numpy(object).tolist(), width, [str(name) for name in frame.columns])


def _from_lists(data: Sequence[Any], width: int | None, columns: Columns) -> Array:
    if not data:
        return np.empty((0, width or 0))
    if isinstance(data[0], (list, tuple, np.ndarray)):
        rows = data
    elif isinstance(data[0], Mapping):
        rows = [_from_object(row, number, width, columns) for number, row in enumerate(data)]
    else:
        rows = [data]
    width = len(rows[0]) if width is None else width
    if len(rows) <= _STEP:
        return _convert(rows, 0, width, columns)
    return np.concatenate([_convert(rows[part], part.start, width, columns) for part in spans(len(rows), _STEP)])


def _from_object(row: Any, number: int, width: int | None, columns: Columns) -> list[Any]:
    if not isinstance(row, Mapping):
        raise InputError(f"row {number} is not an object, but row 0 is")
    if columns is None or width is None:
        raise InputError("this model was trained without column names; send each row as a list of numbers")
    try:
        return [row[name] for name in columns]
    except KeyError:
        names, values = spread(row)
    with naming(f"row {number}"):
        return [values[at] for at in match_columns(names, width, columns)]


def _convert(rows: Sequence[Any], first_row: int, width: int, columns: Columns) -> Array:
    # numpy alone would read true as 1 and "2" as 2, so the types are checked first, in C loops.
    try:
        kinds = set(map(type, chain.from_iterable(rows)))
        if kinds <= _PLAIN or (bool not in kinds and all(issubclass(kind, Real) for kind in kinds)):
            matrix = np.array(rows, np.float64)
            if matrix.shape == (len(rows), width):
                return matrix
    except (TypeError, ValueError, OverflowError):
        pass
    _explain(rows, first_row, width, columns)


def _explain(rows: Sequence[Any], first_row: int, width: int, columns: Columns) -> NoReturn:
    for number, row in enumerate(rows, first_row):
        if not isinstance(row, (list, tuple, np.ndarray)):
            raise InputError(f"row {number} is not a list of numbers")
        for column, value in enumerate(row[:width]):
            if not isinstance(value, Real) or isinstance(value, bool):
                found = _KINDS.get(type(value), type(value).__name__)
                raise InputError(f"{cell(number, column, columns)}: expected a number, found {found}")
            if isinstance(value, int) and value.bit_length() > 1023:
                raise InputError(f"{cell(number, column, columns)}: the number is too large")
        if len(row) != width:
            raise InputError(f"row {number} has {len(row)} values, but {width} are expected")
    raise InputError("rows must be lists of numbers")
