"""A sheet of an Excel workbook. It has titles, blank rows and totals just as a CSV file does."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.containers.records import objects
from eigenserve.schema import Schema
from eigenserve.schema.spelling import text_of
from eigenserve.tables.source import Reading, Upload
from eigenserve.tables.text.grid import Grid, Line, Outline, find_outline

_OUTLINED_CELLS, _OUTLINED_ROWS = 2**16, (20, 1000)  # are spelled out to find the header
_FILE_TEXT_BYTES, _UPLOAD_TEXT_BYTES = 2**31, 2**25  # of all cells together, with each shared string in full
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s>/]")
_SHARING_CELL = re.compile(rb"""\st\s*=\s*["']s["'](?:[^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})<)?""")
_CELL_BYTES = 20  # of XML, at the least, for a cell that uses a shared string

Range = tuple[slice, slice]


class Sheet(Grid):
    def __init__(self, path: Path | Upload, reading: Reading, expected: Schema | None) -> None:
        from python_calamine import CalamineWorkbook

        with path.open("rb") as file:
            _require_little_text(file, _UPLOAD_TEXT_BYTES if isinstance(path, Upload) else _FILE_TEXT_BYTES)
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as book:
                self.key = reading.key or (expected.key if expected and expected.key in book.sheet_names else None)
                sheet = _chosen(book, self.key)
                self._top, self._cells, merged = (sheet.start or (0, 0))[0], _cells(sheet), _merged(sheet)
        # A title is merged across the table, and must not pass for a full line. So until it is found, only downwards.
        self._fill([(rows, slice(columns.start, columns.start + 1)) for rows, columns in merged])
        head = self._cells[: np.clip(_OUTLINED_CELLS // max(self._cells.shape[1], 1), *_OUTLINED_ROWS)]
        lines = enumerate(([*map(text_of, cells)] for cells in head), self._top + 1)
        self.outline = find_outline(lines, reading, expected) or Outline([], 0, 0)
        self._fill([(rows, columns) for rows, columns in merged if self._top + rows.start >= self.outline.preamble])
        self.names, self.untyped = self.outline.names, set(range(len(self.outline.names)))
        self.count = len(self._cells) if next(self._rows(), None) else 0

    def lines(self) -> Iterator[Line]:
        return enumerate((cells.tolist() for cells in self._cells), self._top + 1)

    def _fill(self, ranges: list[Range]) -> None:
        """A merged cell shows one value in all its rows and columns, but stores it only in the first."""
        if sum(self._cells[each].size for each in ranges) > self._cells.size:
            raise InputError("its merged cells overlap", "save it again")
        for rows, columns in ranges:
            if (cells := self._cells[rows, columns]).size:
                cells[:] = cells[0, 0]


def _chosen(book: Any, key: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    names = shown if key is None else [name for name in book.sheet_names if name == key]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]  # the rest are notes
    if len(sheets) != 1:
        cause = f"the workbook has the sheets {', '.join(map(quoted, shown))}"
        raise InputError(cause, "save the one that you want by itself", "key")
    return sheets[0]


def _cells(sheet: Any) -> Array:
    """A formula's error is the text that the sheet shows for it."""
    from python_calamine import CellError

    rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    for cells in rows:
        if CellError in map(type, cells):
            cells[:] = [cell.value if isinstance(cell, CellError) else cell for cell in cells]
    return objects(rows, len(rows[0]) if rows else 0)


def _merged(sheet: Any) -> list[Range]:
    top, left = sheet.start or (0, 0)
    return [
        (slice(row - top, last_row - top + 1), slice(column - left, last_column - left + 1))
        for (row, column), (last_row, last_column) in sheet.merged_cell_ranges
        if row >= top and column >= left
    ]


def _require_little_text(file: IO[bytes], most: int) -> None:
    """A workbook stores a repeated text once, and calamine makes a copy for each cell that shows it."""
    with zipfile.ZipFile(file) as book:
        parts = book.infolist()
        tables = [_SHARED_STRING.split(_xml(book, part))[1:] for part in parts if "strings" in part.filename.lower()]
        lengths = [len(string) for table in tables for string in table]
        longest, total = max(lengths, default=0), 0
        if longest * sum(part.file_size for part in parts) <= most * _CELL_BYTES:
            return
        for part in parts:
            for cell in _SHARING_CELL.finditer(_xml(book, part)):
                known = len(tables) == 1 and cell[1] and int(cell[1]) < len(lengths)
                if (total := total + (lengths[int(cell[1])] if known else longest)) > most:
                    raise InputError(
                        f"its cells hold over {most >> 20:,} MB of text", "remove the columns of long text"
                    )


def _xml(book: zipfile.ZipFile, part: zipfile.ZipInfo) -> bytes:
    return book.read(part).replace(b"\0", b"")  # so that the tags of UTF-16 read as those of UTF-8
