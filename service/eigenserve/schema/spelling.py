"""A cell as text, whichever format or library it came from, and when two texts are the same."""

import re
import unicodedata
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError

LONGEST_TEXT = 1000
"""The most characters in a column's name, a category or a label. Normalising accents takes quadratic time."""

GAP_WORDS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>"})
"""How R, Excel, SQL, pandas and people write that a value is missing, in lower case."""

SPREADSHEET_ERRORS = frozenset({"#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"})
"""What a formula shows when it has failed. That is neither a value nor a gap."""

_WHOLE_FLOAT = re.compile(r"-?(0|[1-9]\d*)\.0")
_FULL_STOP = re.compile(r"(?<=[^\W\d])\.$")
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")
_NULLS = frozenset({"None", "nan", "<NA>", "NaT", "--"})  # as Python, pandas and numpy's masked arrays print them


def folded(text: str) -> str:
    """Without what a reader would not tell apart: letter case, outer spaces, and how an accent is stored."""
    text = text.strip()
    return text if len(text) > LONGEST_TEXT else unicodedata.normalize("NFKC", text).strip().casefold()


def as_typed(word: str) -> str:
    """A category that is `folded`, and also has straight quotes and dashes, and no full stop after its last word."""
    return _FULL_STOP.sub("", folded(word).translate(_STRAIGHT))


def is_gap(text: str) -> bool:
    return folded(text) in GAP_WORDS


def text_of(cell: Any) -> str:
    """As a CSV file would spell it. A null of any library is empty, and the whole number 1.0 is 1."""
    if isinstance(cell, str):
        text = cell.strip()
    elif isinstance(cell, (float, np.floating)) and float(cell).is_integer():
        return str(int(cell))
    elif isinstance(cell, bytes):
        text = cell.decode(errors="surrogateescape")
        return text if text.isprintable() else cell.hex()
    else:
        try:
            text = "" if (text := str(cell)) in _NULLS else text
        except (RecursionError, ValueError):  # lists nested too deeply, or a number of thousands of digits
            raise _too_long() from None
    return text[:-2] if text.endswith(".0") and _WHOLE_FLOAT.fullmatch(text) else text


def word_of(cell: Any) -> str:
    """The text of a category or a label, with its accents composed."""
    if len(text := text_of(cell)) > LONGEST_TEXT:
        raise _too_long()
    return text if text.isascii() else unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def texts_among(cells: Array) -> list[str]:
    """Those that are text, row by row."""
    flat: list[Any] = cells.ravel().tolist()
    try:
        "".join(flat)  # the quickest test that all are
    except TypeError:
        return [cell for cell in flat if isinstance(cell, str)]
    return flat


def failed_formula(text: str) -> InputError:
    return InputError(f"the cell shows the spreadsheet error {text}", "correct its formula", "gap")


def _too_long() -> InputError:
    return InputError(f"the cell has over {LONGEST_TEXT:,} characters", "shorten it")
