"""NumPy's `.npy` and `.npz`, never unpickled."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.columns import folded, numbered
from eigenserve.tables.source import Chunk, Reading, Upload, chunk_rows


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]

    def matrix_shape(self) -> tuple[int, int]:
        """(rows, width) of a matrix of numbers. A vector is one row."""
        if self.dtype.kind not in "fiub":
            raise InputError(f"the array holds {self.dtype.name}, not real numbers; save it with astype(float)")
        if len(self.shape) not in (1, 2) or min(self.shape) < 0:
            raise InputError(f"the array has {len(self.shape)} dimensions, not 2; save it with reshape(len(x), -1)")
        return (1, self.shape[0]) if len(self.shape) == 1 else (self.shape[0], self.shape[1])


def read_header(file: IO[bytes]) -> Header:
    try:
        old = npy_format.read_magic(file) == (1, 0)
        return Header(*(npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0)(file))
    except Exception as error:  # the header is Python source, and its parsers fail in many ways
        raise InputError("the .npy header is broken; write the array with numpy.save") from error


def _stream(file: IO[bytes], features: list[int]) -> Iterator[Array]:
    header = read_header(file)
    (count, width), size, origin = header.matrix_shape(), header.dtype.itemsize, file.tell()

    def read(values: int) -> Array:
        if len(data := file.read(values * size)) < values * size:
            raise InputError("the file ends before its last row; copy or save it again")
        return np.frombuffer(data, header.dtype)

    for rows in spans(count, chunk_rows(width)):
        if header.fortran:
            columns = []
            for column in features:
                file.seek(origin + (column * count + rows.start) * size)
                columns.append(read(rows.stop - rows.start))
            yield np.stack(columns, axis=1)
        else:
            block = read((rows.stop - rows.start) * width).reshape(-1, width)
            yield block if features == list(range(width)) else block[:, features]


def _as_text(values: Array) -> list[str]:
    whole = values.dtype.kind == "f" and np.array_equal(values, np.rint(values)) and np.abs(values).max() < 2**53
    return [v.decode() if isinstance(v, bytes) else str(v) for v in (values.astype(int) if whole else values).tolist()]


class Npy:
    def __init__(self, path: Path | Upload) -> None:
        self._path, self.aside = path, set[int]()
        with path.open("rb") as file:
            self.count, width = read_header(file).matrix_shape()
        self.names = numbered(width)

    def chunks(self, features: list[int], texts: list[int]) -> Iterator[Chunk]:
        with self._path.open("rb") as file:
            for block in _stream(file, features + texts):
                yield Chunk(block[:, : len(features)], [_as_text(column) for column in block[:, len(features) :].T])


class Npz:
    """One matrix holds the rows. Vectors of the same length beside it can serve as ids and labels."""

    def __init__(self, path: Path, reading: Reading, remembered: Sequence[str | None]) -> None:
        self._path = path
        with zipfile.ZipFile(path) as archive:
            headers = {name.removesuffix(".npy"): read_header(archive.open(name)) for name in archive.namelist()}
        if {"indices", "format", "shape"} <= headers.keys() or {"row", "format", "shape"} <= headers.keys():
            raise InputError("it holds a scipy sparse matrix; save it dense, or as .h5ad")
        matrices = [name for name, header in headers.items() if len(header.shape) == 2]
        self._key = reading.key or (matrices[0] if len(matrices) == 1 else "")
        if self._key not in headers:
            raise InputError(f"choose the array of rows with --key; it holds {', '.join(map(quoted, headers))}")
        self.count, width = headers[self._key].matrix_shape()
        asked = {folded(name) for name in (reading.id, reading.label, *remembered) if name}
        vectors = [name for name, header in headers.items() if header.shape == (self.count,) and folded(name) in asked]
        self.names, self.aside = numbered(width) + vectors, set(range(width, width + len(vectors)))

    def chunks(self, features: list[int], texts: list[int]) -> Iterator[Chunk]:
        with np.load(self._path, allow_pickle=False) as archive, archive.zip.open(f"{self._key}.npy") as file:
            vectors, start = [archive[self.names[at]] for at in texts], 0
            if read_header(file).fortran:  # a compressed stream cannot be read across its grain
                matrix = archive[self._key]
                blocks: Iterator[Array] = (matrix[rows, features] for rows in spans(len(matrix), 4096))
            else:
                file.seek(0)
                blocks = _stream(file, features)
            for block in blocks:
                yield Chunk(block, [_as_text(vector[start : start + len(block)]) for vector in vectors])
                start += len(block)
