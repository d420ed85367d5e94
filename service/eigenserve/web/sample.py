"""A sample of the embedding, small enough to draw in a browser."""

from typing import Any

import numpy as np

from eigenserve.inputs.decoding import decoded
from eigenserve.model import Model

POINTS, AXES = 20_000, 10
_STEPS = 2000  # coordinates are sent as whole multiples of the spread divided by this


def atlas(model: Model) -> dict[str, Any]:
    catalog, total = model.catalog, model.manifest.rows
    rows = np.random.default_rng(0).choice(
        np.flatnonzero(catalog.points >= 0), min(catalog.in_graph, POINTS), replace=False
    )
    unit = model.spread / _STEPS
    axes = np.rint(model.coordinates_of(rows)[:, :AXES] / unit).astype(int).T
    labels = catalog.labels and catalog.labels.text(catalog.labels.codes[rows]).tolist()
    ids = catalog.names(rows).tolist()
    return {"model": model.id, "rows": total, "unit": unit, "axes": axes.tolist(), "ids": ids, "labels": labels}


def example_rows(model: Model, count: int = 3) -> list[Any]:
    """Rows to try the model on. Each is the mean of a neighbourhood, so that no training row is given away."""
    index, preprocessing = model.nystrom.index, model.preprocessing
    seeds = index.points(np.random.default_rng(0).integers(index.size, size=count))
    points = index.points(index.search(seeds, 10).ids).mean(axis=1, dtype=np.float64)
    scaled = points if preprocessing.basis is None else points @ preprocessing.basis.T
    return decoded(model.encoder, scaled / preprocessing.gain + preprocessing.center)
