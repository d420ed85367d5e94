"""Embedded rows, written chunk by chunk as `.npy`, CSV, TSV or Parquet, or into a copy of an `.h5ad`."""

import csv
import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import orjson
from numpy.lib import format as npy_format

from eigenserve.arrays import Array
from eigenserve.errors import InputError, needs_extra

SUFFIXES = (".npy", ".csv", ".tsv", ".parquet", ".h5ad")

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_INERT = re.compile(
    r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?%?|[-@](?!-*[A-Za-z]{0,3}\d+(-+[A-Za-z]{0,3}\d+)*$)[\w-]*", re.ASCII
)
"""A number; or a bare word such as -Xq9_a or @ada, which has no call, no cell such as -A1 and no sum in it."""
_SEPARATOR = re.compile(r"[;,\t]")
_NEEDS_CARE = re.compile(r'[;,\t"\r\n]|\0\s*[=+\-@＝＋－＠]')  # in cells that each follow a NUL


@dataclass(frozen=True)
class Rows:
    coordinates: Array  # NaN where a row was skipped
    valid: Array
    before: dict[str, Array]  # the columns to the left of the coordinates, which every row has
    after: dict[str, Array]  # those to the right; numbers and flags are empty where a row was skipped

    def columns(self) -> Iterator[tuple[str, Array, Array]]:
        """Each column's name, its values, and where they are present."""
        computed = {f"dim_{at}": column for at, column in enumerate(self.coordinates.T)} | self.after
        everywhere = np.ones_like(self.valid)
        yield from ((name, values, everywhere) for name, values in self.before.items())
        for name, values in computed.items():
            if values.dtype == object:
                yield name, values, values.astype(bool)
            else:
                yield name, values, ~np.isnan(values) & self.valid


Write = Callable[[Rows], None]


def leading_fields(
    id_column: str | None, ids: Array, label_column: str | None, labels: Array | None, taken: Container[str]
) -> dict[str, Array]:
    """The ids and labels under the user's own names, unless the output needs those."""

    def name(own: str | None, default: str) -> str:
        return own if own and own not in taken and not own.startswith("dim_") else default

    fields = {name(id_column, "id"): ids}
    if labels is not None:
        own = name(label_column, "label")
        fields[f"{own}_" if own in fields else own] = labels
    return fields


def map_fields(places: Array | None, clusters: Array | None) -> dict[str, Array]:
    fields = {} if places is None else {"map_x": places[:, 0], "map_y": places[:, 1]}
    return fields if clusters is None else fields | {"cluster": clusters}


def output_format(path: Path, inputs: Sequence[Path]) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the output must end in one of {', '.join(SUFFIXES)}")
    if path.suffix.lower() == ".h5ad" and [file.suffix.lower() for file in inputs] != [".h5ad"]:
        raise InputError(f"{path}: an .h5ad output is a copy of the input, which must be one .h5ad file")
    return path.suffix.lower()


def writing(path: Path, suffix: str, source: Path) -> AbstractContextManager[Write]:
    """A function to call with each chunk, at least once."""
    if suffix == ".npy":
        return _npy(path)
    if suffix == ".h5ad":
        return _h5ad(path, source)
    return _parquet(path) if suffix == ".parquet" else _text(path, "," if suffix == ".csv" else "\t")


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run."""
    return f"'{text}" if _FORMULA.match(text) and not _INERT.fullmatch(text) else text


@contextmanager
def _npy(path: Path) -> Iterator[Write]:
    with path.open("wb") as file:
        count = 0

        def write(rows: Rows) -> None:
            nonlocal count
            count += len(rows.coordinates)
            # numpy pads the header so that the first axis can grow without moving the data.
            file.seek(0)
            shape = count, rows.coordinates.shape[1]
            npy_format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            file.seek(0, 2)
            file.write(rows.coordinates.astype("<f4").tobytes())

        yield write


def text_writer(file: IO[str], separator: str) -> Write:
    # A spreadsheet may split on another separator, so a row with any of them inside an id is quoted too.
    plain, careful = (csv.writer(file, delimiter=separator, quoting=q) for q in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))

    def write(rows: Rows) -> None:
        names, cells, simple, risky = [], [], True, np.zeros(len(rows.valid), bool)
        for name, values, present in rows.columns():
            words = _spelled(values, present)
            if values.dtype == object and _NEEDS_CARE.search("\0" + "\0".join(words)):
                simple, words = False, list(map(as_cell, words))
                risky |= np.array([_SEPARATOR.search(word) is not None for word in words], bool)
            names.append(as_cell(name))
            cells.append(words)
        if not file.tell():
            (careful if _SEPARATOR.search("".join(names)) else plain).writerow(names)
        if simple:  # the same bytes, several times as fast
            file.write(csv.excel.lineterminator.join([*map(separator.join, zip(*cells, strict=True)), ""]))
            return
        for row, quote in zip(zip(*cells, strict=True), risky.tolist(), strict=True):
            (careful if quote else plain).writerow(row)

    return write


def _spelled(values: Array, present: Array) -> list[str]:
    """A float gets the fewest digits that tell it from the next. orjson finds those ten times as fast as numpy."""
    if values.dtype == object or not len(values):
        words = [text or "" for text in values.tolist()]
    elif values.dtype == bool:
        words = np.array(["False", "True"], object)[values.astype(int)].tolist()
    else:
        words = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().split(",")
    for row in np.flatnonzero(~present).tolist():
        words[row] = ""
    return words


@contextmanager
def _text(path: Path, separator: str) -> Iterator[Write]:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        yield text_writer(file, separator)


@contextmanager
def _h5ad(path: Path, source: Path) -> Iterator[Write]:
    with needs_extra("files", "writing .h5ad"):
        from eigenserve.bulk.h5ad import write_annotated
    chunks: list[Rows] = []
    yield chunks.append
    fields = {name: np.concatenate([rows.after[name] for rows in chunks]) for name in chunks[0].after}
    write_annotated(source, path, np.concatenate([rows.coordinates for rows in chunks]), fields)


@contextmanager
def _parquet(path: Path) -> Iterator[Write]:
    with needs_extra("files", "writing .parquet"):
        import pyarrow as pa
        import pyarrow.parquet as pq
    writer = None

    def write(rows: Rows) -> None:
        nonlocal writer
        table = pa.table(
            {
                name: pa.array(values, pa.string() if values.dtype == object else None, mask=~present)
                for name, values, present in rows.columns()
            }
        )
        writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=["engine"])
        writer.write_table(table)

    try:
        yield write
    finally:
        if writer:
            writer.close()
