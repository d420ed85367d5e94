"""Each column's role: a feature, the id, the label, the group, or left out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.schema import Categories, ColumnType, Schema
from eigenserve.schema.names import find_columns, numbered, saved_indexes
from eigenserve.schema.spelling import LONGEST_TEXT, folded
from eigenserve.tables import Table
from eigenserve_train.schema import kinds
from eigenserve_train.schema.census import CensusForm, Counting, Tally, count_columns
from eigenserve_train.schema.declared import UNDECLARED, Declared, by_position, named
from eigenserve_train.schema.types import Types, grown

_INDEX, _FREE_TEXT = "a saved index", "free text"
_QUANTITIES = "numbers with units or other marks; write them plainly to use them"


@dataclass(frozen=True)
class Draft:
    """A schema, and what is needed to finish it once the numbers have been read."""

    schema: Schema
    left_out: dict[str, str] = field(default_factory=dict)  # name: why
    declared: Mapping[str, Declared] = field(default_factory=dict)  # by the schema's own names
    label: Declared = UNDECLARED
    guessed_id: bool = False

    def said(self, feature: int) -> Declared:
        return self.declared.get(str(self.schema.name(feature)), UNDECLARED)


def infer_schema(table: Table, file: Mapping[str, Declared], counting: Counting) -> Draft:
    """`table` is the first of the data's files, and `file` is what a schema file says."""
    with table.naming_the_file():
        declared = by_position(table, file)
    names, source = table.names, table.source
    left_out = {at: column.note for at, column in declared.items() if column.role == "ignore"}
    left_out |= {at: "no name" for at in table.candidates if not names[at] and at != names.index("")}
    candidates = [at for at in table.candidates if at not in left_out]
    insisted = {at for at, column in declared.items() if column.role == "feature" or column.type}
    indexes = set() if source.is_array else saved_indexes(names).intersection(candidates) - insisted
    categorical = {at for at in candidates if declared.get(at, UNDECLARED).type == "category"}
    label = {table.label} if table.label is not None and table.label in source.untyped | source.aside else set()
    tallied = indexes | categorical | label
    census = count_columns(table, tallied, set(source.untyped).intersection(candidates) - tallied, counting)

    with table.naming_the_file():
        types, features = Types(table, census, declared), dict[int, ColumnType]()
        for at in candidates:
            role = declared.get(at, UNDECLARED).type or (
                _role(at, census.tallies[at], types) if at in census.tallies else "number"
            )
            if at in indexes and not (names[at] and role == "number" and _has_fractions(census.tallies[at])):
                left_out[at] = _INDEX
            elif role == "number":
                features[at] = types.number(at)
            elif role == "category" or at in insisted:
                features[at] = types.categories(at)
            else:
                left_out[at] = role
        if not features:
            raise InputError("it has no columns of numbers or of categories")
        columns = [names[at] for at in features]
        if len(set(columns)) < len(columns):
            find_columns(columns, columns)  # refuses the repeated name
        label_type = Categories() if table.label is None else types.label(table.label)

    id_column = table.id
    if id_column is None:
        texts = [at for at, kind in types.kinds.items() if kind == "text" and left_out.get(at) in (_FREE_TEXT, _INDEX)]
        unique = [at for at in texts if kinds.could_be_id(census.tallies[at])]
        id_column = min(unique, key=lambda at: (not kinds.is_named_as_id(names[at]), at), default=None)
    worded = any(isinstance(kind, Categories) for kind in features.values())
    unnamed = (
        columns == numbered(len(columns))
        and not worded
        and all(not names[at].isdigit() for at in left_out.keys() - {id_column})
    )
    schema = Schema.of(None if unnamed else columns, list(features.values()), label=label_type)
    shown = {names[at]: why for at, why in sorted(left_out.items()) if at != id_column}
    return Draft(
        replace(_with_places(schema, table), id_column=table.name(id_column)),
        shown,
        {names[at]: column for at, column in declared.items()},
        UNDECLARED if table.label is None else declared.get(table.label, UNDECLARED),
        id_column != table.id,
    )


def inherit_schema(table: Table, old: Schema, counting: Counting) -> Draft:
    """An old model's columns. Its categories gain the values that are new."""
    reading, columns = table.reading, old.columns or numbered(old.width)
    if set(map(folded, named(reading.ignore, table.names))) & set(map(folded, old.columns or ())):
        raise InputError("--align-to keeps the old model's columns, so --ignore cannot drop one; train without it")
    with table.naming_the_file():
        declared, match = by_position(table, {}), old.match([table.names[at] for at in table.candidates])
    places = {
        feature: table.candidates[at] for feature, at in zip(match.categories, match.category_columns, strict=True)
    }
    label = [at for at in [table.label] if at is not None and at in table.source.untyped | table.source.aside]
    census = counting(CensusForm(table.names, [*places.values(), *label], [], old=old))
    types = (old := old.with_gaps(reading.gaps)).column_types
    for feature, at in places.items():
        types[feature] = grown(old.categories[feature], census.tallies[at], columns[feature])
    said = UNDECLARED if table.label is None else declared.get(table.label, UNDECLARED)
    if table.label is not None:
        same = folded(table.names[table.label]) == folded(old.label_column or "")
        known = said.model_copy(update={"gaps": old.label.gaps or None}) if same else said
        coded = same and isinstance(old.label, Categories) and old.label.values and not said.type
        old = old if coded else replace(old, label=Types(table, census, {table.label: known}).label(table.label))
    insisted = {name: Declared(role="feature") for name in columns}
    return Draft(_with_places(old.retyped(types), table), declared=insisted, label=said)


def without_useless_numbers(
    draft: Draft, numbers: Array, sample: Array, gaps: Array, rows: int
) -> tuple[Draft, list[int]]:
    """Leave out serial numbers and nearly empty columns. `sample` holds the rows with the given `numbers`.

    Also returns the features that stay. One of a numbered set always does, so that vectors keep their length.
    """
    schema, names, useless = draft.schema, draft.schema.columns or [], {}
    for feature in np.flatnonzero(~kinds.are_numbered(names)).tolist():
        if draft.said(feature).role == "feature" or feature in schema.categories:
            continue
        if gaps[feature] >= kinds.NEARLY_EMPTY * rows:
            useless[names[feature]] = "nearly empty"
        elif kinds.is_serial(names[feature], sample[:, feature], numbers, rows):
            useless[names[feature]] = "serial numbers"
    if not (kept := [feature for feature, name in enumerate(names) if name not in useless]):
        return draft, list(range(schema.width))
    types = schema.column_types
    schema = replace(schema, columns=[names[at] for at in kept], gaps_allowed=schema.gaps_allowed[kept])
    return replace(draft, schema=schema.retyped([types[at] for at in kept]), left_out=draft.left_out | useless), kept


def with_checked_id(draft: Draft, ids: list[str]) -> Draft:
    """A guessed id was unique in the rows that were counted, and must be so in all."""
    if not draft.guessed_id or kinds.are_unique(ids):
        return draft
    left_out = draft.left_out | {draft.schema.id_column or "": _FREE_TEXT}
    return replace(draft, schema=replace(draft.schema, id_column=None), left_out=left_out)


def _with_places(schema: Schema, table: Table) -> Schema:
    return replace(
        schema,
        id_column=table.name(table.id),
        label_column=table.name(table.label),
        group_column=table.name(table.group),
        file_columns=None if table.source.is_array else table.names,
        key=table.source.key,
        layer=table.source.layer,
    )


def _has_fractions(tally: Tally) -> bool:
    """A column that is merely called "index" or "level_0" is then a measurement."""
    return any("." in text or "," in text for text in tally.texts)


def _role(at: int, tally: Tally, types: Types) -> str:
    """Either "number" or "category", or why the column is left out."""
    if (kind := types.kinds[at]) == "number":
        return kind
    values = types.values(at)
    filled = tally.rows - (tally.texts.total() - values.total())
    if kind == "empty" or filled <= (1 - kinds.NEARLY_EMPTY) * tally.rows:
        return "nearly empty"
    if kind == "date":
        return "dates"
    if any(len(text) > LONGEST_TEXT for text in values):
        return _FREE_TEXT
    if (distinct := len(kinds.distinct_values(values, declared=False))) == 1:
        return "one value"
    if kinds.has_few_values(distinct, filled):
        return "category"
    return _QUANTITIES if kinds.are_quantities(values) else _FREE_TEXT
