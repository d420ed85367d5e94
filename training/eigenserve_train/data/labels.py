"""Whether the labels are classes or a measurement."""

from collections import Counter
from contextlib import suppress

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Labels, Texts
from eigenserve.errors import InputError, quoted
from eigenserve.tables.text.numerals import parse_number
from eigenserve_train.data.kinds import kind_of

_FRACTIONS, _WHOLE_NUMBERS = 10, 20  # up to that many distinct ones are classes
_RARE_ROWS, _RARE_SHARE = (
    2,
    0.05,
)  # a measurement has values in its tails that so few rows share; numbered classes do not


def code_labels(labels: list[str], measured: bool | None) -> Labels:
    """`measured` is what the user said, if anything."""
    counts = Counter(labels)
    del counts[""]
    names = sorted(counts)
    position = {"": -1} | {name: code for code, name in enumerate(names)}
    codes = np.array([position[label] for label in labels], np.int32)
    if measured is False or (measured is None and kind_of(counts) != "number"):
        return Labels(Texts.of(names), codes)
    values = np.array(list(map(_number, names)))
    if not (measured or _is_measurement(values, np.array([counts[name] for name in names]))):
        return Labels(Texts.of(names), codes)
    if strays := [name for name, value in zip(names, values, strict=True) if not np.isfinite(value)]:
        raise InputError(
            f"row {labels.index(strays[0])}: the label {quoted(strays[0])} is not a number, as the others are; "
            "correct it, or give the label's column to --categorical"
        )
    return Labels(Texts.of(names), codes, values)


def _is_measurement(values: Array, counts: Array) -> bool:
    if np.any(values > np.floor(values)):
        return len(values) > _FRACTIONS
    return len(values) > _WHOLE_NUMBERS and bool(np.mean(counts <= _RARE_ROWS) >= _RARE_SHARE)


def _number(text: str) -> float:
    for mark in ".,":
        with suppress(ValueError):
            return parse_number(text, mark)
    return np.nan
