"""What every file format gives to `Table`."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal, Protocol

from eigenserve.arrays import Array

CHUNK_VALUES = 2**18
"""About this many cells are in memory at once, whatever the size of the file."""


def chunk_rows(width: int) -> int:
    return min(max(1, CHUNK_VALUES // max(width, 1)), 8192)


@dataclass(frozen=True)
class Reading:
    """What the user said about a file."""

    id: str | None = None
    label: str | None = None
    key: str | None = None  # an array in a .npz, or an obsm entry in a .h5ad
    decimal: Literal["point", "comma"] | None = None
    header: bool | None = None
    group: str | None = None


@dataclass(frozen=True)
class Upload:
    """A CSV or .npy file that is held in memory. It has as much of `Path` as their readers use."""

    suffix: str
    data: bytes

    def open(self, mode: str = "r", encoding: str | None = None, newline: str | None = None) -> IO[Any]:
        file = io.BytesIO(self.data)
        return file if mode == "rb" else io.TextIOWrapper(file, encoding=encoding, newline=newline)

    def __str__(self) -> str:
        return "the upload"


@dataclass
class Chunk:
    values: Array  # (rows, features); NaN where a cell could not be read
    texts: list[list[str]] = field(default_factory=list)  # one list for each text column asked for
    faults: dict[int, tuple[int | None, str]] = field(default_factory=dict)  # row: (feature, cause and remedy)
    lines: Sequence[int] | None = None  # each row's line in a text file


class Source(Protocol):
    @property
    def names(self) -> list[str]:
        """Every column's name. A file without names has 0, 1, 2, ..."""

    @property
    def aside(self) -> set[int]:
        """Columns that the format itself marks as no features."""

    @property
    def count(self) -> int:
        """About how many rows there are, for a progress bar."""

    def chunks(self, features: list[int], texts: list[int]) -> Iterator[Chunk]: ...


def estimated_rows(path: Path | Upload, head: list[str]) -> int:
    """A text file's rows, from the length of its first lines."""
    size = len(path.data) if isinstance(path, Upload) else path.stat().st_size
    return size * len(head) // max(1, sum(map(len, head)))


EMPTY = "the cell is empty; fill it in or leave the row out"


def not_a_number(shown: str) -> str:
    return f"{shown} is not a number; correct it, drop the column, or name the column with --id or --label"
