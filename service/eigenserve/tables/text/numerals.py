"""Numbers as spreadsheets show them: with either decimal mark, groups of thousands, a currency or a percent sign."""

import re

_SPACES = "' \xa0\u202f"
_CURRENCY = "$€£¥"
_NUMBER = re.compile(
    rf"[-+−]?[{_CURRENCY}]?\s?-?(\d[\d.,{_SPACES}]*|[.,]\d+)([eE][-+]?\d+)?\s?[%{_CURRENCY}]?|[-+]?(nan|inf|infinity)",
    re.IGNORECASE,
)

GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
"""A whole number with this mark between its thousands."""


def is_number(cell: str) -> bool:
    """By its look. `parse_number` may still refuse it."""
    return _NUMBER.fullmatch(cell.strip()) is not None


def parse_number(cell: str, mark: str) -> float:
    """A number with the given decimal mark. 5% is 0.05, as a spreadsheet holds it. Raises ValueError."""
    if not is_number(cell):
        raise ValueError(cell)
    bare = re.sub(rf"\s?[%{_CURRENCY}]\s?", "", cell.strip().replace("−", "-"))
    whole, point, fraction = bare.partition(mark)
    grouping = "." if mark == "," else ","
    if GROUPED[grouping].fullmatch(re.sub(f"[{_SPACES}]", grouping, whole)):
        whole = re.sub(r"[^-\d]", "", whole)
    if grouping in whole + fraction:
        raise ValueError(cell)
    return float(f"{whole}.{fraction}" if point else whole) / (100 if "%" in cell else 1)
