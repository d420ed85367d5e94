"""`--edges`: the embedding of the user's graph, carried over to the rows' columns, so that a new row needs no edge."""

from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.extensions import Kernel
from eigenserve.errors import InputError, quoted
from eigenserve.schema.names import numbered
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.data.given.nodes import Nodes
from eigenserve_train.data.points import Points
from eigenserve_train.execution.progress import Progress
from eigenserve_train.maps.drawing import Drawing
from eigenserve_train.methods.base import Embedding
from eigenserve_train.methods.imported import point_means

_SHARPNESS = 2.0  # a neighbour's weight falls with this power of its distance, so a training row keeps its place


def matched(dataset: Dataset, ids: list[str] | None, nodes: Nodes, progress: Progress) -> tuple[Dataset, Array]:
    """The rows without those that have no edge, and each row's point in the graph. Rows without `ids` are numbered."""
    if nodes.names is None and nodes.size != dataset.size:
        raise InputError(f"the matrix of edges has {nodes.size:,} rows and no names, and the data has {dataset.size:,}")
    ids = ids if ids and nodes.names else numbered(dataset.size)
    point = dict(zip(nodes.ids, nodes.pairs.of_row.tolist(), strict=True))
    points = np.array([point.get(name, -1) for name in ids])
    if not len(joined := np.flatnonzero(points >= 0)):
        raise InputError(
            f"no edge names a row of the data: its nodes are like {quoted(nodes.ids[0])}, and the rows' ids like "
            f"{quoted(ids[0])}",
            "name the column of ids with --id",
        )
    if len(set(ids)) < len(ids) and len(np.unique(points[joined])) < len(joined):
        repeated = ids[joined[np.bincount(points[joined])[points[joined]].argmax()]]
        raise InputError(f"more than one row has the id {quoted(repeated)}, so its edges are ambiguous", "keep one")
    if strangers := len(point.keys() - set(ids)):
        progress.note(f"{strangers:,} node(s) have no row in the data. They only help to shape the embedding.")
    if len(alone := np.setdiff1d(np.flatnonzero(points < 0), dataset.skipped)):
        progress.note(
            f"{len(alone):,} isolated row(s), such as {quoted(ids[alone[0]])}, have no edge, so they are left out and "
            "have no coordinates. eigenserve embed places them by their columns."
        )
    skipped, blank = np.union1d(dataset.skipped, alone), np.setdiff1d(dataset.blank, alone)
    return replace(dataset, skipped=skipped, blank=blank), points


def carried_embedding(embedding: Embedding, nodes: Array, points: Points) -> Embedding:
    """`nodes` has each row's point in the graph. A new row takes a weighted mean of the rows that are like it."""
    coordinates = point_means(embedding.coordinates[nodes], points.of_row)
    ones = np.ones(len(coordinates), np.float32)
    return replace(
        embedding, coordinates=coordinates, extension=Kernel(coordinates, ones, ones, _SHARPNESS), carried=True
    )


def carried_drawing(drawing: Drawing, nodes: Array, points: Points) -> Drawing:
    """Equal rows take the first one's place, since the mean of two might lie between the clusters."""
    first = nodes[points.first_row]
    places = drawing.map and replace(drawing.map, values=drawing.map.values[first])
    return Drawing(places, None if drawing.clusters is None else drawing.clusters[first])
