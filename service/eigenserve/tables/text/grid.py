"""A table among lines of cells, in a CSV file or on a sheet: under any titles, beside any notes, above its totals."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice
from typing import Any

import numpy as np

from eigenserve.errors import InputError
from eigenserve.inputs.containers.records import objects
from eigenserve.matrices import select_columns
from eigenserve.schema import Schema
from eigenserve.schema.cells import Cells, Faults
from eigenserve.schema.names import numbered
from eigenserve.schema.notation import is_number
from eigenserve.schema.spelling import folded
from eigenserve.tables.source import Reading, Source, chunk_rows
from eigenserve.tables.text.header import has_header, undecided, used_cells

Line = tuple[int, list[Any]]
"""A line's number and its cells."""

_TOTAL = re.compile(r"\s*((grand )?totals?|sum)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Outline:
    names: list[str]
    preamble: int  # lines up to this number hold no rows
    span: int  # the cells of a usual line. Those past the named ones are padding, or notes


class Grid(Source):
    outline: Outline

    @abstractmethod
    def lines(self) -> Iterator[Line]: ...

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        width, rows = len(self.names), self._rows()
        block = list(islice(rows, size := chunk_rows(width)))
        while block:
            following = list(islice(rows, 1))
            lines, cells, blank = zip(*block, strict=True)
            fitted, faults = self._fitted(cells)
            matrix = objects(fitted, width)
            footer = not following and _TOTAL.fullmatch(str(matrix[-1, 0])) is not None
            columns = [matrix[:, at].tolist() for at in texts]
            yield Cells(
                select_columns(matrix, numbers),
                columns,
                faults,
                np.array(lines),
                np.flatnonzero(blank).tolist(),
                footer,
            )
            block = following + list(islice(rows, size - 1))

    def _rows(self) -> Iterator[tuple[int, list[Any], bool]]:
        """With whether each is blank. Those after the last row are none, nor is a line without separators."""
        width, blank = len(self.names), list[int]()
        for line, cells in dropwhile(lambda row: row[0] <= self.outline.preamble, self.lines()):
            if (cells and cells[0]) or not _is_blank(cells if len(cells) > self.outline.span else cells[:width]):
                if blank:
                    yield from ((each, [""] * width, True) for each in blank)
                    blank = []
                yield line, cells, False
            elif len(cells) > 1 or width == 1:
                blank.append(line)

    def _fitted(self, rows: Sequence[list[Any]]) -> tuple[Sequence[list[Any]], Faults]:
        width, faults = len(self.names), Faults()
        if set(map(len, rows)) == {width}:
            return rows, faults
        for row, cells in enumerate(rows):
            if len(cells) < width or (len(cells) > self.outline.span and not _is_blank(cells[width:])):
                cause = f"the row has {len(cells)} cells, but the table has {width} columns"
                faults[row] = InputError(cause, "check its separators")
        return [cells[:width] + [""] * (width - len(cells)) for cells in rows], faults


def find_outline(head: Iterable[Line], reading: Reading, expected: Schema | None) -> Outline | None:
    """From the first lines, as text. None if they are all blank."""
    rows = [row for row in head if not _is_blank(row[1])]
    if not rows:
        return None
    span = usual(len(cells) for _, cells in rows)
    shares = np.mean([[bool(cell.strip()) for cell in cells] for _, cells in rows if len(cells) == span], axis=0)
    while len(rows) > 1 and _is_title(rows[0][1], rows[1][1], int(np.count_nonzero(shares >= 0.5))):
        if not reading.header and _may_be_a_row(rows[0][1], rows[1][1]):
            if reading.header is None:
                raise undecided(f"line {rows[0][0]} may be a title above a header, or a row with gaps")
            break
        rows.pop(0)
    (line, first), body = rows[0], [cells for _, cells in rows[1:]]
    used = max((used_cells(cells) for cells in [first, *body] if len(cells) == span), default=0)
    named = {folded(name) for name in (reading.id, reading.label) if name}
    if not (
        has_header(first, body, named, expected.columns if expected else None)
        if reading.header is None
        else reading.header
    ):
        return Outline(numbered(used), line - 1, span)
    names = [first[0].lstrip("# "), *first[1:]] if first[0].startswith("# ") else first
    names = [name.strip() for name in names]
    if names[0] in ("", "#") and len(names) == span + 1:  # numpy's comment mark, split off by a space
        names.pop(0)
    elif len(names) == span - 1 and used == span:  # R leaves the row names' column out of the header
        names.insert(0, "")
    start = next((at for at, name in enumerate(names) if name), len(names))
    for at in range(start, min(len(names), span)):
        if not names[at] and 2 * sum(bool(cells[at:] and cells[at].strip()) for cells in body) > len(body):
            raise InputError(f"line {line}: column {at + 1} holds values but has no name", "name it or remove it")
    return Outline(names[: used_cells(names)], line, len(names))


def usual(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]


def _is_blank(cells: list[Any]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def _is_title(cells: list[str], following: list[str], width: int) -> bool:
    """`width` counts the columns that most rows fill."""
    filled = [cell for cell in cells if cell.strip()]
    if all(map(is_number, filled)) or (not cells[0].strip() and len(filled) == width - 1):
        return False
    if len(filled) < width - 1 or len(filled) == 1 < width:
        return 2 * sum(map(is_number, filled)) <= len(filled)
    # As wide as a narrow table. A full row of words above another is a header above its units, and stays.
    return not any(map(is_number, following)) and (len(filled) < width or any(map(is_number, filled)))


def _may_be_a_row(cells: list[str], following: list[str]) -> bool:
    """It has as many cells as the next line, and a number above a number."""
    pairs = zip(cells, following, strict=False)
    return len(cells) == len(following) and any(is_number(cell) and is_number(under) for cell, under in pairs)
