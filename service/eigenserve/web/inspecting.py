"""What the explorer asks about the training rows: a group of them, one of them, or one of their columns."""

from typing import Any

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.decoding import Decoder
from eigenserve.model import Model
from eigenserve.web.sample import drawn_rows_of, measurement_key, training_points

_LISTED_COLUMNS = 128  # a wider row's own values are not shown
_OFFERED_COLUMNS = 5000
_HELD_VALUES = 2**20


def listed_columns(model: Model) -> Decoder | None:
    """Where a row's values are few enough to read."""
    columns = model.reference.decoder
    if columns is None or columns.encoding.projection or model.width > _LISTED_COLUMNS:
        return None
    return columns if columns.meaningful else None


def colour_columns(model: Model) -> list[tuple[int, str]]:
    """The positions and the names of those that the map can be coloured by."""
    if (columns := model.reference.decoder) is None:
        return []
    features = columns.encoding.projection.used if columns.encoding.projection else np.arange(model.width)
    return [(at, columns.title(at)) for at in features[:_OFFERED_COLUMNS].tolist()]


def column(model: Model, feature: int) -> dict[str, Any]:
    """Its value for each dot, with the legend's key."""
    if feature not in dict(colour_columns(model)):
        raise InputError("the model has no such column")
    columns, points = model.by_columns.decoder, model.catalog.points[drawn_rows_of(model)]
    parts = spans(len(points), 1 + _HELD_VALUES // model.reference.values)
    values = np.concatenate([columns.column(columns.scaled(points[part]), feature) for part in parts])
    cells = columns.spelled(columns.rounded(values, np.array(feature)), np.array(feature))
    if feature not in model.schema.categories:
        return {"values": cells.tolist(), **measurement_key(values)}
    names, counts = np.unique(cells, return_counts=True)
    return {"values": cells.tolist(), "classes": [*zip(names.tolist(), counts.tolist(), strict=True)]}


def group(model: Model, rows: Array | None, cluster: int | None) -> dict[str, Any]:
    """Of those training rows, or of a whole cluster."""
    if rows is None:
        rows = np.flatnonzero(False if model.clusters is None or cluster is None else model.clusters == cluster)
    if not len(rows) or rows.min() < 0 or rows.max() >= model.manifest.rows or model.catalog.points[rows].min() < 0:
        raise InputError("these are no rows of the map")
    return {"size": len(rows := np.unique(rows)), **model.explainer.describe(rows).in_words()}


def training_row(model: Model, name: str) -> dict[str, Any]:
    """The first with that id, and its values."""
    row = model.catalog.row_named(name.strip())
    if row is None or model.catalog.points[row] < 0:
        raise InputError(f"no training row on the map has the id {quoted(name)}")
    found: dict[str, Any] = {"points": training_points(model, np.array([row]))}
    if columns := listed_columns(model):
        every = np.arange(model.width)
        values = columns.values(columns.scaled(model.catalog.points[[row]]))
        found["values"] = columns.spelled(columns.rounded(values, every), every)[0].tolist()
    return found
