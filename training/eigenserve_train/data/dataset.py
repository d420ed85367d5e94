"""The rows given to `train`: what the user names, and the encoded parts on storage that every worker can reach."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Labels
from eigenserve.errors import InputError
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.warping import Warp
from eigenserve.matrices import Matrix, Sparse
from eigenserve.schema import Schema
from eigenserve.schema.names import Columns
from eigenserve.schema.spelling import text_of
from eigenserve.tables import Reading
from eigenserve_train.choices import Scale
from eigenserve_train.execution.mapping import mapped

OF_UNIT_LENGTH = "unit", "correlation", "hellinger"


@dataclass(frozen=True)
class Files:
    paths: list[Path]
    reading: Reading
    skip_invalid: bool = False
    schema: Path | None = None
    edges: list[Path] | None = None


@dataclass(frozen=True)
class InMemory:
    """An array, a sparse matrix, a data frame or an AnnData."""

    rows: Any
    labels: Sequence[Any] | Mapping[Any, Any] | None = None  # those of a graph's nodes may go by id
    columns: list[str] | None = None  # of an array
    groups: Sequence[Any] | None = None
    reading: Reading = field(default_factory=Reading)
    schema: Path | None = None
    edges: Any = None  # a table of them, or a square matrix


Data = Files | InMemory


def texts_for(given: Collection[Any] | None, name: str, size: int) -> list[str] | None:
    """The labels or the groups of `InMemory`, as a file would spell them."""
    if given is not None and len(given) != size:
        raise InputError(f"there are {len(given)} {name} for {size} rows")
    return None if given is None else list(map(text_of, given))


@dataclass(frozen=True)
class Partition:
    """Rows `start` to `start + count` of the data set, in a .npy file."""

    path: Path
    count: int
    width: int
    start: int = 0

    def load(self) -> Array:
        return mapped(self.path)

    def own(self, rows: Array) -> Array:
        """The positions in this part of those of the data set's `rows`, which must be sorted, that lie in it."""
        low, high = np.searchsorted(rows, [self.start, self.start + self.count])
        return np.asarray(rows[low:high] - self.start)

    def take(self, rows: Array) -> Array:
        own = self.own(rows)
        return self.load()[own] if len(own) else np.empty((0, self.width), np.float32)


def sample_rows(size: int, left_out: Array, count: int, seed: int) -> Array:
    """Up to `count` sorted row numbers below `size`, none of them among the sorted `left_out`."""
    usable = size - len(left_out)
    drawn = np.sort(np.random.default_rng(seed).choice(usable, min(count, usable), replace=False))
    return drawn + np.searchsorted(left_out - np.arange(len(left_out)), drawn, side="right")


@dataclass(frozen=True)
class Dataset:
    parts: list[Partition]  # encoded
    schema: Schema
    encoding: Encoding
    scale: Scale  # auto stays only where it means: each column as the schema says
    warp: Warp | None
    pca: int | None
    roles: list[dict[str, Any]]  # what became of each column
    ids: list[str] | None
    labels: Labels | None
    groups: list[str] | None
    low: Array  # (width,) each column's least value
    high: Array
    blank: Array  # the rows with no direction, such as zeros under --scale unit. They stay outside the graph,
    skipped: Array  # as do those that --skip-invalid passed over
    unprojected: Sparse | None  # some rows as they came, where the parts hold only their principal axes
    with_gaps: Matrix | None  # a sample of the rows before they were encoded, if any row has a gap
    digest: str
    file_names: list[str]  # without their folders
    left_out: dict[str, str]  # name: why

    @property
    def size(self) -> int:
        return self.parts[-1].start + self.parts[-1].count

    @property
    def width(self) -> int:
        """Of an encoded row."""
        return self.parts[0].width

    @property
    def names(self) -> Columns:
        """Of the encoded columns."""
        return self.encoding.names(self.schema) if self.schema.columns else None

    def take(self, rows: Array) -> Array:
        """The given rows, which must be sorted, encoded."""
        return np.concatenate([part.take(rows) for part in self.parts])

    def sample(self, count: int, seed: int) -> Array:
        """Sorted numbers of rows that are in the graph."""
        return sample_rows(self.size, np.union1d(self.blank, self.skipped), count, seed)
