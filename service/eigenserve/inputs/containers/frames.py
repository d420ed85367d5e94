"""The data frames of pandas, polars and pyarrow, as named numpy columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.columns import is_vector
from eigenserve.inputs.faults import Faults
from eigenserve.inputs.values import number_of


def is_frame(data: Any) -> bool:
    return bool(nw.dependencies.is_into_dataframe(data))


class Frame:
    """Each column is an array of numbers, or of Python objects. A column of vectors `v` becomes v[0], v[1], ..."""

    def __init__(self, native: Any) -> None:
        self.count = len(native)
        if nw.dependencies.is_pandas_dataframe(native) and all(dtype.kind in "fiu" for dtype in native.dtypes):
            # One call for the whole frame, where going by column would cost more than embedding a row.
            named = list(zip(map(str, native.columns), native.to_numpy(np.float64, na_value=np.nan).T, strict=True))
        else:
            named = list(_columns(native))
        self.names, self.columns = [name for name, _ in named], [column for _, column in named]

    def numbers(self, positions: Sequence[int], rows: slice = slice(None)) -> tuple[Array, Faults]:
        """(rows, positions), and the cells that hold something else than a number or a gap."""
        values, faults = np.empty((len(range(self.count)[rows]), len(positions)), order="F"), Faults()
        for feature, at in enumerate(positions):
            values[:, feature] = numbers_in(self.columns[at][rows], feature, faults)
        return np.ascontiguousarray(values), faults


def numbers_in(cells: Array | Sequence[Any], feature: int, faults: Faults) -> Array:
    """One column as numbers. A cell that is none becomes NaN, and is added to `faults`."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub":
        return cells
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        try:
            values[row] = number_of(cell)
        except InputError as error:
            faults.setdefault(row, (feature, str(error)))
    return values


def _columns(native: Any) -> Iterator[tuple[str, Array]]:
    try:
        frame = nw.from_native(native, eager_only=True)
    except nw.exceptions.DuplicateError:
        raise InputError("more than one column has the same name; rename the others") from None
    for series in frame.iter_columns():
        name = str(series.name)
        if series.dtype.is_integer() or series.dtype.is_float():
            yield name, (series.cast(nw.Float64) if series.null_count() else series).to_numpy()
            continue
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in series.to_list()]
        if cells and is_vector(cells[0]):
            yield from ((f"{name}[{at}]", column) for at, column in enumerate(_vectors(name, cells).T))
        else:
            yield name, np.fromiter(cells, object, len(cells))


def _vectors(name: str, cells: list[Any]) -> Array:
    try:
        return np.array(cells, np.float64)
    except (ValueError, TypeError):
        raise InputError(f"column {quoted(name)} must hold equally long lists of numbers; mend or drop it") from None
