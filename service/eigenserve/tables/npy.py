"""NumPy's `.npy` and `.npz`, and scipy's sparse `.npz`. Nothing is unpickled."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError, quoted
from eigenserve.matrices import Sparse, csr, sparse
from eigenserve.schema import Schema
from eigenserve.schema.cells import Cells
from eigenserve.schema.columns import NO_SCHEMA
from eigenserve.schema.names import numbered
from eigenserve.schema.spelling import folded
from eigenserve.tables.source import Reading, Source, Upload, chunk_rows, matrix_chunks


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


def _take(file: IO[bytes], dtype: np.dtype[Any], count: int) -> Array:
    if len(data := file.read(count * dtype.itemsize)) < count * dtype.itemsize:
        raise InputError("the file ends before its last row; copy or save it again")
    return np.frombuffer(data, dtype)


def _blocks(file: IO[bytes]) -> Iterator[Array]:
    header = read_header(file)
    (count, width), origin = header.matrix_shape(), file.tell()
    for rows in spans(count, chunk_rows(width)):
        length = rows.stop - rows.start
        if header.fortran:
            columns = []
            for column in range(width):
                file.seek(origin + (column * count + rows.start) * header.dtype.itemsize)
                columns.append(_take(file, header.dtype, length))
            yield np.stack(columns, axis=1)
        else:
            yield _take(file, header.dtype, length * width).reshape(length, width)


class Npy(Source):
    def __init__(self, path: Path | Upload) -> None:
        with path.open("rb") as file:
            self.count, width = read_header(file).matrix_shape()
        self._path, self.names, self.is_array = path, numbered(width), True

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        with self._path.open("rb") as file:
            yield from matrix_chunks(_blocks(file), numbers, texts, {})


def open_npz(path: Path, reading: Reading, expected: Schema | None) -> Source:
    with zipfile.ZipFile(path) as archive:
        headers = {name.removesuffix(".npy"): read_header(archive.open(name)) for name in archive.namelist()}
    if {"data", "format", "shape"} <= headers.keys():
        return _SparseNpz(path)
    return _DenseNpz(path, headers, reading, expected or NO_SCHEMA)


class _DenseNpz(Source):
    """One matrix holds the rows. Vectors of the same length beside it can serve as ids, labels and groups."""

    def __init__(self, path: Path, headers: dict[str, Header], reading: Reading, known: Schema) -> None:
        matrices = [name for name, header in headers.items() if len(header.shape) == 2]
        self.key = reading.key or (known.key if known.key in headers else None)
        self._path, self._matrix = path, self.key or (matrices[0] if len(matrices) == 1 else "")
        if self._matrix not in headers:
            raise InputError(f"it holds the arrays {', '.join(map(quoted, headers))}", option="key")
        self.count, width = headers[self._matrix].matrix_shape()
        named = reading.id, reading.label, reading.group, known.id_column, known.label_column
        asked = {folded(name) for name in named if name}
        vectors = [name for name, header in headers.items() if header.shape == (self.count,) and folded(name) in asked]
        self.names, self.aside = numbered(width) + vectors, set(range(width, width + len(vectors)))
        self.is_array, self._by_column = True, headers[self._matrix].fortran

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        with np.load(self._path, allow_pickle=False) as archive, archive.zip.open(f"{self._matrix}.npy") as file:
            blocks = _blocks(file)
            if self._by_column:  # a compressed stream cannot be read out of order
                matrix = archive[self._matrix]
                blocks = (matrix[rows] for rows in spans(self.count, chunk_rows(len(self.names))))
            beside = {at: archive[self.names[at]] for at in texts if at in self.aside}
            yield from matrix_chunks(blocks, numbers, texts, beside)


class _SparseNpz(Source):
    """What `scipy.sparse.save_npz` writes."""

    def __init__(self, path: Path) -> None:
        with np.load(path, allow_pickle=False) as archive:
            self.count, width = archive["shape"].tolist()
            self._format = str(archive["format"].astype(str))
        self._path, self.names, self.is_array = path, numbered(width), True

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        blocks = self._streamed() if self._format == "csr" else self._whole()
        return matrix_chunks(map(sparse, blocks), numbers, texts, {})

    def _streamed(self) -> Iterator[Sparse]:
        with (
            np.load(self._path, allow_pickle=False) as archive,
            archive.zip.open("indices.npy") as columns,
            archive.zip.open("data.npy") as values,
        ):
            starts, streams = archive["indptr"], [(file, read_header(file).dtype) for file in (values, columns)]
            for rows in spans(self.count, chunk_rows(starts[-1] / self.count)):
                own = starts[rows.start : rows.stop + 1] - starts[rows.start]
                entries = (_take(file, dtype, int(own[-1])) for file, dtype in streams)
                yield csr((*entries, own), (len(own) - 1, len(self.names)))

    def _whole(self) -> Iterator[Sparse]:
        from scipy.sparse import load_npz

        whole = sparse(load_npz(self._path))
        return (whole[part] for part in spans(self.count, chunk_rows(whole.size / self.count)))
