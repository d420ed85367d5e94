"""Parquet, with a list column `v` spread into v[0], v[1], ..."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from eigenserve.arrays import Array
from eigenserve.errors import quoted
from eigenserve.tables.source import Chunk, chunk_rows, not_a_number


class Parquet:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._places: list[tuple[str, int | None]] = []  # each column's field, and its position if that is a list
        self._lengths: dict[str, int] = {}
        with self._open() as file:
            schema, self.count = file.schema_arrow, file.metadata.num_rows
            lists = [field.name for field in schema if hasattr(field.type, "value_field")]
            head = next(file.iter_batches(64, columns=lists), None) if lists else None
        for name in schema.names:
            if name in lists:
                lengths = pc.list_value_length(head[name]).drop_null().to_numpy() if head else []
                self._lengths[name] = int(np.bincount(lengths).argmax()) if len(lengths) else 0
            self._places += [(name, at) for at in range(self._lengths[name])] if name in lists else [(name, None)]
        self.names = [name if at is None else f"{name}[{at}]" for name, at in self._places]
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        self.aside = {at for at, name in enumerate(self.names) if name in indexes}

    def chunks(self, features: list[int], texts: list[int]) -> Iterator[Chunk]:
        numeric = list(dict.fromkeys(self._places[at][0] for at in features))
        textual = [self._places[at][0] for at in texts]
        first = {name: at for at, (name, _) in reversed(list(enumerate(self._places[at] for at in features)))}
        with self._open() as file:
            for batch in file.iter_batches(chunk_rows(len(features)), columns=numeric + textual, use_threads=False):
                words = [[word or "" for word in batch[name].cast(pa.string()).to_pylist()] for name in textual]
                chunk = Chunk(np.empty(0), words)
                blocks = {name: self._numbers(batch[name], name, first[name], chunk) for name in numeric}
                places = (self._places[at] for at in features)
                chunk.values = np.stack([blocks[name][:, at or 0] for name, at in places], axis=1)
                yield chunk

    def _numbers(self, column: Any, name: str, feature: int, chunk: Chunk) -> Array:
        """(rows, 1 or the list's length), with NaN and a fault where a row does not fit."""
        length, fits = self._lengths.get(name, 1), np.ones(len(column), bool)
        if name in self._lengths:
            found = pc.list_value_length(column).fill_null(0).to_numpy()
            fits = found == length
            for row in np.flatnonzero(~fits).tolist():
                chunk.faults.setdefault(row, (feature, f"the list has {found[row]} values, but others have {length}"))
            column = column.filter(fits).flatten()
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal
        block = np.full((len(fits), length), np.nan, np.float32 if column.type == pa.float32() else np.float64)
        if any(is_kind(column.type) for is_kind in kinds):
            block[fits] = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False).reshape(-1, length)
        else:
            for row in range(len(fits)):
                chunk.faults.setdefault(row, (feature, not_a_number(f"a value of type {quoted(column.type)}")))
        return block

    def _open(self) -> Any:
        # Buffered reads keep memory flat even where the whole file is one row group.
        return pq.ParquetFile(self._path, buffer_size=2**16, pre_buffer=False)
