"""CSV and TSV, as spreadsheets, pandas, numpy and R save them."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from eigenserve.schema import Schema
from eigenserve.tables.source import Reading, Upload, estimated_rows, open_text
from eigenserve.tables.text.dialect import find_separator, split
from eigenserve.tables.text.grid import Grid, Line, Outline, find_outline

_HEAD_LINES, _HEAD_CHARACTERS = 20, 2**19  # are read to find the separator and the header
_OUTLINED_LINES = 1000  # of those


class Delimited(Grid):
    separator: str

    def __init__(self, path: Path | Upload, reading: Reading, expected: Schema | None) -> None:
        with open_text(path) as file:
            head = list(islice(file, _HEAD_LINES)) + file.readlines(_HEAD_CHARACTERS)
        self._path, self.separator = path, find_separator(head)
        lines = islice(split(head, self.separator, whole=False), _OUTLINED_LINES)
        self.outline = find_outline(lines, reading, expected) or Outline([], 0, 0)
        self.names, self.untyped = self.outline.names, set(range(len(self.outline.names)))
        self.count = estimated_rows(path, head) if next(self._rows(), None) else 0

    def lines(self) -> Iterator[Line]:
        with open_text(self._path) as file:
            yield from split(file, self.separator)
