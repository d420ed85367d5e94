"""`--coordinates`: an embedding that was made elsewhere, such as by UMAP or t-SNE."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.data.points import Points
from eigenserve_train.graphs.base import Graph
from eigenserve_train.methods.base import Embedding
from eigenserve_train.methods.tsne import median_of


def interpolating(coordinates: Array, points: Points, graph: Graph) -> Embedding:
    """Equal rows take the mean of their coordinates; new rows, a robust centre of their neighbours'."""
    in_graph = points.of_row >= 0
    of_row, counts = points.of_row[in_graph], np.bincount(points.of_row[in_graph])
    means = np.stack([np.bincount(of_row, column) / counts for column in coordinates[in_graph].T], axis=1)
    means = means.astype(np.float32)
    return Embedding(means, median_of(means, graph.neighbors), [], 0.0, means.mean(axis=0, dtype=np.float64))
