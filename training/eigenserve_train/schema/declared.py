"""What the user says about columns, with options or in a schema file. What is not said is inferred."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from eigenserve.errors import InputError, quoted
from eigenserve.schema import Categories, ColumnType, Schema
from eigenserve.schema.names import MISSING, find_columns, locate_columns, missing_columns, numbered, vector_of
from eigenserve.schema.numbers import FORMAT_PATTERN
from eigenserve.schema.spelling import folded, word_of
from eigenserve.tables import Reading, Table

_GUIDE = """\
# Edit this file, and give it to `eigenserve train --schema`. What you delete is inferred again.
#
# role        "feature", "id", "label", "group" or "ignore"
# type        "number" or "category"
# format      1234.5 as the column shows it, such as "1.234,5" or "$1,234.5"
# gaps        what marks a gap, beside an empty cell, NA, n/a, null and NaN
# categories  every value. One that is listed here is no gap
# scale       "standard" for its standard deviation, "none", or a number to divide it by.
#             The columns of "series 1" share one standard deviation, as do those of "series 2"

"""
_CHOICES = {
    "format": 'write 1234.5 as the column shows it, such as "1.234,5" or "$1,234.5"',
    "scale": 'choose "standard", "none", "series 1", "series 2" and so on, or a number above 0',
}

Word = Annotated[str, BeforeValidator(word_of)]


class Declared(BaseModel, extra="forbid", frozen=True):
    """One column. The fields are those of a schema file."""

    role: Literal["feature", "id", "label", "group", "ignore"] | None = None
    type: Literal["number", "category"] | None = None
    format: Annotated[str, Field(pattern=FORMAT_PATTERN)] | None = None
    gaps: tuple[Word, ...] | None = None
    categories: Annotated[tuple[Word, ...], Field(min_length=1)] | None = None
    scale: (
        Annotated[str, Field(pattern=r"^(standard|none|series \d+)$")]
        | Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
        | None
    ) = None
    note: str = ""  # for whoever reads the file


class _File(BaseModel, extra="forbid"):
    columns: dict[str, Declared]


UNDECLARED = Declared()


def read_schema(path: Path) -> dict[str, Declared]:
    try:
        columns = _File.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).columns
        for role in "id", "label", "group":
            if len(names := [name for name, column in columns.items() if column.role == role]) > 1:
                raise InputError(f"{quoted(names[0])} and {quoted(names[1])} both have the role {role}", "keep one")
        return {name: _consistent(name, column) for name, column in columns.items()}
    except InputError as error:
        mistake = error
    except ValidationError as error:
        mistake = _explained(error.errors()[0])
    except ValueError as error:
        mistake = InputError(f"it is not TOML in UTF-8: {error}", "start from the file that `eigenserve schema` writes")
    mistake.file = str(path)
    raise mistake


def _consistent(name: str, column: Declared) -> Declared:
    if column.categories and len(set(column.categories)) < len(column.categories):
        raise InputError("a category is listed twice", "keep one", column=name)
    return column.model_copy(update={"type": "category"}) if column.categories and not column.type else column


def _explained(problem: Mapping[str, Any]) -> InputError:
    place = problem["loc"]
    if len(place) < 3:
        return InputError(f"{quoted(place[-1])}: {problem['msg']}", "give each column a table such as [columns.price]")
    if problem["type"] == "extra_forbidden":
        return InputError(
            f"there is no key {quoted(place[2])}", f"use {', '.join(Declared.model_fields)}", column=place[1]
        )
    return InputError(
        f"its {place[2]} cannot be {quoted(problem['input'])}", _CHOICES.get(place[2], problem["msg"]), column=place[1]
    )


def schema_text(schema: Schema, left_out: Mapping[str, str], *, features: bool) -> str:
    """The schema file, in the order of the data's columns."""
    names = schema.columns or numbered(schema.width)
    columns: dict[str, dict[str, Any]] = {name: {"role": "ignore", "note": why} for name, why in left_out.items()}
    if features:
        columns |= {
            name: {"role": "feature", **_keys(kind)} for name, kind in zip(names, schema.column_types, strict=True)
        }
    for role, name in ("id", schema.id_column), ("label", schema.label_column), ("group", schema.group_column):
        if name is not None:
            columns[name] = {"role": role, **(_keys(schema.label) if role == "label" else {})}
            columns[name].pop("categories", None)  # a label may have any number of classes
    order = {name: at for at, name in enumerate(schema.file_columns or ())}
    return _GUIDE + tomli_w.dumps({"columns": dict(sorted(columns.items(), key=lambda item: order.get(item[0], -1)))})


def _keys(kind: ColumnType) -> dict[str, Any]:
    own = (
        {"type": "category", "categories": kind.values}
        if isinstance(kind, Categories)
        else {"type": "number", "format": kind.format}
    )
    return own | {"gaps": kind.gaps} | ({} if kind.scale is None else {"scale": kind.scale})


def with_roles(reading: Reading, declared: Mapping[str, Declared]) -> Reading:
    """The readers must know of the id, the label and the group. An option overrules the file."""
    taken = {folded(name) for name in (reading.id, reading.label, reading.group, *reading.ignore) if name is not None}
    roles = {str(column.role): name for name, column in declared.items() if folded(name) not in taken}
    id_column, label, group = (
        roles.get(role) if given is None else given
        for role, given in (("id", reading.id), ("label", reading.label), ("group", reading.group))
    )
    features = [name for name, column in declared.items() if column.role == "feature"]
    return replace(reading, id=id_column, label=label, group=group, features=features)


def by_position(table: Table, declared: Mapping[str, Declared]) -> dict[int, Declared]:
    """The file's words for the table's columns, overruled by the options that it was opened with."""
    reading, found = table.reading, locate_columns(table.names, list(declared))
    if lacking := [
        name for name, at in zip(declared, found, strict=True) if at == MISSING and declared[name].role != "ignore"
    ]:
        raise missing_columns(lacking)
    columns = {at: column for at, column in zip(found, declared.values(), strict=True) if at != MISSING}
    roles = {table.id: "id", table.label: "label", table.group: "group"}
    for at, column in columns.items():
        if at in roles and column.role not in (None, roles[at]):
            columns[at] = Declared(format=column.format, gaps=column.gaps)
        elif at not in roles and column.role not in (None, "feature"):
            columns[at] = Declared(role="ignore", note="by the schema")
    for names, update in (
        (reading.numeric, {"role": "feature", "type": "number"}),
        (reading.categorical, {"role": "feature", "type": "category"}),
        (reading.ignore, {"role": "ignore", "note": "by --ignore"}),
    ):
        columns |= {at: columns.get(at, UNDECLARED).model_copy(update=update) for at in _positions(table.names, names)}
    usable = {*table.candidates, table.label}
    if unusable := [at for at, column in columns.items() if column.role == "feature" and at not in usable]:
        raise InputError("it cannot be a feature", "give it one role", column=table.names[min(unusable)])
    return columns


def named(asked: Iterable[str], known: Sequence[str]) -> list[str]:
    """The names in an option that may be repeated, or list several with commas."""
    whole = set(map(folded, known))
    return [name for words in asked for name in ([words] if folded(words) in whole else words.split(","))]


def _positions(names: Sequence[str], asked: Sequence[str]) -> list[int]:
    """A vector's name stands for all its columns."""
    if not asked:
        return []
    wanted = set(named(asked, names))
    items = [at for at, name in enumerate(names) if vector_of(name) in wanted]
    return [*items, *find_columns(names, sorted(wanted - {vector_of(names[at]) for at in items}))]
