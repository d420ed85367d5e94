"""Numbers as spreadsheets show them: with either decimal mark, groups of thousands, a currency or a percent sign."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

CURRENCIES = "$€£¥"

_WITNESSES = 500  # numbers that are asked for their decimal mark at a time
_SPACES = "' \xa0\u202f"  # which group thousands under either decimal mark
_IN_ACCOUNTS = re.compile(r"^(?:\(([^-−]+)\)|([^-−]+)-)$")  # (24.5) and 24.5- are negative
_LOOKS_NUMERIC = re.compile(
    rf"[-+−]?[{CURRENCIES}]?\s?-?(\d[\d.,{_SPACES}]*|[.,]\d+)([eE][-+]?\d+)?\s?[%{CURRENCIES}]?|[-+]?(nan|inf|infinity)",
    re.IGNORECASE,
)


def is_number(text: str) -> bool:
    """By its look. No notation may be able to read it."""
    return _LOOKS_NUMERIC.fullmatch(_IN_ACCOUNTS.sub(r"\1\2", text.strip())) is not None


@dataclass(frozen=True)
class Notation:
    decimal: str  # a mark, or empty
    thousands: str = ""

    def read(self, texts: Sequence[str]) -> list[float] | None:
        """None unless every text is a number in this notation, or "nan". 5% is 0.05, as a spreadsheet holds it."""
        joined = "\0".join(texts)
        try:
            if "_" not in joined and (self.decimal == "." or "." not in joined):  # float() reads 1_0 as 10
                return list(map(float, texts))
        except ValueError:
            pass
        if ")" in joined or "-\0" in joined or joined.endswith("-"):
            joined = "\0".join(texts := [_IN_ACCOUNTS.sub(r"-\1\2", text) for text in texts])
        if not all(map(self._pattern.fullmatch, texts)):
            return None
        for mark, plain in self._replacements:
            joined = joined.replace(mark, plain)
        try:
            return list(map(float, joined.split("\0")))
        except ValueError:
            return None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{self.thousands}{_SPACES}]\d{{3}})+(?![eE])|\d*)"
        fraction = rf"(?:[{self.decimal}]\d*)?" if self.decimal else ""
        space, digit = "[ \xa0\u202f]?", r"(?=[.,]?\d)"
        return re.compile(
            rf"[-+−]?[{CURRENCIES}]?{space}-?{digit}{whole}{fraction}(?:[eE][-+]?\d+)?{space}[%{CURRENCIES}]? ?|nan"
        )

    @cached_property
    def _replacements(self) -> list[tuple[str, str]]:
        dropped = [(mark, "") for mark in self.thousands + _SPACES + CURRENCIES]
        return [*dropped, (self.decimal or ".", "."), ("−", "-"), ("%", "e-2")]


NOTATIONS = {".": Notation(".", ","), ",": Notation(",", ".")}
"""By their decimal marks. Only a number such as 1,234 or 1.234 has two values under them."""


def readings(text: str) -> dict[str, float]:
    """The text's value under each decimal mark that can read it."""
    return {mark: values[0] for mark, notation in NOTATIONS.items() if (values := notation.read([text]))}


def proven_marks(texts: list[str]) -> set[str]:
    """The decimal marks of those numbers that can be read only one way, among the first that have any mark."""
    if "." not in (joined := "".join(texts)) and "," not in joined:
        return set()
    marked = islice((text for text in texts if "." in text or "," in text), _WITNESSES)
    return {mark for marks in map(readings, marked) if len(marks) == 1 for mark in marks}
