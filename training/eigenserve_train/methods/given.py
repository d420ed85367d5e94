"""`--coordinates`: an embedding that was made elsewhere, such as by UMAP or t-SNE."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.tables import Reading, Table
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.data.points import Points
from eigenserve_train.graphs.base import Graph
from eigenserve_train.methods.base import Embedding
from eigenserve_train.methods.tsne import median_of


def read_coordinates(path: Path, dataset: Dataset) -> Array:
    """(rows, dim), matched to the data by id where both have ids, and otherwise by position."""
    reading = Reading()
    for name in ("id", "label"):
        column = getattr(dataset.layout, f"{name}_column")
        if column and Table(path, reading).has(column):
            reading = replace(reading, **{name: column})
    batches = list(Table(path, reading).batches())
    if (count := sum(len(batch.values) for batch in batches)) != dataset.size:
        raise InputError(f"{path} has {count} rows, but the data has {dataset.size}; give one for each")
    coordinates = np.concatenate([batch.values for batch in batches]).astype(np.float64)
    if not 1e-15 < np.abs(coordinates).max() < 1e15:
        raise InputError(f"{path}: the largest coordinate must lie between 1e-15 and 1e15; rescale them")
    ids = [text for batch in batches for text in batch.ids or []]
    if not ids or dataset.ids is None or ids == dataset.ids:
        return coordinates
    position = {text: at for at, text in enumerate(ids)}
    if len(position) < len(ids):
        raise InputError(f"{path} repeats an id and is in another order than the data; give it the data's order")
    if missing := [text for text in dataset.ids if text not in position]:
        raise InputError(f"{path} has no row for the id {quoted(missing[0])}")
    return coordinates[[position[text] for text in dataset.ids]]


def interpolating(coordinates: Array, points: Points, graph: Graph) -> Embedding:
    """Equal rows take the mean of their coordinates; new rows, a robust centre of their neighbours'."""
    counts = np.bincount(points.of_row)
    means = np.stack([np.bincount(points.of_row, column) / counts for column in coordinates.T], axis=1)
    means = means.astype(np.float32)
    return Embedding(means, median_of(means, graph.neighbors), [], 0.0, means.mean(axis=0, dtype=np.float64))
