"""Whether a CSV file's first line names its columns. Where both readings are plausible, the user is asked."""

import re

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.schema.names import Columns, numbered, saved_indexes
from eigenserve.schema.notation import is_number, readings
from eigenserve.schema.spelling import folded, is_gap

_BEYOND_CHANCE = 5
"""A row of this many measurements is hardly ever 0, 1, 2, ... or evenly spaced by chance."""

_ROWS_COMPARED, _COLUMNS_COMPARED = 200, 100
_YEARS = 1900, 2100
_LARGEST = 1e300  # so that differences stay finite
_WHOLE = re.compile(r"[-+]?\d+")
_BY_PYTHON = re.compile(r"\d[.,]0$|[.,]\d{7}")  # such a writer would have spelled a row's 1 as 1.0


def used_cells(cells: list[str]) -> int:
    """The cells up to the last that is filled."""
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def has_header(first: list[str], body: list[list[str]], named: set[str], expected: Columns) -> bool:
    """`named` are the columns that the user spoke of, and `expected` are a model's."""
    cells = [cell.strip() for cell in first[: used_cells(first)]]
    names, body = set(map(folded, cells)), body[:_ROWS_COMPARED]
    if any(not is_number(name) for name in names & named):
        return True
    if expected and names >= set(map(folded, expected)) and not set(expected) <= set(numbered(len(first))):
        return True
    numeric = [at for at, cell in enumerate(cells) if is_number(cell)]
    if not numeric or (cells[0] and saved_indexes(cells[:1])):
        return True
    above_numbers = sum(
        not (is_gap(cell) or is_number(cell)) and is_number(under)
        for cell, under in zip(cells, body[0] if body else cells, strict=False)
    )
    if 2 * above_numbers >= len(cells):  # and so not one stray cell
        return True
    if not cells[0] and all(row[0].strip() for row in body):  # above a saved index
        return True
    columns = numeric[:_COLUMNS_COMPARED]
    below = [[row[at].strip() if at < len(row) else "" for at in columns] for row in body]
    top, rows = _values([[cells[at] for at in columns]], len(columns))[0], _values(below, len(columns))
    if sorted(cells[at] for at in numeric) == sorted(numbered(len(numeric))):
        verdict = _numbers_the_columns(top, rows, [cell for row in below for cell in row if is_number(cell)])
    else:
        verdict = _measures_the_columns(top, rows, beside_words=len(numeric) < len(cells))
    if verdict is None:
        raise undecided("the first line may be a header of numbers or a row")
    return verdict


def undecided(cause: str) -> InputError:
    return InputError(cause, "put a line of words that name the columns above the rows", "header")


def _numbers_the_columns(top: Array, rows: Array, below: list[str]) -> bool | None:
    """For a line of 0, 1, 2, ... in any order, which is how pandas names columns that have no names."""
    whole = [bool(_WHOLE.fullmatch(cell)) for cell in below]
    unlike_a_row = not any(whole) and any(map(_BY_PYTHON.search, below))
    if not (np.diff(top) > 0).all():
        among_its_like = bool(whole) and all(whole)
        return (
            None
            if unlike_a_row or _stands_out(top, rows) or (len(top) >= _BEYOND_CHANCE and not among_its_like)
            else False
        )
    if len(top) >= _BEYOND_CHANCE:
        return None if (np.sort(rows) == top).all(axis=1).any() else True  # rankings look just like it
    return True if unlike_a_row or (len(top) > 2 and not any(whole)) else None


def _measures_the_columns(top: Array, rows: Array, *, beside_words: bool) -> bool | None:
    """For other numbers, such as wavelengths or years. Those are in order, and unlike the values under them."""
    steps = np.diff(top)
    ordered = len(top) > 1 and bool((steps > 0).all() or (steps < 0).all())
    if _are_years(top) and len(rows) and not _are_years(rows).any():
        return True if ordered and (beside_words or len(top) > 2) else None
    if ordered and (steps == 1).all() and len(rows) >= _BEYOND_CHANCE and not (np.diff(rows) == 1).any():
        return True if len(top) >= _BEYOND_CHANCE else None
    rows_ordered = len(rows) > 0 and bool((np.diff(rows) * np.sign(steps) > 0).all(axis=1).any())
    even = len(top) >= _BEYOND_CHANCE and ordered and np.allclose(steps, steps[0], rtol=0.01)
    if _stands_out(top, rows):
        return True if ordered and len(top) >= _BEYOND_CHANCE else None
    if even and len(rows) and not np.isclose(np.diff(rows, 2), 0).all(axis=1).any():
        return None if rows_ordered else True
    return None if ordered and len(top) >= 2 * _BEYOND_CHANCE and len(rows) > 1 and not rows_ordered else False


def _are_years(lines: Array) -> Array:
    """Each line's numbers are whole, within _YEARS, and at most a decade from the one before."""
    years = (lines == np.rint(lines)) & (_YEARS[0] <= lines) & (lines <= _YEARS[1])
    return np.asarray(years.all(axis=-1) & (np.abs(np.diff(lines)) <= 10).all(axis=-1))


def _stands_out(top: Array, rows: Array) -> bool:
    """In most columns, the line is farther from the rows below than those are from each other, several times over."""
    if len(rows) < _BEYOND_CHANCE:
        return False
    with np.errstate(all="ignore"):
        low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
        margin = 2 * (high - low)
        return bool(np.mean((top < low - margin) | (top > high + margin)) > 0.5)


def _values(rows: list[list[str]], width: int) -> Array:
    values = np.full((len(rows), width), np.nan)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            values[row, column] = next(iter(readings(cell).values()), np.nan)
    return np.asarray(np.clip(values, -_LARGEST, _LARGEST))
