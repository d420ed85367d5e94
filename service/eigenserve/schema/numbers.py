"""A column of numbers."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import orjson

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.schema.cells import Faults
from eigenserve.schema.notation import CURRENCIES, Notation, readings
from eigenserve.schema.spelling import GAP_WORDS, SPREADSHEET_ERRORS, failed_formula, folded, text_of

PLAIN_FORMAT = "1234.5"
GROUPED_FORMATS = {".": "1,234.5", ",": "1.234,5"}  # by their decimal marks
FORMAT_PATTERN = rf"^[{CURRENCIES}]?(1,?234\.5|1\.?234,5)[%{CURRENCIES}]?$"
"""A format is the number 1234.5 as the column would show it."""

TRUTH = {"true": 1.0, "false": 0.0}

_REAL_TYPES = {float, int, bool, type(None)}


@dataclass(frozen=True)
class Number:
    format: str = PLAIN_FORMAT
    gaps: tuple[str, ...] = ()  # what marks a gap here, beside GAP_WORDS: words, or numbers such as -999
    scale: str | float | None = None  # what training divided it by

    @cached_property
    def notation(self) -> Notation:
        """It decides what 1,234 is. A number that can be read only one way is read in any notation."""
        marks = [mark for mark in self.format if mark in ".,"]
        return Notation("".join(marks[-1:]), "".join(marks[:-1]))

    @cached_property
    def markers(self) -> list[float]:
        """Those of `gaps` that are numbers."""
        return [next(iter(values.values())) for text in self.gaps if (values := readings(text))]

    def is_gap(self, text: str) -> bool:
        if folded(text) in self._gap_words:
            return True
        return bool(self.markers) and any(value in self.markers for value in readings(text).values())

    def parse(self, cells: Array) -> tuple[Array, Faults]:
        """(rows, columns) of cells as numbers, with NaN for a gap and for a fault.

        No cell's value depends on the others. They are only tried together first, which is faster.
        """
        if cells.dtype != object:
            return self.unmarked(cells), {}
        faults = Faults()
        if (together := self.read_plainly(cells.ravel().tolist())) is not None:
            return self.unmarked(together.reshape(cells.shape)), faults
        values = np.full(cells.shape, np.nan)
        for at, column in enumerate(cells.T.tolist()):
            if (together := self.read_plainly(column)) is not None:
                values[:, at] = together
                continue
            for row, cell in enumerate(column):
                try:
                    values[row, at] = self._value(cell)
                except InputError as fault:
                    fault.column = at
                    faults.setdefault(row, fault.with_traceback(None))
        return self.unmarked(values), faults

    def unmarked(self, values: Array) -> Array:
        """With NaN in place of the `markers`."""
        if not self.markers:
            return values
        with np.errstate(over="ignore"):
            marked = np.isin(values, np.array(self.markers, values.dtype if values.dtype.kind == "f" else float))
        return np.where(marked, np.nan, values) if marked.any() else values

    def read_plainly(self, cells: list[Any]) -> Array | None:
        """None unless, gaps aside, the cells are all real numbers or all text in the notation."""
        with suppress(TypeError, OverflowError):  # a cell is no text, or is too large
            if cells and not isinstance(cells[0], str) and set(map(type, cells)) <= _REAL_TYPES:
                return np.array(cells, np.float64)
            with suppress(TypeError):
                if (found := self._read_quickly(cells)) is not None:
                    return found
            texts: list[Any] = list(map(self._gap_spellings.get, cells, cells))
            if (found := self._read_quickly(texts)) is not None:
                return found
            if (values := self.notation.read(texts)) is not None:
                return np.array(values)
        return None

    def _read_quickly(self, texts: list[str]) -> Array | None:
        """Most files write numbers as JSON does, and orjson reads those several times as fast as float()."""
        joined = ",".join(texts)
        if any(mark in joined for mark in '"[{tf') or (self.notation.decimal != "." and "." in joined):
            return None
        try:
            values = orjson.loads(f"[{joined.replace('nan', 'null')}]")
        except orjson.JSONDecodeError:
            return None
        return np.array(values, np.float64) if len(values) == len(texts) else None

    def _value(self, cell: Any) -> float:
        if isinstance(cell, (float, Real, Decimal, np.bool_)):
            try:
                return float(cell)
            except OverflowError:
                raise InputError("the number is too large") from None
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        text = cell.strip() if isinstance(cell, str) else text_of(cell)
        if (word := folded(text)) in self._gap_words:
            return math.nan
        if word in TRUTH:
            return TRUTH[word]
        for spelled in (text, word) if isinstance(cell, str) else ():
            if values := self.notation.read([spelled]) or list(readings(spelled).values()):
                if len(values) == 1:
                    return values[0]
                raise two_readings(text)
        if text in SPREADSHEET_ERRORS:
            raise failed_formula(text)
        raise InputError(f"{quoted(text)} is not a number", "correct it", "gap")

    @cached_property
    def _gap_words(self) -> frozenset[str]:
        return GAP_WORDS.union(folded(text) for text in self.gaps if not readings(text))

    @cached_property
    def _gap_spellings(self) -> dict[str | None, str]:
        """The usual ones, as what float() reads."""
        return dict.fromkeys([None, *self._gap_words, *map(str.upper, self._gap_words)], "nan")


def two_readings(text: str) -> InputError:
    return InputError(
        f"{quoted(text)} may hold a decimal mark or a thousands separator",
        "write the numbers with a decimal point and no thousands separator",
        "decimal",
    )
