"""The data frames of pandas, polars, pyarrow and Dask, as named numpy columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.schema.cells import Cells
from eigenserve.schema.names import is_vector

_FEW_ROWS = 256  # up to here, it is quicker to make a Python object of every cell


def is_frame(data: Any) -> bool:
    """Whether it has named columns. Several kinds would also pass for an array, and lose their names."""
    import narwhals.stable.v2 as nw  # it would add a tenth to the start of every command

    return (
        nw.dependencies.is_into_dataframe(data)
        or _is_arrow_table(data)
        or isinstance(nw.from_native(data, pass_through=True), nw.LazyFrame)
    )


def index_of(data: Any) -> Any:
    """The names that a pandas frame or an AnnData has for its rows, or None."""
    if hasattr(data, "iloc"):
        return data.index if data.ndim == 2 else [data.name or 0]
    return getattr(data, "obs_names", None)


def _is_arrow_table(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__") and hasattr(getattr(type(data), "schema", None), "__get__")


class Frame:
    """Each column is an array of numbers, or of Python objects. A column of vectors `v` becomes v[0], v[1], ..."""

    def __init__(self, native: Any) -> None:
        named = list(_named(native))
        self.names, self.columns = [name for name, _ in named], [column for _, column in named]
        self.count = len(self.columns[0]) if named else 0

    def cells(self, numbers: Sequence[int], texts: Sequence[int], rows: slice = slice(None)) -> Cells:
        count = len(range(self.count)[rows])
        return Cells(
            side_by_side([self.columns[at][rows] for at in numbers], count), [self.columns[at][rows] for at in texts]
        )


def side_by_side(columns: Sequence[Array], count: int) -> Array:
    """(count, columns): of objects if any column is, and otherwise of floats."""
    kinds = {column.dtype for column in columns}
    kind = object if np.dtype(object) in kinds else np.float32 if kinds == {np.dtype(np.float32)} else np.float64
    return np.ascontiguousarray(np.array(columns, kind).reshape(len(columns), count).T)


def _named(native: Any) -> Iterator[tuple[str, Array]]:
    for name, cells in _columns(native):
        if not isinstance(cells, list):
            yield name, cells
        elif cells and is_vector(cells[0].tolist() if isinstance(cells[0], np.ndarray) else cells[0]):
            yield from ((f"{name}[{at}]", column) for at, column in enumerate(_vectors(name, cells).T))
        else:
            yield name, np.fromiter(cells, object, len(cells))


def _columns(native: Any) -> Iterator[tuple[str, Array | list[Any]]]:
    """An array for a column of numbers, and a list for any other."""
    import narwhals.stable.v2 as nw

    # To take one column from pandas costs more than to embed a row, so a frame is converted whole where it can be.
    if nw.dependencies.is_pandas_dataframe(native):
        names, kinds = map(str, native.columns.tolist()), native.dtypes.tolist()
        if all(kind.kind in "fiu" for kind in kinds):
            yield from zip(names, native.to_numpy(np.float64, na_value=np.nan).T, strict=True)
            return
        if len(native) <= _FEW_ROWS and native.columns.is_unique and all(map(_is_plain, kinds)):
            for name, kind, cells in zip(names, kinds, native.to_numpy(object).T, strict=True):
                yield name, cells.astype(kind) if kind.kind in "fiu" else cells.tolist()
            return
    try:
        frame = nw.from_native(native, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError("more than one column has the same name", "rename the others") from None
    if not isinstance(frame, nw.DataFrame):
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else nw.from_arrow(native, backend="pyarrow")
    for series in frame.iter_columns():
        if series.dtype.is_integer() or series.dtype.is_float():
            yield str(series.name), (series.cast(nw.Float64) if series.null_count() else series).to_numpy()
        else:
            yield str(series.name), series.to_list()


def _is_plain(kind: Any) -> bool:
    """Not one of pandas' own types of numbers, whose gaps are no floats."""
    return isinstance(kind, np.dtype) or kind.kind not in "fiu"


def _vectors(name: str, cells: list[Any]) -> Array:
    try:
        return np.array(cells, np.float64)
    except (ValueError, TypeError):
        raise InputError("it must hold equally long lists of numbers", "mend or drop it", column=name) from None
