"""The data frames of pandas, polars, pyarrow and Dask, as named numpy columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.schema.cells import Cells
from eigenserve.schema.names import is_vector


def is_frame(data: Any) -> bool:
    """Whether it has named columns. Several kinds would also pass for an array, and lose their names."""
    import narwhals.stable.v2 as nw  # it would add a tenth to the start of every command

    return (
        nw.dependencies.is_into_dataframe(data)
        or _is_arrow_table(data)
        or isinstance(nw.from_native(data, pass_through=True), nw.LazyFrame)
    )


def _is_arrow_table(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__") and hasattr(getattr(type(data), "schema", None), "__get__")


class Frame:
    """Each column is an array of numbers, or of Python objects. A column of vectors `v` becomes v[0], v[1], ..."""

    def __init__(self, native: Any) -> None:
        import narwhals.stable.v2 as nw

        if nw.dependencies.is_pandas_dataframe(native) and all(dtype.kind in "fiu" for dtype in native.dtypes):
            # One call for the whole frame, where going by column would cost more than embedding a row.
            named = list(zip(map(str, native.columns), native.to_numpy(np.float64, na_value=np.nan).T, strict=True))
        else:
            named = list(_columns(native))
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


def _columns(native: Any) -> Iterator[tuple[str, Array]]:
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(native, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError("more than one column has the same name", "rename the others") from None
    if not isinstance(frame, nw.DataFrame):
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else nw.from_arrow(native, backend="pyarrow")
    for series in frame.iter_columns():
        name = str(series.name)
        if series.dtype.is_integer() or series.dtype.is_float():
            yield name, (series.cast(nw.Float64) if series.null_count() else series).to_numpy()
            continue
        cells = series.to_list()
        if cells and is_vector(cells[0].tolist() if isinstance(cells[0], np.ndarray) else cells[0]):
            yield from ((f"{name}[{at}]", column) for at, column in enumerate(_vectors(name, cells).T))
        else:
            yield name, np.fromiter(cells, object, len(cells))


def _vectors(name: str, cells: list[Any]) -> Array:
    try:
        return np.array(cells, np.float64)
    except (ValueError, TypeError):
        raise InputError("it must hold equally long lists of numbers", "mend or drop it", column=name) from None
