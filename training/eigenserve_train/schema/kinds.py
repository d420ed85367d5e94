"""What a column holds, judged from its cells."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Literal

import numpy as np

from eigenserve.arrays import Array
from eigenserve.schema.notation import readings
from eigenserve.schema.spelling import LONGEST_TEXT, SPREADSHEET_ERRORS, as_typed, folded, is_gap, word_of
from eigenserve_train.schema.census import Tally

Kind = Literal["number", "date", "text", "empty"]

MOST_CATEGORIES = 100
"""Text with more values than this is no category: each would add a column, and few rows would share one."""

NEARLY_EMPTY = 0.9
"""A column with this share of gaps is left out."""

_ROWS_PER_CATEGORY, _FEW_CATEGORIES = 5, 10  # each value needs that many rows on average, or two if there are so few
_MISTAKES = 0.05  # of words among numbers: up to this share they are mistakes, and beyond it the column holds codes
_FEW_WORDS, _VARIED_NUMBERS = 2, 10  # so few words among so many numbers are mistakes, unless most cells hold them
_DATE_SHARE = 0.9
_ID_CHARACTERS, _ID_WORDS = 80, 4  # on average; longer text is a description
_SERIAL_ROWS, _SERIAL_RANGE = 30, 2  # a serial number needs that many rows, which cover at least half of its range
_COLLISIONS = 10  # where measurements would have repeated about this often, distinct numbers are no measurements

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\w{{3,9}},? )?(\d{{1,4}}([-/.])\d\d?\3\d{{1,4}}|\d{{4}}-(0\d|1[012])|{_MONTH}[ -]\d\d?,?[ -]\d{{2,4}}"
    rf"|\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH}[ -]\d{{4}}|(-?\d+ days?,? \+?)?\d\d?:\d\d(:[\d.]+)?)([t ,].*)?"
)
_ID_NAME = re.compile(r"(^|[\W_])(id|uuid|serial|barcode|key)$|^(id|serial)[\W_]", re.IGNORECASE)
_QUANTITY = re.compile(r"-?\d+([.,]\d+\s?\D{0,8}|\s\D{1,8})?")
_PADDED = re.compile(r"0\d\d+")
_NO_VALUE = re.compile(r"[-–—?.*_/]+|missing|unknown|n\.a\.?")


def says_no_value(word: str) -> bool:
    """Among numbers, it can only mark a gap."""
    return _NO_VALUE.fullmatch(folded(word)) is not None


def kind_of(tally: Tally, marks_gap: Callable[[str], bool] = is_gap) -> Kind:
    words = Counter({text: n for text, n in tally.words.items() if not (marks_gap(text) or text in SPREADSHEET_ERRORS)})
    if not (tally.numbers or words):
        return "empty"
    others = Counter({text: count for text, count in words.items() if not says_no_value(text)})
    filled = [text for text in tally.texts if not marks_gap(text) and (text in others or text not in tally.words)]
    if len(set(map(len, filled))) == 1 and any(map(_PADDED.fullmatch, filled)):  # such as 007, or a postal code
        return "text"
    cells = tally.numbers + others.total()
    if others and sum(count for text, count in others.items() if _DATE.fullmatch(folded(text))) >= _DATE_SHARE * cells:
        return "date"
    rare = others.total() <= max(1, _MISTAKES * cells)
    few = len(others) <= _FEW_WORDS and len(filled) - len(others) > _VARIED_NUMBERS
    many_values = len(filled) > MOST_CATEGORIES
    return "number" if tally.numbers and (rare or (few and (many_values or others.total() < tally.numbers))) else "text"


def na_is_a_code(texts: Collection[str], *, declared: bool, na_among_numbers: bool) -> set[str]:
    """The spellings of NA that are values here, as in the regions EU, NA and APAC, or the elements K and Na."""
    others = [text for text in texts if not is_gap(text)]
    if not others or any(map(readings, others)):
        return set()
    like_na = all(text.isupper() and len(text) > 1 for text in others) and not na_among_numbers
    return {"Na", *["NA"] * (declared or like_na)}.intersection(texts)


def distinct_values(counts: Counter[str], *, declared: bool) -> list[str]:
    """The categories in order. Spellings that differ only in typing are one, unless the case is their meaning."""
    spellings: dict[str, Counter[str]] = {}
    for text, count in counts.items():
        if len(text) <= LONGEST_TEXT and text not in SPREADSHEET_ERRORS:
            spellings.setdefault(as_typed(text), Counter())[word_of(text)] += count
    groups = [spellings[key] for key in sorted(spellings)]
    alike = [group for group in groups if len(group) > 1]
    mixed = [[text for text in group if not (text.islower() or text.isupper())] for group in alike]
    if all(len(key) <= len("Aa") for key in spellings):
        apart = declared or len(groups) == 1 or any(mixed)
    else:  # such as AaBb and AABb, where Red and RED are only ways to type a word
        apart = any(sum(text not in (text.title(), text.capitalize()) for text in texts) > 1 for texts in mixed)
    return [
        value for group in groups for value in (sorted(group) if apart else [max(sorted(group), key=group.__getitem__)])
    ]


def are_quantities(texts: Collection[str]) -> bool:
    """Numbers with units, such as 39.1 mm."""
    return all(map(_QUANTITY.fullmatch, texts)) and not all(map(str.isdigit, texts))


def has_few_values(distinct: int, filled: int) -> bool:
    return distinct <= min(MOST_CATEGORIES, max(filled / _ROWS_PER_CATEGORY, min(_FEW_CATEGORIES, filled / 2)))


def could_be_id(tally: Tally) -> bool:
    texts = list(tally.texts.elements())
    short = np.mean([len(text) for text in texts]) <= _ID_CHARACTERS
    return bool(short and np.mean([len(text.split()) for text in texts]) <= _ID_WORDS and are_unique(texts))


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


def are_numbered(names: Sequence[str]) -> Array:
    """Whether each name differs from another only in its digits, as p0 and p1 do."""
    _, stem, sizes = np.unique(
        [re.sub(r"\d+([.,]\d+)?", "#", name) for name in names], return_inverse=True, return_counts=True
    )
    return np.asarray(sizes[stem] > 1)
