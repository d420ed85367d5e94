"""Users' files, read in chunks as rows of numbers with their ids and labels."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import EigenserveError, InputError, naming, needs_extra, quoted
from eigenserve.inputs.columns import find_columns, folded, is_saved_index, match_columns, numbered
from eigenserve.tables.delimited import Delimited
from eigenserve.tables.jsonl import JsonLines
from eigenserve.tables.npy import Npy, Npz
from eigenserve.tables.source import Reading, Source, Upload

__all__ = ["Batch", "Layout", "Reading", "Table", "Upload", "data_files"]

_TEXT, _JSON, _PARQUET = (".csv", ".tsv", ".tab", ".txt"), (".jsonl", ".ndjson"), (".parquet", ".pq")
SUFFIXES = (".npy", ".npz", *_TEXT, *_JSON, *_PARQUET, ".h5ad")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """The columns that a file must have: a model's, or those of the first of several files."""

    width: int
    columns: Sequence[str] | None
    id_column: str | None
    label_column: str | None


@dataclass(frozen=True)
class Batch:
    start: int  # the first row's number in the file
    values: Array
    ids: list[str] | None
    labels: list[str] | None
    invalid: dict[int, str]  # position in the batch: why the row cannot be used
    groups: list[str] | None = None


def data_files(path: Path) -> list[Path]:
    """The file itself, or the shards that a folder or a pattern stands for, with part-2 before part-10."""
    if path.is_file():
        return [path]
    found = path.iterdir() if path.is_dir() else path.parent.glob(path.name)
    files = [file for file in found if file.suffix.lower() in SUFFIXES and file.name[0] not in "._"]
    if not files:
        raise InputError(f"{path}: no such file, or no data files there ({', '.join(SUFFIXES)})")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


class Table:
    """One file. With `expected`, its features are matched to those columns by name."""

    def __init__(self, path: Path | Upload, reading: Reading, expected: Layout | None = None) -> None:
        self.path = path
        with self._naming_the_file():
            self._source = _open(path, reading, expected)
            names = self._source.names
            self._id = self._text_column(reading.id, expected.id_column if expected else None)
            self._label = self._text_column(reading.label, expected.label_column if expected else None)
            self._group = self._text_column(reading.group, None)
            if self._id is None and path.suffix.lower() == ".h5ad":
                self._id = min(self._source.aside)
            unused = self._source.aside | {self._id, self._label, self._group}
            features = [at for at in range(len(names)) if at not in unused]
            if expected:
                matched = match_columns([names[at] for at in features], expected.width, expected.columns)
                features = [features[at] for at in matched]
            else:
                for at in [at for at in features if is_saved_index(names[at], partial(self._head, at))]:
                    log.warning("%s: column %s is a saved index, so it is not a feature", path, quoted(names[at]))
                    features.remove(at)
            if not features:
                raise InputError("it has no columns of numbers")
            self._features, self._names = features, [names[at] for at in features]
            find_columns(self._names, self._names)  # refuses a repeated name
        self.count = self._source.count
        named = self._names != numbered(len(features))
        id_column, label_column = (None if at is None else names[at] for at in (self._id, self._label))
        self.layout = Layout(len(features), self._names if named else None, id_column, label_column)

    def batches(self, *, skip_invalid: bool = False) -> Iterator[Batch]:
        """The rows in order. An unusable row is an error, or with `skip_invalid` is listed in its batch."""
        start, texts = 0, [at for at in (self._id, self._label, self._group) if at is not None]
        with self._naming_the_file():
            for chunk in self._source.chunks(self._features, texts):
                finite = np.isfinite(chunk.values)
                for row in np.flatnonzero(~finite.all(axis=1)).tolist():
                    column = int(finite[row].argmin())
                    cause = f"{chunk.values[row, column]} is not a finite number; fill it in or leave the row out"
                    chunk.faults.setdefault(row, (column, cause))
                invalid = {row: self.describe(*chunk.faults[row]) for row in sorted(chunk.faults)}
                if invalid and not skip_invalid:
                    row = min(invalid)
                    line = "" if chunk.lines is None else f" (line {chunk.lines[row]})"
                    raise InputError(f"row {start + row}{line}, {invalid[row]}")
                ids, labels, groups = (
                    None if at is None else chunk.texts[texts.index(at)] for at in (self._id, self._label, self._group)
                )
                yield Batch(start, chunk.values, ids, labels, invalid, groups)
                start += len(chunk.values)

    def has(self, column: str) -> bool:
        return folded(column) in map(folded, self._source.names)

    def describe(self, feature: int | None, cause: str) -> str:
        if feature is None:
            return cause
        return f"column {quoted(self._names[feature]) if self.layout.columns else feature}: {cause}"

    def _head(self, column: int) -> Array:
        return next((chunk.values for chunk in self._source.chunks([column], [])), np.empty(0))

    def _text_column(self, asked: str | None, remembered: str | None) -> int | None:
        if asked is None and remembered is not None and self.has(remembered):
            asked = remembered
        return None if asked is None else find_columns(self._source.names, [asked])[0]

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            with naming(self.path):
                yield
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path} is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')") from error
        except (EigenserveError, MemoryError):
            raise
        except Exception as error:  # each format's library has errors of its own
            raise InputError(f"{self.path} cannot be read as {self.path.suffix}: {error}") from error


def _open(path: Path | Upload, reading: Reading, expected: Layout | None) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return Npy(path)
    if suffix in _TEXT or isinstance(path, Upload):
        return Delimited(path, reading, expected.columns if expected else None)
    if suffix == ".npz":
        return Npz(path, reading, [expected.id_column, expected.label_column] if expected else [])
    if suffix in _JSON:
        return JsonLines(path)
    with needs_extra("train", f"reading {suffix}"):
        if suffix in _PARQUET:
            from eigenserve.tables.parquet import Parquet

            return Parquet(path)
        if suffix == ".h5ad":
            from eigenserve.tables.h5ad import H5ad

            return H5ad(path, reading.key)
    raise InputError(f"files of this kind are not read; save it as one of {', '.join(SUFFIXES)}")
