"""The rows given to `train`, as memory-mapped parts on storage that every worker can reach."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.bundle.catalog import Labels, Texts
from eigenserve.errors import InputError
from eigenserve.files import replacing
from eigenserve.inputs.columns import find_columns, numbered, without_saved_index
from eigenserve.inputs.rows import as_rows, require_finite
from eigenserve.tables import Batch, Layout, Reading, Table
from eigenserve_train.execution.workers import Workers

PART_VALUES = 2**21


@dataclass(frozen=True)
class Part:
    """Rows `start` to `start + count` of the data set, which lie at `offset` in a .npy file."""

    path: Path
    offset: int
    count: int
    width: int
    start: int = 0

    def load(self) -> Array:
        """Mapped afresh each time, so that the pages are let go with the result."""
        return np.asarray(np.load(self.path, mmap_mode="r")[self.offset : self.offset + self.count])

    def take(self, rows: Array) -> Array:
        """Those of the data set's `rows`, which must be sorted, that lie in this part."""
        low, high = np.searchsorted(rows, [self.start, self.start + self.count])
        return self.load()[rows[low:high] - self.start] if high > low else np.empty((0, self.width), np.float32)


@dataclass(frozen=True)
class Dataset:
    parts: list[Part]
    layout: Layout
    ids: list[str] | None
    labels: list[str] | None
    low: Array  # (width,) each column's least value
    high: Array
    digest: str
    groups: list[str] | None = None

    @property
    def size(self) -> int:
        return self.parts[-1].start + self.parts[-1].count

    def take(self, rows: Array) -> Array:
        """The given rows, which must be sorted."""
        return np.concatenate([part.take(rows) for part in self.parts])

    def sample(self, count: int, seed: int) -> Array:
        """Sorted row numbers."""
        return np.sort(np.random.default_rng(seed).choice(self.size, min(count, self.size), replace=False))

    def coded_labels(self) -> Labels | None:
        if self.labels is None:
            return None
        names = sorted(set(self.labels) - {""})
        codes = {"": -1} | {name: code for code, name in enumerate(names)}
        return Labels(Texts.of(names), np.array([codes[label] for label in self.labels], np.int32))


@dataclass(frozen=True)
class Files:
    paths: list[Path]
    reading: Reading

    def read(self, folder: Path, expected: Layout | None, workers: Workers) -> Dataset:
        """Read each file on a worker. Later files are matched to the first one's columns."""
        layout = Table(self.paths[0], self.reading, expected).layout
        if expected:
            layout = replace(layout, columns=expected.columns)
        paths = [path.resolve() if workers.remote else path for path in self.paths]
        tasks = [workers.submit(_read, path, self.reading, layout, folder / str(at)) for at, path in enumerate(paths)]
        return _joined(workers.gather(tasks))


@dataclass(frozen=True)
class InMemory:
    """An array or a DataFrame."""

    rows: Any
    labels: list[str] | None = None
    columns: list[str] | None = None
    groups: list[str] | None = None

    def read(self, folder: Path, expected: Layout | None, workers: Workers) -> Dataset:
        rows, columns = self.rows, self.columns
        if expected:
            rows, columns = as_rows(rows, expected.width, expected.columns), list(expected.columns or []) or None
        elif hasattr(rows, "iloc"):
            rows = without_saved_index(rows)
            columns = [str(name) for name in rows.columns]
            find_columns(columns, columns)  # refuses a repeated name
        rows = as_rows(rows)
        require_finite(rows, columns)
        if self.labels is not None and len(self.labels) != len(rows):
            raise InputError(f"there are {len(self.labels)} labels for {len(rows)} rows")
        width = rows.shape[1]
        layout = Layout(width, None if columns == numbered(width) else columns, None, "label" if self.labels else None)
        batches = (Batch(part.start, rows[part], None, None, {}) for part in spans(len(rows), 1 + PART_VALUES // width))
        return _joined([replace(_store(batches, layout, folder / "0", None), labels=self.labels, groups=self.groups)])


Data = Files | InMemory


def _read(path: Path, reading: Reading, layout: Layout, stem: Path) -> Dataset:
    table = Table(path, reading, layout)
    in_place = path.suffix == ".npy" and np.load(path, mmap_mode="r").shape[1:] == (layout.width,)
    return _store(table.batches(), layout, stem, path if in_place and not table.layout.columns else None)


def _store(batches: Iterable[Batch], layout: Layout, stem: Path, in_place: Path | None) -> Dataset:
    """Survey the batches, and write them as parts unless they already lie `in_place`."""
    low, high, digest = np.full(layout.width, np.inf), np.full(layout.width, -np.inf), hashlib.sha256()
    parts: list[Part] = []
    waiting: list[Array] = []
    ids: list[str] = []
    labels: list[str] = []
    groups: list[str] = []

    def flush() -> None:
        count, offset = sum(map(len, waiting)), parts[-1].offset + parts[-1].count if parts and in_place else 0
        parts.append(Part(in_place or stem.with_name(f"{stem.name}-{len(parts)}.npy"), offset, count, layout.width))
        if not in_place:
            with replacing(parts[-1].path) as draft, draft.open("wb") as file:
                np.save(file, np.concatenate(waiting))
        waiting.clear()

    for batch in batches:
        low, high = np.minimum(low, batch.values.min(axis=0)), np.maximum(high, batch.values.max(axis=0))
        digest.update(batch.values.dtype.str.encode() + batch.values.tobytes())
        ids += batch.ids or []
        labels += batch.labels or []
        groups += batch.groups or []
        waiting.append(batch.values)
        if sum(block.size for block in waiting) >= PART_VALUES:
            flush()
    if waiting:
        flush()
    return Dataset(parts, layout, ids or None, labels or None, low, high, digest.hexdigest(), groups or None)


def _joined(files: list[Dataset]) -> Dataset:
    files = [file for file in files if file.parts]
    if not files:
        raise InputError("the data has no rows")
    if len({(file.ids is None, file.labels is None) for file in files}) > 1:
        raise InputError("some of the files lack the id or label column that others have")
    parts = list(chain.from_iterable(file.parts for file in files))
    starts = np.cumsum([0, *(part.count for part in parts)]).tolist()
    return Dataset(
        [replace(part, start=start) for part, start in zip(parts, starts, strict=False)],
        files[0].layout,
        [text for file in files for text in file.ids or []] or None,
        [text for file in files for text in file.labels or []] or None,
        np.min([file.low for file in files], axis=0),
        np.max([file.high for file in files], axis=0),
        hashlib.sha256(repr([files[0].layout.width, *(file.digest for file in files)]).encode()).hexdigest(),
        [text for file in files for text in file.groups or []] or None,
    )
