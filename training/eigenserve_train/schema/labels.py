"""Whether the labels are classes or a measurement."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.bundle.catalog import Labels, Texts
from eigenserve.errors import InputError, quoted
from eigenserve.schema import Categories, ColumnType
from eigenserve.schema.labels import AS_PARSED
from eigenserve.schema.spelling import text_of
from eigenserve_train.schema.declared import Declared
from eigenserve_train.schema.kinds import distinct_values
from eigenserve_train.schema.markers import find_markers

NearRows = Callable[[Array], tuple[Array, Array]]
"""From the mask of the labelled rows, to some of them and to a near one of them for each."""

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # any such fits in 64 bits
_FRACTIONS, _WHOLE_NUMBERS = 10, 20  # up to that many distinct ones are classes
_RARE_ROWS, _RARE_SHARE = 2, 0.05  # a measurement has tails: this share of its values are in so few rows
_PROBES, _NEIGHBOURS = 1000, 3  # the pairs of rows that tell numbered classes from a measurement
_BEYOND_CHANCE, _ORDERED = 3, 0.5  # how many times as often they share a class; how closely a measurement correlates


def code_labels(labels: list[str], kind: ColumnType, said: Declared, sample: NearRows) -> tuple[Labels, ColumnType]:
    """Also returns the label's type, now that it is known."""
    del (counts := Counter(labels))[""]
    names = sorted(counts)
    if isinstance(kind, Categories):  # Red and red are one class, unless the schema file lists both
        names = sorted({*distinct_values(counts, declared=True), *counts.keys() & (said.categories or ())})
    position = {"": -1} | {name: code for code, name in enumerate(names)}
    if others := list(counts.keys() - position.keys()):
        position |= zip(others, np.nan_to_num(Categories(tuple(names)).parse(others)[0], nan=-1).tolist(), strict=True)
    codes = np.array([position[label] for label in labels], np.int32)
    if isinstance(kind, Categories) or not names:
        return Labels(Texts.of(names), codes), kind
    values = AS_PARSED.parse(np.array(names, object)[:, None])[0][:, 0]
    if said.type is None and not _is_measurement(values, codes, sample):
        return Labels(Texts.of(names), codes), Categories(gaps=kind.gaps)
    if words := [name for name, value in zip(names, values, strict=True) if not np.isfinite(value)]:
        cause = f"the label {quoted(words[0])} is not a number, as the others are"
        raise InputError(cause, "correct it", "gap", row=labels.index(words[0]))
    column = values[codes[codes >= 0], None]
    if said.gaps is None and (found := find_markers(column, column.min(0), column.max(0), [0], lambda _: column[:, 0])):
        kind = replace(kind, gaps=(*kind.gaps, *found[0]))
        marked = {name for name, value in zip(names, values, strict=True) if value in kind.markers}
        labels = ["" if label in marked else label for label in labels]
        return code_labels(labels, kind, Declared(type="number", gaps=()), sample)
    return Labels(Texts.of(names), codes, values), kind


def with_type(labels: Labels) -> Labels:
    """Classes are integers, numbers or booleans if each name is how Python would spell one, as 7 is and 007 is not."""
    names = labels.every(as_text=True).tolist()
    if labels.measured or not names:
        return labels
    if {name.lower() for name in names} <= {"true", "false"}:
        return replace(labels, type="bool")
    if all(map(_INTEGER.fullmatch, names)):
        return replace(labels, type="int64")
    values, faults = AS_PARSED.parse(np.array(names, object)[:, None])
    return labels if faults or list(map(text_of, values[:, 0].tolist())) != names else replace(labels, type="float64")


def _is_measurement(values: Array, codes: Array, sample: NearRows) -> bool:
    if np.any(values > np.floor(values)):
        return len(values) > _FRACTIONS
    if len(values) <= _WHOLE_NUMBERS or np.mean(np.bincount(codes[codes >= 0]) <= _RARE_ROWS) < _RARE_SHARE:
        return False
    ranks = np.argsort(np.argsort(values))[codes]
    own, near = sample(codes >= 0)
    return not (len(own) and _are_classes(ranks[codes >= 0], ranks[own], ranks[near]))


def near_rows(numbers: Array, rows: Array, labelled: Array) -> tuple[Array, Array]:
    """`NearRows` from a sample: its rows' `numbers`, and the `rows` as distances will see them."""
    numbers, rows = numbers[labelled[numbers]], rows[labelled[numbers]]
    if len(rows) <= _NEIGHBOURS + 1:
        return numbers[:0], numbers[:0]
    probes, lengths = np.arange(0, len(rows), 1 + len(rows) // _PROBES), squared_norms(rows := rows - rows.mean(axis=0))
    squares = lengths[probes, None] + lengths - 2 * rows[probes] @ rows.T
    squares[squares <= 1e-9 * lengths[probes, None]] = np.inf  # a row itself, and its copies
    nearest = np.argpartition(squares, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    return numbers[probes].repeat(_NEIGHBOURS), numbers[nearest].ravel()


def _are_classes(ranks: Array, own: Array, near: Array) -> bool:
    """Neighbours share a class, and where they do not, its number says nothing of theirs."""
    by_chance = sum((count / len(ranks)) ** 2 for count in Counter(ranks.tolist()).values())
    if np.mean(differ := own != near) > 1 - _BEYOND_CHANCE * by_chance:
        return False
    return not (
        differ.sum() > 2
        and own[differ].std() * near[differ].std() > 0
        and np.corrcoef(own[differ], near[differ])[0, 1] > _ORDERED
    )
