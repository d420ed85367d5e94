"""The columns that stay text: ids, labels and groups."""

from collections.abc import Callable, Sequence
from typing import Any

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.schema.cells import Faults
from eigenserve.schema.columns import ColumnType
from eigenserve.schema.notation import NOTATIONS
from eigenserve.schema.numbers import GROUPED_FORMATS, Number
from eigenserve.schema.spelling import SPREADSHEET_ERRORS, failed_formula, text_of, word_of

AS_PARSED = Number(GROUPED_FORMATS["."])
"""It reads the number in a label that `parse_labels` has spelled."""


def parse_ids(cells: Sequence[Any] | Array, column: str, faults: Faults) -> list[str]:
    return _each(text_of, cells, column, faults)


def parse_labels(
    cells: Sequence[Any] | Array, kind: ColumnType, column: str, faults: Faults, *, comma: bool = False
) -> list[str]:
    """Empty for a gap. Numbers that have a decimal `comma` get a point, so that every file spells a label alike."""
    known: dict[str, str] = {}

    def label(cell: Any) -> str:
        if (text := cell if type(cell) is str else text_of(cell)) not in known:
            if kind.is_gap(word := word_of(text)):
                word = ""
            elif word in SPREADSHEET_ERRORS:
                raise failed_formula(word)
            elif comma and text is cell and NOTATIONS[","].read([word]):
                word = text_of(word.replace(".", "").replace(",", "."))
            known[text] = word
        return known[text]

    return _each(label, cells, column, faults)


def _each(parse: Callable[[Any], str], cells: Sequence[Any] | Array, column: str, faults: Faults) -> list[str]:
    texts = []
    for row, cell in enumerate(cells):
        try:
            texts.append(parse(cell))
        except InputError as fault:
            fault.column = column
            faults.setdefault(row, fault.with_traceback(None))
            texts.append("")
    return texts
