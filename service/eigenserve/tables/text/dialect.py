"""How a CSV file was saved: its separator, its decimal mark, and where its header and its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from eigenserve.errors import InputError, quoted
from eigenserve.inputs.columns import Columns, numbered
from eigenserve.inputs.values import folded
from eigenserve.tables.source import Reading
from eigenserve.tables.text.header import has_header, used_cells
from eigenserve.tables.text.numerals import GROUPED, is_number

Record = tuple[int, list[str]]
"""A line's number and its cells."""

_SEPARATORS = "\t;|, "
_LINES_TRIED, _CELLS_TRIED = 60, 200  # on each separator; only the later half of the lines counts, past any titles
_MOSTLY = 0.75


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]
    preamble: int  # lines up to this number hold no rows
    sample: list[list[str]]  # the first rows


def records(lines: Iterable[str], separator: str, *, whole: bool = True) -> Iterator[Record]:
    """Every row that is not blank. A quote that swallows the rows after it is an error.

    Unless the lines are the `whole` file, the last row may be cut short, and is then left out.
    """
    exhausted, last = False, 0

    def fed() -> Iterator[str]:
        nonlocal exhausted
        yield from (f"{line.strip()}\n" for line in lines) if separator == " " else lines
        exhausted = True

    reader = csv.reader(fed(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            several_lines = reader.line_num > last + 1
            if (exhausted and whole) or (several_lines and _holds_rows(cells, separator)):
                raise _stray_quote(last + 1)
            last = reader.line_num
            if any(map(str.strip, cells)) and not exhausted:
                yield last, cells
    except csv.Error:  # a cell has grown past the reader's limit
        if reader.line_num > last + 1:
            raise _stray_quote(last + 1) from None
        raise


def _holds_rows(cells: list[str], separator: str) -> bool:
    """The lines of a record that spans several are each as wide as it is, and hold numbers."""
    lines = [line.split(separator) for line in separator.join(cells).splitlines() if line.strip()]
    rows = sum(len(pieces) >= len(cells) and any(map(is_number, pieces)) for pieces in lines)
    return rows > max(1, _MOSTLY * len(lines))


def _stray_quote(line: int) -> InputError:
    return InputError(
        f"line {line}: a cell opens with a quote that is not closed on that line, so the rows after it would be lost; "
        'remove the quote, or write the cell as """5 inch"'
    )


def sniff(head: list[str], reading: Reading, expected: Columns, separator: str | None = None) -> Dialect:
    """The dialect, from a file's first lines."""
    separator = separator or max(_SEPARATORS, key=lambda mark: _fit(head, mark))
    rows = list(records(head, separator, whole=False))
    if not rows:
        return Dialect(separator, [], 0, [cells for _, cells in records(head, separator)])
    width = _usual(len(cells) for _, cells in rows)
    used = _width_in_use([cells for _, cells in rows])
    while len(rows) > 1 and _is_title(rows[0][1], rows[1][1], used):
        if not reading.header and _may_be_a_row(rows[0][1], rows[1][1]):
            if reading.header is None:
                raise InputError(
                    f"line {rows[0][0]} may be a title above a header, or a row with gaps; "
                    "say which with --header or --no-header"
                )
            break
        rows.pop(0)
    (line, first), body = rows[0], [cells for _, cells in rows[1:]]
    named = {folded(name) for name in (reading.id, reading.label) if name}
    if not (has_header(first, body, named, expected) if reading.header is None else reading.header):
        return Dialect(separator, numbered(used), line - 1, [first, *body])
    names = [first[0].lstrip("# "), *first[1:]] if first[0].startswith("# ") else first
    names = [name.strip() for name in names]
    if names[0] in ("", "#") and len(names) == width + 1:  # numpy's comment mark, split off by a space
        names.pop(0)
    elif len(names) == width - 1 and used == width:  # R leaves the row names' column out of the header
        names.insert(0, "")
    names = names[: max(used_cells(names), used)]
    for at, name in enumerate(names[1:], 1):
        if not name and any(names[:at]) and any(cells[at:] and cells[at].strip() for cells in body):
            raise InputError(f"line {line}: column {at + 1} holds values but has no name; name it or remove it")
    return Dialect(separator, names, line, body or [cells for at, cells in records(head, separator) if at > line])


def decimal_mark(dialect: Dialect, columns: Sequence[int], reading: Reading) -> str:
    """The decimal mark, from the numbers that can be read only one way."""
    if reading.decimal:
        return "," if reading.decimal == "comma" else "."
    cells = (row[at].strip() for row in dialect.sample for at in columns if at < len(row))
    doubtful = None
    for cell in cells:
        if (marks := re.findall(r"[.,]", cell)) and is_number(cell):
            if not GROUPED[marks[-1]].fullmatch(re.sub(r"[^\d.,]", "", cell)):
                return str(marks[-1])
            if len(marks) > 1:
                return "." if marks[-1] == "," else ","
            if marks[-1] == "," or dialect.separator == ";":
                doubtful = doubtful or cell
    if doubtful:
        raise InputError(
            f"{quoted(doubtful)} may hold a decimal mark or a thousands separator; "
            "say which mark the file's decimals use with --decimal point or --decimal comma"
        )
    return "."


def _usual(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]


def _width_in_use(rows: list[list[str]]) -> int:
    """Without the empty cells that spreadsheets pad rows with. A last column may be empty in most rows."""
    width = _usual(map(len, rows))
    return max(used_cells(cells) for cells in rows if len(cells) == width)


def _fit(head: list[str], separator: str) -> tuple[bool, int, bool, int]:
    """The right separator splits the lines evenly, into cells that are numbers. Each line is read by itself."""
    lines = [line.strip() if separator == " " else line for line in head[:_LINES_TRIED] if line.strip()]
    try:
        split = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    except csv.Error:
        return False, -1, False, 0
    rows = [cells for cells in split if any(map(str.strip, cells))][-_LINES_TRIED // 2 :]
    width = _usual(map(len, rows)) if rows else 0
    even = [cells[:_CELLS_TRIED] for cells in rows if len(cells) == width]
    numbers = sum(is_number(cell) for cells in even for cell in cells)
    if len(rows) == 1 and numbers < min(width, _CELLS_TRIED):  # a lone header, whose names may hold numbers
        numbers = 0
    # Decimal commas split into numbers too, but the cells that hold the true separator give them away.
    spoiled = sum(bool(re.search(r"\d[\t;|][-\d]", cell)) for cells in even for cell in cells)
    splits_words = not numbers and width > 1 and len(even) > _MOSTLY * len(rows)
    return (
        width > 1 and numbers > 0 and spoiled < max(len(even), 1),
        len(even) * min(numbers, len(even)),
        splits_words and separator != " ",
        0 if numbers else width,
    )


def _is_title(cells: list[str], following: list[str], width: int) -> bool:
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
