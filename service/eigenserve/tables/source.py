"""What every file format gives to `Table`."""

import bz2
import gc
import gzip
import io
import lzma
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from eigenserve.matrices import Matrix, dense, select_columns
from eigenserve.schema.cells import Cells

Input = Literal["rows", "edges", "distances", "affinities"]

CHUNK_VALUES, CHUNK_ROWS = 2**18, 8192
"""At most about this many cells and rows are in memory at once, whatever the size of the file."""

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_USUAL_COMPRESSION = 3  # of a table of numbers; it only sets the pace of a progress bar
_YOUNG_OBJECTS = 100_000  # between collections: many chunks of rows


def chunk_rows(values_per_row: float) -> int:
    return min(max(1, int(CHUNK_VALUES / max(values_per_row, 1))), CHUNK_ROWS)


@dataclass(frozen=True)
class Reading:
    """What the user said about a file."""

    id: str | None = None
    label: str | None = None
    key: str | None = None  # an array in a .npz, an obsm entry in a .h5ad, or a sheet in a .xlsx
    decimal: Literal["point", "comma"] | None = None
    header: bool | None = None
    group: str | None = None
    layer: str | None = None
    ignore: Sequence[str] = ()  # these three overrule the roles that `train` would give
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    gaps: Sequence[str] = ()  # what else marks a gap, in any column
    features: Sequence[str] = ()  # those that a schema file names
    input: Input | None = None
    labels: Path | None = None  # a file that has the labels of a graph's nodes

    @property
    def decimal_mark(self) -> str | None:
        return self.decimal and {"point": ".", "comma": ","}[self.decimal]


@dataclass(frozen=True)
class Upload:
    """A file that is held in memory. It has as much of `Path` as the readers of text, .xlsx and .npy use."""

    suffix: str
    data: bytes

    def open(self, mode: str) -> IO[bytes]:
        return io.BytesIO(self.data)

    def __str__(self) -> str:
        return "the upload"


class Source(ABC):
    """A reader. It splits a file into cells, and neither drops nor rewrites one."""

    names: list[str]  # of every column; a file without names has 0, 1, 2, ...
    count: int  # about how many rows there are, and 0 only if there are none
    aside: Set[int] = frozenset()  # columns that the format itself marks as no features
    untyped: Set[int] = frozenset()  # columns that may hold text; all others hold numbers
    default_id: int | None = None
    is_array: bool = False  # one matrix in one unit, even if its columns have names
    holds_genes: bool = False
    aliases: dict[str, str] | None = None  # each gene's other name
    key: str | None = None  # where in the file the rows were found, for a model to remember
    layer: str | None = None
    separator: str | None = None  # between the cells of a CSV file

    @abstractmethod
    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        """The rows in order: the columns that should hold `numbers` as one matrix, and each of `texts` by itself."""


def matrix_chunks(
    blocks: Iterable[Matrix], numbers: list[int], texts: list[int], beside: dict[int, Any]
) -> Iterator[Cells]:
    """For a matrix that comes in `blocks` of rows. The columns `beside` it are held whole."""
    start, wanted = 0, np.array(numbers, int)
    for block in blocks:
        rows = slice(start, start := start + block.shape[0])
        columns = [beside[at][rows] if at in beside else dense(block[:, [at]])[:, 0] for at in texts]
        yield Cells(select_columns(block, wanted), columns)


def open_text(path: Path | Upload) -> IO[str]:
    file = COMPRESSIONS[path.suffix.lower()](path) if path.suffix.lower() in COMPRESSIONS else path.open("rb")
    return io.TextIOWrapper(file, encoding="utf-8-sig", newline="")


def estimated_rows(path: Path | Upload, head: list[str]) -> int:
    """A text file's rows, from the length of its first lines."""
    size = len(path.data) if isinstance(path, Upload) else path.stat().st_size
    size *= _USUAL_COMPRESSION if path.suffix.lower() in COMPRESSIONS else 1
    return max(len(head), size * len(head) // max(1, sum(map(len, head))))


def collect_garbage_rarely() -> None:
    """For a command that reads large files. Their rows hold no cycle, and looking for one takes most of a read."""
    gc.set_threshold(_YOUNG_OBJECTS)
