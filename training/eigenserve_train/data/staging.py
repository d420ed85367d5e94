"""Copying the user's rows into parts of our own, so that nothing done to the files later can reach the model."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import ON_THE_COMMAND_LINE, InputError
from eigenserve.files import replacing
from eigenserve.matrices import Matrix, count_where, csr, dense, is_sparse, sparse, stacked
from eigenserve.schema import Schema
from eigenserve.schema.cells import Batch
from eigenserve.tables import Reading, Table
from eigenserve.tables.table import Origin
from eigenserve_train.data.dataset import Partition, sample_rows
from eigenserve_train.execution.mapping import unpacked

PART_VALUES = 2**21


@dataclass(frozen=True)
class Written:
    """A part, and what was seen of its rows on the way to the disk."""

    part: Partition  # a .npz of CSR arrays, if it is sparse
    values: int
    gaps: Array  # (width,) how many
    zero_rows: Array  # positions in the part
    level_rows: Array  # those whose values are all equal, where it is dense
    low: Array  # (width,), likewise
    high: Array

    def load(self) -> Matrix:
        if self.part.path.suffix == ".npy":
            return self.part.load()
        arrays = unpacked(self.part.path)
        return csr((arrays["data"], arrays["indices"], arrays["indptr"]), (self.part.count, self.part.width))


def write_part(rows: Matrix, stem: Path) -> Written:
    path = stem.with_name(stem.name + (".npz" if is_sparse(rows) else ".npy"))
    level = np.empty(0, int) if is_sparse(rows) else np.flatnonzero((rows == rows[:, :1]).all(axis=1))
    with replacing(path) as draft, draft.open("wb") as file:
        if is_sparse(rows):
            np.savez(file, indptr=rows.indptr, indices=rows.indices.astype(np.int32), data=rows.data)
            gaps = np.bincount(rows.indices[np.isnan(rows.data)], minlength=rows.shape[1])
            occupied, low, high = count_where(rows, rows.data != 0) > 0, np.empty(0), np.empty(0)
        else:
            np.save(file, rows)
            gaps, occupied = np.isnan(rows).sum(axis=0), np.asarray(rows.any(axis=1))
            low, high = np.fmin.reduce(rows).astype(float), np.fmax.reduce(rows).astype(float)
    return Written(Partition(path, *rows.shape), rows.size, gaps, np.flatnonzero(~occupied), level, low, high)


@dataclass
class Staged:
    """Rows as the schema parsed them, not yet encoded. A skipped row is all gaps."""

    parts: list[Written] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)  # row: why
    digest: str = ""
    text_labels: bool = False  # as in `Batch`

    @property
    def size(self) -> int:
        return sum(written.part.count for written in self.parts)

    @property
    def gaps(self) -> Array:
        """(width,) how many each column has, in the rows that were not skipped."""
        return np.asarray(np.sum([written.gaps for written in self.parts], axis=0) - len(self.skipped))

    def column(self, feature: int) -> Array:
        """Of dense parts."""
        return np.concatenate([written.load()[:, feature] for written in self.parts])

    def sample(self, rows: int, values: int, seed: int) -> tuple[Array, Matrix]:
        """Up to that many rows and stored values: their numbers, and the rows."""
        rows = min(rows, max(1, values * self.size // max(1, sum(written.values for written in self.parts))))
        numbers = sample_rows(self.size, np.array(sorted(self.skipped), int), rows, seed)
        wanted = ((written, written.part.own(numbers)) for written in self.parts)
        return numbers, stacked([written.load()[own] for written, own in wanted if len(own)])


def stage_file(
    origin: Origin, reading: Reading, schema: Schema, stem: Path, skip_invalid: bool, keep_sparse: bool
) -> Staged:
    before = _stamp(origin)
    staged = _stage(
        _checked(Table(origin, reading, schema), schema, skip_invalid), stem, sparse if keep_sparse else dense
    )
    if _stamp(origin) != before:
        raise InputError(f"{origin} changed while it was read; wait until it is written, and train again")
    return replace(staged, skipped={row: f"{origin}: {why}" for row, why in staged.skipped.items()})


def in_sequence(parts: Sequence[Written]) -> list[Written]:
    """With each part's first row numbered after the parts before it."""
    starts = np.cumsum([0, *(written.part.count for written in parts)]).tolist()
    return [replace(each, part=replace(each.part, start=start)) for each, start in zip(parts, starts, strict=False)]


def join_files(files: Sequence[Staged]) -> Staged:
    files = [file for file in files if file.parts]
    if len({(bool(file.ids), bool(file.labels), bool(file.groups)) for file in files}) > 1:
        raise InputError("some of the files lack the id, label or group column that others have")
    starts = np.cumsum([0, *(file.size for file in files)]).tolist()
    return Staged(
        in_sequence([written for file in files for written in file.parts]),
        list(chain.from_iterable(file.ids for file in files)),
        list(chain.from_iterable(file.labels for file in files)),
        list(chain.from_iterable(file.groups for file in files)),
        {start + row: why for file, start in zip(files, starts, strict=False) for row, why in file.skipped.items()},
        "".join(file.digest for file in files),
        any(file.text_labels for file in files),
    )


def _checked(table: Table, schema: Schema, skip_invalid: bool) -> Iterator[Batch]:
    for batch in table.batches(schema):
        batch.faults |= {row: InputError("the row is empty") for row in batch.blank}
        if not skip_invalid:
            with table.naming_the_file():
                batch.require_valid()
        yield batch


def _stage(batches: Iterable[Batch], stem: Path, form: Callable[[Matrix], Matrix]) -> Staged:
    staged, digest = Staged(), hashlib.sha256()
    waiting: list[Matrix] = []

    def flush() -> None:
        staged.parts.append(write_part(stacked(waiting), stem.with_name(f"{stem.name}-{len(staged.parts)}")))
        waiting.clear()

    for batch in batches:
        rows = form(_without(batch.values, list(batch.faults)) if batch.faults else batch.values)
        for array in (rows.indptr, rows.indices, rows.data) if is_sparse(rows) else (rows,):
            digest.update(array.dtype.str.encode() + array.tobytes())
        staged.skipped |= {batch.start + row: batch.fault(row).worded(ON_THE_COMMAND_LINE) for row in batch.faults}
        staged.ids += batch.ids or []
        staged.labels += batch.labels or []
        staged.text_labels |= batch.text_labels
        staged.groups += batch.groups or []
        waiting.append(rows)
        if sum(block.size + block.shape[0] for block in waiting) >= PART_VALUES:
            flush()
    if waiting:
        flush()
    return replace(staged, digest=digest.hexdigest())


def _without(rows: Matrix, invalid: list[int]) -> Matrix:
    """The invalid rows as gaps, which every later step can handle."""
    gapped = dense(rows).astype(np.result_type(rows.dtype, np.float32))
    gapped[invalid] = np.nan
    return gapped


def _stamp(origin: Origin) -> tuple[int, int, int] | None:
    if not isinstance(origin, Path):
        return None
    status = origin.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
