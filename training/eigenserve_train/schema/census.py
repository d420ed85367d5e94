"""What whole columns hold. Each file is counted by itself, on any worker, and the counts are added."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve.schema import Number, Schema
from eigenserve.schema.cells import Cells
from eigenserve.schema.names import MISSING, locate_columns
from eigenserve.schema.notation import CURRENCIES, NOTATIONS, proven_marks, readings
from eigenserve.schema.numbers import GROUPED_FORMATS, TRUTH
from eigenserve.schema.spelling import LONGEST_TEXT, folded, is_gap, text_of, texts_among
from eigenserve.tables import Reading, Table
from eigenserve.tables.table import Origin

MOST_VALUES = 1000
"""So many distinct texts of a column are counted. It is also the most that a declared category may have."""

_PLAIN = {mark: Number(form) for mark, form in GROUPED_FORMATS.items()}
_SIGNS = f"%{CURRENCIES}"
_PADDED = re.compile(r"\x000\d\d")
_DOUBTFUL = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}(?![\d.,eE])")


@dataclass
class Style:
    """How some numbers are written."""

    proven: set[str] = field(default_factory=set)  # the decimal marks of those that can be read only one way
    seen: set[str] = field(default_factory=set)  # every mark and sign
    doubtful: dict[str, str] = field(default_factory=dict)  # for a mark, a number that it leaves ambiguous

    def add(self, numbers: list[str]) -> None:
        joined = "\0".join(numbers)
        self.seen.update(sign for sign in ".," + _SIGNS if sign in joined)
        if not self.proven and self.seen & {".", ","}:
            self.proven = proven_marks(numbers)
            if not self.proven:
                self.doubtful = {
                    found[1]: found[0] for found in reversed([*_DOUBTFUL.finditer(joined)])
                } | self.doubtful

    def __add__(self, other: Self) -> "Style":
        return Style(self.proven | other.proven, self.seen | other.seen, other.doubtful | self.doubtful)


@dataclass
class Tally:
    """One column's cells. Counting stops once it has more distinct words than any category could."""

    texts: Counter[str] = field(default_factory=Counter)  # the first distinct ones, to one past MOST_VALUES
    words: Counter[str] = field(default_factory=Counter)  # likewise, of those that are no number and no usual gap
    numbers: int = 0
    rows: int = 0
    style: Style = field(default_factory=Style)

    @classmethod
    def of(cls, cells: Sequence[Any]) -> Self:
        (tally := cls()).add(cells)
        return tally

    def add(self, cells: Sequence[Any] | Array) -> None:
        if len(self.words) > MOST_VALUES:
            return
        counts = Counter(text_of(cell)[: LONGEST_TEXT + 1] for cell in cells)
        filled = [text for text in counts if not is_gap(text)]
        numbers = filled if any(each.read(filled) for each in NOTATIONS.values()) else list(filter(readings, filled))
        known = set(numbers)
        words = {text: counts[text] for text in filled if text not in known and folded(text) not in TRUTH}
        self.rows += len(cells)
        self.numbers += sum(map(counts.__getitem__, filled)) - sum(words.values())
        # A real number has no notation, so only what was text says how the column is written.
        self.style.add([cell for cell in cells if isinstance(cell, str) and text_of(cell) in known] if known else [])
        _count(self.texts, counts.items())
        _count(self.words, words.items())

    def __add__(self, other: Self) -> "Tally":
        texts, words = self.texts.copy(), self.words.copy()
        _count(texts, other.texts.items())
        _count(words, other.words.items())
        return Tally(texts, words, self.numbers + other.numbers, self.rows + other.rows, self.style + other.style)


def _count(counter: Counter[str], more: Iterable[tuple[str, int]]) -> None:
    for text, count in more:
        if len(counter) <= MOST_VALUES or text in counter:
            counter[text] += count


@dataclass
class Census:
    """Columns of plain numbers are most of a wide table, so they are only checked, and all at once."""

    tallies: dict[int, Tally] = field(default_factory=dict)  # by position in the first file
    irregular: set[int] = field(default_factory=set)  # were checked, and hold something else
    style: Style = field(default_factory=Style)  # of the plain ones
    na_among_numbers: bool = False  # they write a gap as NA

    def __add__(self, other: Self) -> "Census":
        tallies = self.tallies | {at: self.tallies.get(at, Tally()) + each for at, each in other.tallies.items()}
        na = self.na_among_numbers or other.na_among_numbers
        return Census(tallies, self.irregular | other.irregular, self.style + other.style, na)


@dataclass(frozen=True)
class CensusForm:
    names: list[str]  # of the first file
    tallied: list[int]
    checked: list[int]
    mark: str = "."  # the decimal mark of a plain number
    old: Schema | None = None


Counting = Callable[[CensusForm], Census]
"""It asks all the files."""


def count_columns(table: Table, tallied: set[int], checked: set[int], counting: Counting) -> Census:
    """A tally of each `tallied` column, and of each `checked` one that does not hold plain numbers throughout."""
    if not (tallied or checked):
        return Census()
    columns, first, mark = sorted(checked), Census(), "."
    for cells in islice(table.cells(columns, []), 1) if columns else ():  # spares most tables a second pass
        mark = "," if proven_marks(texts_among(cells.numbers)) == {","} else "."
        _check(cells.numbers[_rows(cells)], columns, mark, first)
    while True:
        tallied, checked = tallied | first.irregular, checked - first.irregular
        if not (first := counting(CensusForm(table.names, sorted(tallied), sorted(checked), mark))).irregular:
            return first


def count_file(origin: Origin, reading: Reading, asked: CensusForm) -> Census:
    table, census = Table(origin, reading, asked.old), Census()
    wanted = [*asked.checked, *asked.tallied]
    with table.naming_the_file():
        found = (
            wanted if table.names == asked.names else locate_columns(table.names, [asked.names[at] for at in wanted])
        )
    here = {at: own for at, own in zip(wanted, found, strict=True) if own != MISSING}
    checked, tallied = ([at for at in columns if at in here] for columns in (asked.checked, asked.tallied))
    census.tallies = {at: Tally() for at in asked.tallied}
    for cells in table.cells([here[at] for at in checked], [here[at] for at in tallied]):
        rows = _rows(cells)
        with table.naming_the_file():
            _check(cells.numbers[rows], checked, asked.mark, census)
            for at, column in zip(tallied, cells.texts, strict=True):
                census.tallies[at].add(column if isinstance(rows, slice) else [column[row] for row in rows.tolist()])
    return census


def _rows(cells: Cells) -> Array | slice:
    """Without those that could not be split, blank ones, and totals."""
    count = cells.numbers.shape[0]
    others = [*cells.faults, *cells.blank, *[count - 1] * cells.footer]
    return np.delete(np.arange(count), others) if others else slice(None)


def _check(cells: Array, columns: list[int], mark: str, census: Census) -> None:
    if cells.dtype == object and not _are_plain(cells, mark, census):
        each = zip(columns, cells.T, strict=True)
        census.irregular.update(at for at, column in each if not _are_plain(column, mark, census))


def _are_plain(cells: Array, mark: str, census: Census) -> bool:
    if _PLAIN[mark].read_plainly(cells.ravel().tolist()) is None:
        return False
    texts = texts_among(cells)
    joined = "\0" + "\0".join(texts)
    if any(sign in joined for sign in _SIGNS) or _PADDED.search(joined):
        return False
    census.style.add(texts)
    census.na_among_numbers |= "N" in joined and "\0NA\0" in joined + "\0"
    return True
