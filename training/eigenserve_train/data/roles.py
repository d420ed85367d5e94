"""Each column's role: a number, a category, the id, or left out."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.columns import MISSING, find_columns, locate_columns, numbered, saved_indexes
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.values import folded, is_gap
from eigenserve.tables import Reading, Table
from eigenserve.tables.table import Origin
from eigenserve_train.data import kinds

_HEAD_ROWS, _HEAD_CELLS = 1000, 2**18  # of the first file, which say what most columns hold
_COUNTED_VALUES = 1000  # of one column; also the most that --categorical takes
_OTHERS = "\0"  # counts the values beyond those
_INDEX = "a saved index"
_QUANTITIES = "numbers with units or other marks; write them plainly to use them"
_NAMES_SHOWN = 5

Census = Callable[[list[str]], list[Counter[str]]]
"""How often each text occurs in the named columns, over all files."""


@dataclass(frozen=True)
class Roles:
    layout: Layout
    left_out: dict[str, str] = field(default_factory=dict)  # name: why
    fixed: frozenset[str] = frozenset()  # the features that the user, or an old model, insists on
    guessed_id: bool = False


def count_texts(origin: Origin, reading: Reading, names: list[str], old: Layout | None = None) -> list[Counter[str]]:
    table, counts = Table(origin, reading, old), [Counter[str]() for _ in names]
    present = dict(zip(locate_columns(table.names, names), counts, strict=True))
    present.pop(MISSING, None)
    for chunk in table.texts(list(present)):
        for counter, cells in zip(present.values(), chunk, strict=True):
            counter.update(
                cells if len(counter) <= _COUNTED_VALUES else (c if c in counter else _OTHERS for c in cells)
            )
    return counts


def decide_roles(table: Table, reading: Reading, census: Census) -> Roles:
    """From the first file's first rows, and where those cannot tell, from a census."""
    with table.naming_the_file():
        ignored, categorical, numeric = (
            _positions(table, names) for names in (reading.ignore, reading.categorical, reading.numeric)
        )
        if unusable := (categorical | numeric) - {*table.candidates, table.label}:
            raise InputError(
                f"column {quoted(table.names[min(unusable)])} cannot be a feature; leave it out of the options"
            )
    names, chosen = table.names, categorical | numeric
    left_out = dict.fromkeys(sorted(ignored), "by --ignore")
    candidates = [at for at in table.candidates if at not in ignored]
    indexes = set() if table.source.is_array else saved_indexes(names).intersection(candidates) - chosen
    head = _head(table, [at for at in candidates if at in indexes or (at in table.source.untyped and at not in chosen)])
    left_out |= {at: _INDEX for at in indexes if not (names[at] and _has_fractions(head[at]))}
    doubtful = [at for at in head if kinds.kind_of(Counter(head[at])) != "number"]
    varied = {at: Counter(head[at]) for at in doubtful if len(set(head[at])) > 2 * kinds.MOST_CATEGORIES}
    asked = [at for at in candidates if at in categorical or (at in doubtful and at not in varied)]
    counts = varied | dict(zip(asked, census([names[at] for at in asked]) if asked else [], strict=True))

    categories = {at: _values(names[at], counts.pop(at)) for at in categorical if at in counts}
    for at, cells in counts.items():
        if (role := _text_role(cells)) == "category" and at not in left_out:
            categories[at] = _values(names[at], cells)
        elif role != "number":
            left_out.setdefault(at, role)
    id_column = table.id
    if id_column is None:
        texts = [
            at for at in counts if left_out.get(at) in ("free text", _INDEX) and kinds.kind_of(counts[at]) == "text"
        ]
        unique = [at for at in texts if kinds.could_be_id(head[at])]
        id_column = min(unique, key=lambda at: (not kinds.is_named_as_id(names[at]), at), default=None)

    features = [at for at in candidates if at not in left_out]
    with table.naming_the_file():
        if not features:
            raise InputError("it has no columns of numbers or of categories")
        columns = [names[at] for at in features]
        if len(set(columns)) < len(columns):
            find_columns(columns, columns)  # refuses the repeated name
    unnamed = columns == numbered(len(features)) and not categories and left_out.keys() <= indexes | {id_column}
    layout = Layout(
        len(features),
        None if unnamed else columns,
        id_column=table.name(id_column),
        label_column=table.name(table.label),
        group_column=table.name(table.group),
        key=table.source.key,
        layer=table.source.layer,
        categories={feature: categories[at] for feature, at in enumerate(features) if at in categories},
    )
    shown = {names[at]: why for at, why in sorted(left_out.items()) if at != id_column}
    return Roles(layout, shown, frozenset(names[at] for at in chosen), id_column != table.id)


def inherit_roles(table: Table, reading: Reading, old: Layout, census: Census) -> Roles:
    """An old model's columns. Its categories gain the values that are new."""
    if set(map(folded, named(reading.ignore, table.names))) & set(map(folded, old.columns or ())):
        raise InputError("--align-to keeps the old model's columns, so --ignore cannot drop one; train without it")
    names = [(old.columns or [])[feature] for feature in old.categories]
    categories = {
        feature: [*known, *(value for value in _values(name, cells) if value not in known)]
        for (feature, known), name, cells in zip(old.categories.items(), names, census(names), strict=True)
    }
    id_column, label_column, group_column = map(table.name, (table.id, table.label, table.group))
    layout = replace(old, id_column=id_column, label_column=label_column, group_column=group_column)
    layout = replace(layout, key=table.source.key, layer=table.source.layer, categories=categories)
    return Roles(layout, fixed=frozenset(old.columns or ()))


def without_useless_numbers(roles: Roles, numbers: Array, sample: Array, gaps: Array, rows: int) -> Roles:
    """Leave out serial numbers and nearly empty columns. `sample` holds the rows with the given `numbers`."""
    layout, names = roles.layout, roles.layout.columns or []
    series = kinds.series_of(names)
    useless = {}
    for feature in np.flatnonzero(np.bincount(series)[series] == 1).tolist():
        if names[feature] in roles.fixed or feature in layout.categories:
            continue
        if gaps[feature] >= kinds.NEARLY_EMPTY * rows:
            useless[names[feature]] = "nearly empty"
        elif kinds.is_serial(names[feature], sample[:, feature], numbers, rows):
            useless[names[feature]] = "serial numbers"
    kept = [feature for feature, name in enumerate(names) if name not in useless]
    if not useless or not kept:
        return roles
    categories = {at: layout.categories[feature] for at, feature in enumerate(kept) if feature in layout.categories}
    layout = replace(layout, width=len(kept), columns=[names[feature] for feature in kept], categories=categories)
    return replace(roles, layout=layout, left_out=roles.left_out | useless)


def with_checked_id(roles: Roles, ids: list[str]) -> Roles:
    """A guessed id was unique in the first rows, and must be so in all."""
    if not roles.guessed_id or kinds.are_unique(ids):
        return roles
    left_out = roles.left_out | {roles.layout.id_column or "": "free text"}
    return replace(roles, layout=replace(roles.layout, id_column=None), left_out=left_out)


def describe_roles(roles: Roles, gaps: Array, label_detail: str) -> list[dict[str, Any]]:
    """The decisions, with one entry for all the columns that were treated alike."""
    layout, names = roles.layout, roles.layout.columns or numbered(roles.layout.width)
    alike: dict[tuple[str, str], list[str]] = {}
    numbers = np.delete(np.arange(layout.width), list(layout.categories))
    total = f"{gaps[numbers].sum():,} gap(s) filled"
    for feature in numbers.tolist():
        alike.setdefault(("number", total if gaps[feature] else ""), []).append(names[feature])
    for feature, values in layout.categories.items():
        detail = f"{len(values)} values" + (f"; {gaps[feature]:,} gap(s) filled" if gaps[feature] else "")
        alike.setdefault(("category", detail), []).append(names[feature])
    for role, column in ("id", layout.id_column), ("label", layout.label_column), ("group", layout.group_column):
        if column is not None:
            alike[role, label_detail if role == "label" else ""] = [column]
    for name, why in roles.left_out.items():
        alike.setdefault(("left out", why), []).append(name)
    return [
        {"columns": columns[:_NAMES_SHOWN], "count": len(columns), "role": role, "detail": detail}
        for (role, detail), columns in alike.items()
    ]


def named(asked: Iterable[str], known: Sequence[str]) -> list[str]:
    """The names in an option that may be repeated, or list several with commas."""
    whole = set(map(folded, known))
    return [name for words in asked for name in ([words] if folded(words) in whole else words.split(","))]


def _positions(table: Table, asked: Sequence[str]) -> set[int]:
    """A vector's name stands for all its columns."""
    positions: set[int] = set()
    for name in named(asked, table.names):
        items = {at for at, column in enumerate(table.names) if column.startswith(f"{name}[")}
        positions |= items or set(find_columns(table.names, [name]))
    return positions


def _head(table: Table, columns: list[int]) -> dict[int, list[str]]:
    head: dict[int, list[str]] = {at: [] for at in columns}
    for chunk in table.texts(columns) if columns else ():
        for cells, more in zip(head.values(), chunk, strict=True):
            cells += more[: _HEAD_ROWS - len(cells)]
        if len(cells) >= min(_HEAD_ROWS, _HEAD_CELLS / len(columns)):
            break
    return head


def _has_fractions(cells: list[str]) -> bool:
    """A column that is merely called "index" or "level_0" is then a measurement."""
    return kinds.kind_of(Counter(cells)) == "number" and any("." in cell or "," in cell for cell in cells)


def _text_role(cells: Counter[str]) -> str:
    """Either "number" or "category", or why the column is left out."""
    counted = Counter({text: count for text, count in cells.items() if text != _OTHERS})
    filled = sum(count for text, count in cells.items() if not is_gap(text))
    kind, distinct = kinds.kind_of(counted), len({folded(text) for text in counted if not is_gap(text)})
    if filled <= (1 - kinds.NEARLY_EMPTY) * cells.total() and kind != "number":
        return "nearly empty"
    if kind != "text":
        return "number" if kind == "number" else "dates"
    if distinct == 1:
        return "one value"
    if kinds.has_few_values(distinct, filled):
        return "category"
    return _QUANTITIES if kinds.are_quantities(counted) and not all(map(str.isdigit, counted)) else "free text"


def _values(name: str, cells: Counter[str]) -> list[str]:
    values = sorted({folded(text) for text in cells if not is_gap(text)})
    if not 0 < len(values) <= _COUNTED_VALUES:
        raise InputError(f"column {quoted(name)} needs 1 to {_COUNTED_VALUES:,} values to be a category; --ignore it")
    return values
