"""Parquet, with a column of vectors `v` spread into v[0], v[1], ..."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.containers.frames import side_by_side
from eigenserve.schema.cells import Cells, Faults
from eigenserve.tables.source import Source, chunk_rows

_HEAD_ROWS = 64  # show how long the vectors are
_BUFFER_BYTES = 2**16  # buffered reads keep memory flat even where the whole file is one row group


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._places: list[tuple[str, int | None]] = []  # each column's field, and its position if that is a vector
        self._lengths: dict[str, int] = {}
        with self._open() as file:
            schema, self.count = file.schema_arrow, file.metadata.num_rows
            vectors = [field.name for field in schema if _is_vector(field.type)]
            head = next(file.iter_batches(_HEAD_ROWS, columns=vectors), None) if vectors else None
        for name in schema.names:
            if name in vectors:
                lengths = pc.list_value_length(_stored(head[name])).drop_null().to_numpy() if head else []
                self._lengths[name] = int(np.bincount(lengths).argmax()) if len(lengths) else 0
            self._places += [(name, at) for at in range(self._lengths[name])] if name in vectors else [(name, None)]
        # pandas stores an index of consecutive numbers only as a range, in the metadata.
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        self._ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in indexes
            if isinstance(index, dict) and index["name"] not in (None, *schema.names)
        }
        self._ranges = {name: numbers for name, numbers in self._ranges.items() if len(numbers) == self.count}
        self._places += [(name, None) for name in self._ranges]
        self.names = [name if at is None else f"{name}[{at}]" for name, at in self._places]
        self.aside = {at for at, name in enumerate(self.names) if name in indexes or name in self._ranges}
        worded = {field.name for field in schema if not _is_number(field.type)} - set(vectors)
        self.untyped = {at for at, name in enumerate(self.names) if name in worded}

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        places, textual = [self._places[at] for at in numbers], [self._places[at][0] for at in texts]
        fields = dict.fromkeys(name for name, _ in places)
        stored, start = [name for name in dict.fromkeys([*fields, *textual]) if name not in self._ranges], 0
        with self._open() as file:
            for batch in file.iter_batches(chunk_rows(len(numbers) + len(texts)), columns=stored, use_threads=False):
                rows, faults = slice(start, start := start + batch.num_rows), Faults()
                columns = [
                    self._ranges[name][rows] if name in self._ranges else _cells(batch[name]) for name in textual
                ]
                blocks = {name: self._numbers(batch[name], name, faults) for name in fields}
                yield Cells(
                    side_by_side([blocks[name][:, at or 0] for name, at in places], len(batch)), columns, faults
                )

    def _numbers(self, column: Any, name: str, faults: Faults) -> Array:
        """(rows, 1 or the vector's length), with NaN for a null. A row that does not fit also gets a fault."""
        length, fits, column = self._lengths.get(name, 1), np.ones(len(column), bool), _stored(column)
        if name in self._lengths:
            found = pc.list_value_length(column).fill_null(0).to_numpy()
            fits = found == length
            for row in np.flatnonzero(~fits).tolist():
                cause = f"the list has {found[row]} values, but others have {length}"
                faults.setdefault(row, InputError(cause, column=name))
            column = column.filter(fits).flatten()
        if not _is_number(column.type):
            return np.fromiter(_cells(column), object, len(column))[:, None]
        block = np.full((len(fits), length), np.nan, np.float32 if column.type == pa.float32() else np.float64)
        block[fits] = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False).reshape(-1, length)
        return block

    def _open(self) -> Any:
        return pq.ParquetFile(self._path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def _is_number(kind: Any) -> bool:
    kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal
    return any(is_kind(kind) for is_kind in kinds)


def _is_vector(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return hasattr(kind, "value_field") and _is_number(kind.value_type)


def _stored(column: Any) -> Any:
    """An extension type, such as a tensor of fixed shape, as the plain type that holds it."""
    return getattr(column, "storage", column)


def _cells(column: Any) -> Any:
    if pa.types.is_floating(column.type):  # numpy prints a float32 with no more digits than it has
        return column.to_numpy(zero_copy_only=False)
    if pa.types.is_duration(column.type):  # as text it would be a bare count of ticks
        return column.cast(pa.duration("us"), safe=False).to_pylist()
    return (column.cast(pa.string()) if pa.types.is_temporal(column.type) else column).to_pylist()
