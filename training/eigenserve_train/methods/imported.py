"""`--coordinates`: an embedding that was made elsewhere, such as by UMAP or t-SNE."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.graphs.base import Graph
from eigenserve_train.methods.base import Embedding
from eigenserve_train.methods.tsne import median_of


def interpolating(coordinates: Array, of_row: Array, graph: Graph) -> Embedding:
    """New rows take a robust centre of their neighbours' coordinates."""
    means = point_means(coordinates, of_row)
    return Embedding(means, median_of(means, graph.neighbors), [], 0.0, means.mean(axis=0, dtype=np.float64))


def point_means(coordinates: Array, of_row: Array) -> Array:
    """From those of the rows. Equal rows take the mean of theirs."""
    points, counts = of_row[of_row >= 0], np.bincount(of_row[of_row >= 0])
    return np.stack(
        [np.bincount(points, column) / counts for column in coordinates[of_row >= 0].T], 1, dtype=np.float32
    )
