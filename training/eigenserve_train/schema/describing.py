"""What became of each column, for `train` to print and the manifest to keep."""

from collections.abc import Mapping
from typing import Any

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Labels
from eigenserve.errors import quoted
from eigenserve.schema import Categories, ColumnType, Schema
from eigenserve.schema.spelling import folded, is_gap

_NAMES_SHOWN = 5


def describe_roles(
    schema: Schema, left_out: Mapping[str, str], gaps: Array, labels: Labels | None
) -> list[dict[str, Any]]:
    """One entry for all the columns that were treated alike. `gaps` counts each feature's."""
    alike: dict[tuple[str, str], list[str]] = {}
    types = schema.column_types
    total = sum(count for count, kind in zip(gaps.tolist(), types, strict=True) if not isinstance(kind, Categories))
    for feature in sorted(range(schema.width), key=schema.categories.__contains__):
        if isinstance(kind := types[feature], Categories):
            role, details, filled = "category", [f"{len(kind.values)} values", *_surprises(kind)], gaps[feature]
        else:
            role, details, filled = "number", [], total
        details += [f"{filled:,} gap(s) filled", *_markers(kind)] if gaps[feature] else []
        alike.setdefault((role, "; ".join(details)), []).append(str(schema.name(feature)))
    for role, column in ("id", schema.id_column), ("label", schema.label_column), ("group", schema.group_column):
        if column is not None:
            alike[role, _label_detail(labels, schema.label) if role == "label" else ""] = [column]
    for name, why in left_out.items():
        alike.setdefault(("left out", why), []).append(name)
    return [
        {"columns": columns[:_NAMES_SHOWN], "count": len(columns), "role": role, "detail": detail}
        for (role, detail), columns in alike.items()
    ]


def _markers(kind: ColumnType) -> list[str]:
    return [f"{' or '.join(map(quoted, kind.gaps))} marks a gap"] if kind.gaps else []


def _surprises(kind: Categories) -> list[str]:
    """Values that could have been taken for a gap, or for each other."""
    said = [f"{quoted(value)} is a value, and no gap" for value in kind.values if is_gap(value)]
    cased = [value for value, key in zip(kind.values, kind.keys, strict=True) if key != folded(value)]
    return [*said, f"letter case tells {quoted(cased[0])} from other values"] if cased else said


def _label_detail(labels: Labels | None, kind: ColumnType) -> str:
    if labels is None:
        return ""
    own = _surprises(kind) if isinstance(kind, Categories) else []
    unknown = _markers(kind) if (labels.codes < 0).any() else []
    return "; ".join(["a measurement" if labels.measured else f"{len(labels.names):,} classes", *own, *unknown])
