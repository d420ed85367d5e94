"""CSV and TSV, as spreadsheets, pandas, numpy and R save them, and Excel's own sheets."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.faults import Faults
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.values import TRUTH, folded, is_gap, not_a_number, text_of
from eigenserve.tables.source import Chunk, Reading, Source, Upload, chunk_rows, estimated_rows, open_text
from eigenserve.tables.text.dialect import Record, decimal_mark, records, sniff
from eigenserve.tables.text.numerals import is_number, parse_number

_HEAD_LINES, _HEAD_CHARACTERS = 20, 2**19  # the dialect is judged from both together
_CELL_COST = 4  # a cell as a Python string takes several times the memory of a number
_TOTAL = re.compile(r"\s*((grand )?totals?|sum)\W*", re.IGNORECASE)
_TOTAL_ROUNDING = 1e-3
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")

log = logging.getLogger(__name__)


class Delimited(Source):
    def __init__(
        self, path: Path | Upload, reading: Reading, expected: Layout | None, separator: str | None = None
    ) -> None:
        self._path, self._reading = path, reading
        with open_text(path) as file:
            head = list(islice(file, _HEAD_LINES)) + file.readlines(_HEAD_CHARACTERS)
        self._dialect = sniff(head, reading, expected.columns if expected else None, separator)
        self.names, self.count = self._dialect.names, estimated_rows(path, head) if self._dialect.sample else 0
        self.untyped = set(range(len(self.names)))

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Chunk]:
        mark, size = decimal_mark(self._dialect, numbers, self._reading), chunk_rows(_CELL_COST * len(self.names))
        with open_text(self._path) as file:
            rows = (row for row in records(file, self._dialect.separator) if row[0] > self._dialect.preamble)
            sums = np.zeros(len(numbers))
            while block := list(islice(rows, size)):
                values, faults = self._numbers(block, numbers, mark)
                with np.errstate(all="ignore"):
                    sums += np.nansum(values, axis=0)
                    total = _TOTAL.fullmatch(block[-1][1][0]) and _is_half_of(values[-1], sums)
                if total:
                    log.warning("%s: line %d holds the columns' totals, so it is not a row", self._path, block[-1][0])
                    faults.pop(len(block) - 1, None)
                    block, values = block[:-1], values[:-1]
                if block:
                    cells = [_texts(block, at, mark) for at in texts]
                    yield Chunk(values, cells, faults, np.array([line for line, _ in block]))

    def _numbers(self, block: list[Record], numbers: list[int], mark: str) -> tuple[Array, Faults]:
        width, values, faults = len(self.names), np.full((len(block), len(numbers)), np.nan), Faults()
        for row, (_, cells) in enumerate(block):
            if len(cells) < width or any(map(str.strip, cells[width:])):
                cause = f"the row has {len(cells)} cells, but the table has {width} columns; check its separators"
                faults[row] = None, cause
                continue
            picked = list(map(cells.__getitem__, numbers))
            joined = "\0".join(picked)
            try:
                if "_" in joined or (mark == "," and "." in joined):
                    raise ValueError("float() would misread it")
                values[row] = list(map(float, joined.replace(",", ".").split("\0") if mark == "," else picked))
            except ValueError:
                if fault := _cell_by_cell(picked, mark, values[row]):
                    faults[row] = fault
        return values, faults


def _is_half_of(row: Array, sums: Array) -> bool:
    """A row of totals may leave some cells empty."""
    given = ~np.isnan(row)
    return bool(given.any()) and np.allclose(row[given], sums[given] / 2, rtol=_TOTAL_ROUNDING)


def _texts(block: list[Record], at: int, mark: str) -> list[str]:
    cells = [cells[at].strip() if at < len(cells) else "" for _, cells in block]
    return (
        [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells] if mark == "," else cells
    )


def _cell_by_cell(cells: list[str], mark: str, values: Array) -> tuple[int, str] | None:
    """Fill `values`, up to the first cell that is neither a number nor a gap."""
    for feature, cell in enumerate(map(str.strip, cells)):
        try:
            if not is_gap(cell):
                values[feature] = TRUTH[folded(cell)] if folded(cell) in TRUTH else parse_number(cell, mark)
        except ValueError:
            if is_number(cell):
                return (
                    feature,
                    f"{quoted(cell)} is no number with the decimal mark {mark!r}; correct it or set --decimal",
                )
            return feature, not_a_number(cell)
    return None


def excel_sheet(path: Path | Upload, reading: Reading, expected: Layout | None) -> Source:
    """A sheet has titles, blank rows and totals just as a CSV file does, so it is read as one."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        remembered = expected.key if expected and expected.key in book.sheet_names else None
        key = reading.key or remembered
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names if key in (None, name)
        ]
        sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]  # the rest are notes
        if len(sheets) != 1:
            raise InputError(f"choose the sheet with --key; it has {', '.join(map(quoted, book.sheet_names))}")
        top, rows = (sheets[0].start or (0, 0))[0], sheets[0].to_python()
    text = io.StringIO("\n" * top)  # so that a line's number is the sheet's own
    text.seek(top)
    reading = replace(reading, decimal=reading.decimal or "point")  # it matters for numbers that were typed as text
    mark = "," if reading.decimal == "comma" else "."
    spelled = (
        [text_of(cell).replace(".", mark) if isinstance(cell, float) else text_of(cell) for cell in row] for row in rows
    )
    csv.writer(text).writerows(spelled)
    source = Delimited(Upload(".csv", text.getvalue().encode()), reading, expected, ",")
    source.key = key
    return source
