"""A column of categories."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.schema.cells import Faults
from eigenserve.schema.notation import CURRENCIES, readings
from eigenserve.schema.numbers import TRUTH, Number
from eigenserve.schema.spelling import SPREADSHEET_ERRORS, as_typed, failed_formula, folded, text_of, word_of

UNSEEN = -1
"""The code of a category that the training rows did not have."""

_EXACT_DIGITS = 2.0**53  # longer codes would run together as floats


@dataclass(frozen=True)
class Categories:
    """A cell is the value that it spells, or else the only one that it equals in all but typing, or as a number."""

    values: tuple[str, ...] = ()  # a word for a gap, such as NA, is no gap if it is among them
    gaps: tuple[str, ...] = ()  # what marks a gap here, beside GAP_WORDS
    scale: str | float | None = None  # what training divided a mismatch by

    @cached_property
    def keys(self) -> list[str]:
        """The values in lower case, wherever that still tells them apart."""
        counts = Counter(map(folded, self.values))
        return [folded(value) if counts[folded(value)] == 1 else value for value in self.values]

    def is_gap(self, text: str) -> bool:
        return text not in self._by_spelling and self._gaps.is_gap(text)

    def parse(self, cells: Sequence[Any] | Array) -> tuple[Array, Faults]:
        """Each cell's position among the values: UNSEEN for another value, and NaN for a gap and for a fault."""
        try:
            codes = list(map(self._by_spelling.get, cells))
        except TypeError:  # a cell is a list or an object
            codes = [None] * len(cells)
        faults, found = Faults(), dict[str, float]()
        for row in [row for row, code in enumerate(codes) if code is None] if None in codes else ():
            try:
                if (text := text_of(cells[row])) not in found:
                    found[text] = self.code(word_of(text))
                codes[row] = found[text]
            except InputError as fault:
                faults[row] = fault.with_traceback(None)
        return np.array(codes, np.float64), faults

    def code(self, word: str) -> float:
        if word in self._by_spelling:
            return self._by_spelling[word]
        if self._gaps.is_gap(word):
            return math.nan
        if word in SPREADSHEET_ERRORS:
            raise failed_formula(word)
        return next((codes[found] for key, codes in self._likenesses if (found := key(word)) in codes), UNSEEN)

    @cached_property
    def _gaps(self) -> Number:
        return Number(gaps=self.gaps)

    @cached_property
    def _by_spelling(self) -> dict[Any, float]:
        return {value: code for code, value in enumerate(self.values) if value not in self.gaps}

    @cached_property
    def _likenesses(self) -> list[tuple[Callable[[str], Hashable], dict[Hashable, float]]]:
        likenesses: list[tuple[Callable[[str], Hashable], dict[Hashable, float]]] = []
        for key in folded, as_typed, _number:
            counts = Counter(keys := list(map(key, self.values)))
            likenesses.append(
                (key, {each: at for at, each in enumerate(keys) if counts[each] == 1 and each is not None})
            )
        return likenesses


def _number(text: str) -> float | None:
    """pandas reads the postal code 01234 as 1234, and a file may spell 1.5 as 1,5. But $5 is not €5."""
    values = [] if any(sign in text for sign in CURRENCIES) else list(readings(text).values())
    return values[0] if values and abs(values[0]) < _EXACT_DIGITS else TRUTH.get(folded(text))
