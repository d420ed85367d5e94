"""What a column holds, judged from its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.values import TRUTH, folded, is_gap
from eigenserve.tables.text.numerals import parse_number

Kind = Literal["number", "date", "text", "empty"]

MOST_CATEGORIES = 100
"""Text with more values than this is no category: each would add a column, and few rows would share one."""

NEARLY_EMPTY = 0.9
"""A column with this share of gaps is left out."""

_ROWS_PER_CATEGORY, _FEW_CATEGORIES = 5, 10  # each value needs that many rows on average, or two if there are so few
_STRAY_SHARE = 0.05  # of words among numbers: up to it they are mistakes, and beyond it the column holds codes
_MARKERS, _VARIED_NUMBERS = 2, 10  # so few words, such as "?", among so many numbers are mistakes however common
_DATE_SHARE = 0.9
_ID_CHARACTERS, _ID_WORDS = 80, 4  # on average; longer text is a description
_SERIAL_ROWS, _SERIAL_RANGE = 30, 2  # a serial number needs that many rows, which cover at least half of its range
_COLLISIONS = 10  # where measurements would have repeated about this often, distinct numbers are no measurements

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\w{{3,9}},? )?(\d{{1,4}}([-/.])\d\d?\3\d{{1,4}}|\d{{4}}-(0\d|1[012])|{_MONTH}[ -]\d\d?,?[ -]\d{{2,4}}"
    rf"|\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH}[ -]\d{{4}}|\d\d?:\d\d(:[\d.]+)?)([t ,].*)?"
)
_ID_NAME = re.compile(r"(^|[\W_])(id|uuid|serial|barcode|key)$|^(id|serial)[\W_]", re.IGNORECASE)
_QUANTITY = re.compile(r"[-(]?\d+([.,]\d+\s?\D{0,8}|\s\D{1,8}|[-)]?)")
_PADDED = re.compile(r"0\d\d+")


def kind_of(cells: Counter[str]) -> Kind:
    """From how often each text occurs."""
    filled = Counter({text: count for text, count in cells.items() if not is_gap(text)})
    if not filled:
        return "empty"
    if len(set(map(len, filled))) == 1 and any(map(_PADDED.fullmatch, filled)):  # such as 007, or a postal code
        return "text"
    words = Counter({text: count for text, count in filled.items() if not _is_number(text)})
    if sum(count for text, count in words.items() if _DATE.fullmatch(folded(text))) >= _DATE_SHARE * filled.total():
        return "date"
    numbers = len(filled) - len(words)
    stray = words.total() <= max(1, _STRAY_SHARE * filled.total())
    marked = len(words) <= _MARKERS and numbers > _VARIED_NUMBERS
    return "number" if numbers and (stray or marked) else "text"


def are_quantities(cells: Counter[str]) -> bool:
    """Numbers in a notation that is not read, such as 39.1 mm, (24.5) or 24.5-."""
    return all(_QUANTITY.fullmatch(text) or is_gap(text) for text in cells)


def has_few_values(distinct: int, filled: int) -> bool:
    return distinct <= min(MOST_CATEGORIES, max(filled / _ROWS_PER_CATEGORY, min(_FEW_CATEGORIES, filled / 2)))


def could_be_id(cells: Sequence[str]) -> bool:
    short = np.mean([len(cell) for cell in cells]) <= _ID_CHARACTERS
    return bool(short and np.mean([len(cell.split()) for cell in cells]) <= _ID_WORDS and are_unique(cells))


def are_unique(cells: Sequence[str]) -> bool:
    distinct = set(cells)
    return len(distinct) == len(cells) and "" not in distinct


def is_named_as_id(name: str) -> bool:
    return _ID_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)) is not None


def is_serial(name: str, values: Array, numbers: Array, rows: int) -> bool:
    """Whole numbers that never repeat, where a measurement would. `values` are those of the sampled row `numbers`."""
    if rows < _SERIAL_ROWS or not np.array_equal(values, np.rint(values)) or len(np.unique(values)) < len(values):
        return False
    span, steps = float(np.ptp(values)) + 1, np.diff(values) / np.diff(numbers)
    fills_its_range = rows / _SERIAL_RANGE <= span <= rows * _SERIAL_RANGE
    would_repeat = len(values) ** 2 / (2 * span) > _COLLISIONS
    return is_named_as_id(name) or fills_its_range or would_repeat or bool(np.all(steps == steps[0]))


def series_of(names: Sequence[str]) -> Array:
    """Each column's series. Names that differ only in their digits, such as p0, p1, ..., share one."""
    return np.unique([re.sub(r"\d+([.,]\d+)?", "#", name) for name in names], return_inverse=True)[1]


def _is_number(text: str) -> bool:
    with suppress(ValueError):
        return float(text) is not None and "_" not in text
    for mark in ".,":
        with suppress(ValueError):
            return parse_number(text, mark) is not None
    return folded(text) in TRUTH
