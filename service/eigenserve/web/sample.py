"""The training rows as the pages draw them: a sample that is small enough for a browser, and made-up examples."""

import base64
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Labels
from eigenserve.inputs.decoding import decoded
from eigenserve.model import Model

DOTS = 20_000
_VALUES, _LEAST_DOTS = 2**19, 2000  # a model of many dimensions gets fewer dots, so that every axis can be sent
_CANDIDATES = 2**20  # rows among which small groups are sought
_GROUP_DOTS = 25  # that each class and cluster gets first
_SCALE_TAIL = 0.01  # of a measurement at each end lies beyond its colour scale
_EXAMPLE_NEIGHBOURS = 10


def map_sample(model: Model, dots: int | None = None) -> dict[str, Any]:
    """What `map/panel.js` draws. Its counts are of all the rows."""
    drawable, labels = np.flatnonzero(model.catalog.points >= 0), model.catalog.labels
    rows = _sampled(model, drawable, dots or int(np.clip(_VALUES // model.dim, _LEAST_DOTS, DOTS)))
    return {
        "model": model.id,
        "rows": len(drawable),
        "label": labels and {"name": model.manifest.label_column or "Label", **_key(labels, drawable, rows)},
        "cluster_sizes": None
        if model.clusters is None
        else [*enumerate(np.bincount(model.clusters[drawable]).tolist())],
        "points": training_points(model, rows),
    }


def training_points(model: Model, rows: Array) -> dict[str, Any]:
    labels = model.catalog.labels
    return points(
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


def example_rows(model: Model, count: int = 3) -> list[Any]:
    """Rows to try the model on. Each is the mean of a neighbourhood, so that no training row is given away."""
    index, preprocessing = model.nystrom.index, model.preprocessing
    seeds = index.points(np.random.default_rng(0).integers(index.size, size=count))
    means = index.points(index.search(seeds, _EXAMPLE_NEIGHBOURS).ids).mean(axis=1, dtype=np.float64)
    scaled = means if preprocessing.basis is None else means @ preprocessing.basis.T
    return decoded(model.encoder, scaled / preprocessing.gain + preprocessing.center)


def _sampled(model: Model, drawable: Array, dots: int) -> Array:
    """Rows in random order. A uniform sample would miss small groups, which are often what is looked for."""
    random, labels = np.random.default_rng(0), model.catalog.labels
    rows = random.choice(drawable, min(len(drawable), _CANDIDATES), replace=False)
    favoured = np.zeros(len(rows), bool)
    for groups in model.clusters, None if labels is None or labels.measured else labels.codes:
        if groups is not None:
            _, group, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
            order = np.argsort(group, kind="stable")
            rank = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            favoured[order[rank < min(_GROUP_DOTS, dots // (2 * len(sizes)))]] = True
    return random.permutation(rows[np.argsort(~favoured, kind="stable")[:dots]])


def _label_values(labels: Labels, codes: Array) -> Array:
    """Text for a class, a number for a measurement, and None where there is neither."""
    return labels.text(codes) if labels.values is None else np.where(codes < 0, np.array(None), labels.values[codes])


def _key(labels: Labels, drawable: Array, rows: Array) -> dict[str, Any]:
    """For the legend: a measurement's range, or the size of each class that is drawn."""
    codes = labels.codes[drawable]
    codes = codes[codes >= 0]
    if labels.values is not None and len(codes):
        low, high = np.quantile(labels.values[codes], [_SCALE_TAIL, 1 - _SCALE_TAIL], method="nearest").tolist()
        return {"low": low, "high": high}
    drawn = np.intersect1d(labels.codes[rows], codes)
    return {"classes": [*zip(labels.text(drawn).tolist(), np.bincount(codes)[drawn].tolist(), strict=True)]}
