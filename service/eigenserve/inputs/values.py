"""One cell of a table as a number, as text or as a category, whichever format or library it came from."""

import math
import re
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from eigenserve.errors import InputError, quoted

GAP_WORDS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>"})
"""How R, Excel, SQL, pandas and people write that a value is missing, in lower case."""

TRUTH = {"true": 1.0, "false": 0.0}

_WHOLE_FLOAT = re.compile(r"-?(0|[1-9]\d*)\.0")


def folded(text: str) -> str:
    """Without what a reader would not tell apart: letter case, outer spaces, and how an accent is stored."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def is_gap(text: str) -> bool:
    return folded(text) in GAP_WORDS


def without_point_zero(text: str) -> str:
    """1.0 as 1. Whether a whole number was stored as a float is an accident of the format."""
    return text[:-2] if text.endswith(".0") and _WHOLE_FLOAT.fullmatch(text) else text


def text_of(value: Any) -> str:
    """The value as a CSV file would spell it. A null of any library is empty."""
    if isinstance(value, str):
        return without_point_zero(value)
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex()
    text = str(value)
    return "" if text in ("None", "nan", "<NA>", "NaT", "--") else without_point_zero(text)


def number_of(value: Any) -> float:
    """A named cell's number, or NaN for a gap."""
    try:
        if isinstance(value, (Real, Decimal, np.bool_)):
            return float(value)
        word = folded(text_of(value))
        if word in GAP_WORDS:
            return math.nan
        if word in TRUTH:
            return TRUTH[word]
        if isinstance(value, str) and "_" not in word:  # float() reads 1_0 as 10
            return float(word)
    except OverflowError:
        raise InputError("the number is too large") from None
    except ValueError:
        pass
    raise InputError(not_a_number(value))


def not_a_number(value: object) -> str:
    return f"{quoted(value)} is not a number; correct it, or give the column to train's --ignore or --categorical"
