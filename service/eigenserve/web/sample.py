"""The training rows as the pages draw them: a sample that is small enough for a browser."""

import base64
from collections.abc import Iterator
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Labels
from eigenserve.model import Model

_DOTS = 20_000
_VALUES, _LEAST_DOTS = 2**19, 2000  # a model of many dimensions gets fewer dots, so that every axis can be sent
_CANDIDATES = 2**20  # rows among which small groups are sought
_GROUP_DOTS, _FAVOURED_SHARE = 25, 1 / 8  # each group gets this many first, if all then take no more than this share
_GRID = 32  # squares along the map's longer side
_SCALE_TAIL = 0.01  # of a measurement at each end lies beyond its colour scale


def map_sample(model: Model, dots: int | None = None) -> dict[str, Any]:
    """What `map/panel.js` draws. Its counts are of all the rows."""
    drawable, labels, rows = np.flatnonzero(model.catalog.points >= 0), model.catalog.labels, drawn_rows_of(model, dots)
    return {
        "model": model.id,
        "rows": len(drawable),
        "label": labels and {"name": model.manifest.label_column or "Label", **_key(labels, drawable, rows)},
        "cluster_sizes": None
        if model.clusters is None
        else [each for each in enumerate(np.bincount(model.clusters[drawable]).tolist()) if each[1]],
        "points": training_points(model, rows),
    }


def drawn_rows_of(model: Model, dots: int | None = None) -> Array:
    """The same ones each time."""
    dots = dots or int(np.clip(_VALUES // model.dim, _LEAST_DOTS, _DOTS))
    return _sampled(model, np.flatnonzero(model.catalog.points >= 0), dots)


def training_points(model: Model, rows: Array) -> dict[str, Any]:
    labels = model.catalog.labels
    return {"rows": rows.tolist()} | points(
        model.catalog.names(rows),
        model.coordinates_of(rows),
        None if labels is None else _label_values(labels, labels.codes[rows]),
        None if model.map is None else model.map[rows],
        None if model.clusters is None else model.clusters[rows],
    )


def points(
    ids: Array, coordinates: Array, labels: Array | None, places: Array | None, clusters: Array | None
) -> dict[str, Any]:
    """Any rows, as `map/points.js` reads them."""
    return {
        "ids": ids.tolist(),
        "coordinates": packed(coordinates),
        "labels": None if labels is None else labels.tolist(),
        "map": None if places is None else packed(places),
        "clusters": None if clusters is None else clusters.tolist(),
    }


def packed(values: Array) -> list[str]:
    """Each column as the base64 of its float32s."""
    return [base64.b64encode(column.astype("<f4").tobytes()).decode() for column in values.T]


def _sampled(model: Model, drawable: Array, dots: int) -> Array:
    """Rows in random order. A uniform sample would miss small groups, which are often what is looked for."""
    random = np.random.default_rng(0)
    rows = random.choice(drawable, min(len(drawable), _CANDIDATES), replace=False)
    favoured = np.zeros(len(rows), bool)
    for groups in _groupings(model, rows):
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        rank = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)  # within the group
        each = min(_GROUP_DOTS, int(_FAVOURED_SHARE * dots / len(sizes)))
        favoured[np.argsort(group, kind="stable")[rank < each]] = True
    return random.permutation(rows[np.argsort(~favoured, kind="stable")[:dots]])


def _groupings(model: Model, rows: Array) -> Iterator[Array]:
    """The rows' squares on the map, their clusters and their classes."""
    if model.map is not None:
        places = model.map[rows]
        squares = _GRID * (places - places.min(axis=0)) / (np.ptp(places, axis=0).max() or 1)
        yield squares.astype(int) @ [_GRID + 1, 1]
    if model.clusters is not None:
        yield model.clusters[rows]
    if (labels := model.catalog.labels) and not labels.measured:
        yield labels.codes[rows]


def _label_values(labels: Labels, codes: Array) -> Array:
    """Text for a class, a number for a measurement, and None where there is neither."""
    return labels.text(codes) if labels.values is None else np.where(codes < 0, np.array(None), labels.values[codes])


def measurement_key(values: Array) -> dict[str, Any]:
    low, high = np.quantile(values, [_SCALE_TAIL, 1 - _SCALE_TAIL], method="nearest").tolist()
    return {"low": low, "high": high} if low < high else {"low": float(values.min()), "high": float(values.max())}


def _key(labels: Labels, drawable: Array, rows: Array) -> dict[str, Any]:
    """For the legend: a measurement's range, or the size of each class that is drawn."""
    codes = labels.codes[drawable]
    codes = codes[codes >= 0]
    if labels.values is not None and len(codes):
        return measurement_key(labels.values[codes])
    drawn = np.intersect1d(labels.codes[rows], codes)
    return {"classes": [*zip(labels.text(drawn).tolist(), np.bincount(codes)[drawn].tolist(), strict=True)]}
