"""How a CSV file splits into cells: its separator, and its quotes."""

import csv
import re
from collections.abc import Iterable, Iterator

from eigenserve.errors import InputError
from eigenserve.schema.notation import is_number
from eigenserve.tables.text.grid import Line, usual

LONGEST_CELL = 2**24
"""Characters. A quote that is never closed makes a cell of all that follows, which must not fill the memory."""

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))  # Python has one limit for the whole process

SEPARATORS = "\t;|, "
_LINES_TRIED, _CELLS_TRIED = 60, 200  # on each separator; only the later half of the lines counts, past any titles
_MOSTLY = 0.75


def split(lines: Iterable[str], separator: str, *, whole: bool = True) -> Iterator[Line]:
    """Every row. A quote that swallows the rows after it is an error.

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
            line = reader.line_num
            if (exhausted and whole) or (line > last + 1 and _holds_rows(cells, separator)):
                raise _unclosed_quote(last + 1)
            last = line
            if not exhausted:
                yield line, cells
    except csv.Error:  # a cell has grown past the reader's limit
        if reader.line_num > last + 1:
            raise _unclosed_quote(last + 1) from None
        raise InputError(f"line {last + 1}: a cell has over {LONGEST_CELL:,} characters", "shorten it") from None


def find_separator(head: list[str]) -> str:
    """From a file's first lines."""
    return max(SEPARATORS, key=lambda mark: _fit(head, mark))


def _holds_rows(cells: list[str], separator: str) -> bool:
    """The lines of a record that spans several are each as wide as it is, and hold numbers."""
    lines = [line.split(separator) for line in separator.join(cells).splitlines() if line.strip()]
    rows = sum(len(pieces) >= len(cells) and any(map(is_number, pieces)) for pieces in lines)
    return rows > max(1, _MOSTLY * len(lines))


def _unclosed_quote(line: int) -> InputError:
    return InputError(
        f"line {line}: a cell opens with a quote that is not closed on that line, so the rows after it would be lost",
        'remove the quote, or write the cell as """5 inch"',
    )


def _fit(head: list[str], separator: str) -> tuple[bool, int, bool, int]:
    """The right separator splits the lines evenly, into cells that are numbers. Each line is read by itself."""
    lines = [line.strip() if separator == " " else line for line in head[:_LINES_TRIED] if line.strip()]
    try:
        parsed = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    except csv.Error:
        return False, -1, False, 0
    rows = [cells for cells in parsed if any(map(str.strip, cells))][-_LINES_TRIED // 2 :]
    width = usual(map(len, rows)) if rows else 0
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
