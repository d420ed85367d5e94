"""How a CSV file was saved: its separator, its decimal mark, and where its header and its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from eigenserve.errors import InputError, quoted
from eigenserve.inputs.columns import Columns, folded, is_saved_index, numbered
from eigenserve.tables.source import Reading

Record = tuple[int, list[str]]
"""A line's number and its cells."""

_SEPARATORS = "\t;|, "
_NUMBER = re.compile(r"[-+−]?(\d[\d.,' \xa0\u202f]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_WHOLE = re.compile(r"[-+]?\d+")
_GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]
    preamble: int  # lines up to this number hold no rows
    sample: list[list[str]]  # the first rows


def records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """Every row that is not blank."""
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def sniff(head: list[str], reading: Reading, expected: Columns) -> Dialect:
    """The dialect, from a file's first lines."""
    separator = max(_SEPARATORS, key=lambda mark: _fit(head, mark))
    rows = list(records(head, separator))
    if not rows:
        raise InputError("the file is empty")
    width = _usual(len(cells) for _, cells in rows)
    used = _usual(_used(cells) for _, cells in rows)
    while len(rows) > 1 and _is_title(rows[0][1], rows[1][1], used):
        rows.pop(0)
    (line, first), body = rows[0], [cells for _, cells in rows[1:]]
    named = {folded(name) for name in (reading.id, reading.label) if name}
    if not (_is_header(first, body, named, expected) if reading.header is None else reading.header):
        return Dialect(separator, numbered(used), line - 1, [first, *body])
    names = [first[0].lstrip("# "), *first[1:]] if first[0].startswith("# ") else first
    names = [name.strip() for name in names]
    if names[0] in ("", "#") and len(names) == width + 1:  # numpy's comment mark, split off by a space
        names.pop(0)
    elif len(names) == width - 1 and used == width:  # R leaves the row names' column out of the header
        names.insert(0, "")
    names = names[: max(_used(names), used)]
    for at, name in enumerate(names[1:], 1):
        if not name and any(names[:at]) and any(cells[at:] and cells[at].strip() for cells in body):
            raise InputError(f"line {line}: column {at + 1} holds values but has no name; name it or remove it")
    return Dialect(separator, names, line, body)


def decimal_mark(dialect: Dialect, features: Sequence[int], reading: Reading) -> str:
    """The decimal mark, from the numbers that can be read only one way."""
    if reading.decimal:
        return "," if reading.decimal == "comma" else "."
    cells = [row[at].strip() for row in dialect.sample for at in features if at < len(row)]
    doubtful = None
    for cell in cells:
        if is_number(cell) and (marks := re.findall(r"[.,]", cell)):
            if not _GROUPED[marks[-1]].fullmatch(cell):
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


def parse_number(cell: str, mark: str) -> float:
    """A number with the given decimal mark, with or without groups of thousands. Raises ValueError."""
    whole, point, fraction = cell.strip().replace("−", "-").partition(mark)
    grouping = "." if mark == "," else ","
    if _GROUPED[grouping].fullmatch(re.sub(r"[' \xa0\u202f]", grouping, whole)):
        whole = re.sub(r"[^-\d]", "", whole)
    if grouping in whole + fraction or "_" in cell:
        raise ValueError(cell)
    return float(f"{whole}.{fraction}" if point else whole)


def _usual(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]


def _used(cells: list[str]) -> int:
    """The cells up to the last that is filled."""
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def _fit(head: list[str], separator: str) -> tuple[bool, int, int]:
    """The right separator splits the lines evenly, into cells that are numbers."""
    try:
        rows = [cells for _, cells in records(head[:60], separator)][-30:]
    except csv.Error:
        return False, -1, 0
    width = _usual(map(len, rows)) if rows else 0
    even = [cells for cells in rows if len(cells) == width]
    numbers = sum(is_number(cell) for cells in even for cell in cells[:200])
    # Decimal commas split into numbers too, but the cells that hold the true separator give them away.
    spoiled = sum(bool(re.search(r"\d[\t;|][-\d]", cell)) for cells in even for cell in cells[:200])
    return (
        width > 1 and numbers > 0 and spoiled < max(len(even), 1),
        len(even) * min(numbers, len(even)),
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


def _is_header(first: list[str], body: list[list[str]], named: set[str], expected: Columns) -> bool:
    cells = [cell.strip() for cell in first[: _used(first)]]
    names = set(map(folded, cells))
    if any(not is_number(name) for name in names & named) or (expected and names >= set(map(folded, expected))):
        return True
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers:
        return True
    if sorted(numbers) == sorted(numbered(len(numbers))):  # pandas' names for unnamed columns
        whole = all(_WHOLE.fullmatch(cell.strip()) for row in body for cell in row if is_number(cell))
        if whole and len(numbers) == len(cells) < 5:
            raise InputError("the first line may be column numbers or a row; say which with --header or --no-header")
        return True
    if not cells[0] or is_saved_index(cells[0]):
        return True
    # Some names are numbers. It is a header if its words stand above numbers, and are not one stray cell.
    below = body[0] if body else cells
    above_numbers = sum(
        bool(cell) and not is_number(cell) and is_number(under) for cell, under in zip(cells, below, strict=False)
    )
    return 2 * above_numbers >= len(cells)
