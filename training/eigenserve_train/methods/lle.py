"""Locally linear embedding (Roweis and Saul, 2000)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import eye_array

from eigenserve.arrays import Array
from eigenserve.cpus import in_chunks
from eigenserve.extensions.barycentric import Barycentric, reconstruction_weights
from eigenserve_train.embedding import Embedding, Problem
from eigenserve_train.sparse import from_lists
from eigenserve_train.spectral import spectral_coordinates


@dataclass(frozen=True)
class Lle:
    name: ClassVar[str] = "lle"
    distributed: ClassVar[bool] = False

    def embed(self, problem: Problem) -> Embedding:
        """The coordinates that each row's reconstruction weights W rebuild best: least ‖(I − W) y‖."""
        index, neighbors, component = problem.corpus.index, problem.graph.neighbors, problem.graph.component
        # A chosen row that only ties with the radius carries no edge, and may lie in another component.
        neighbors = np.where(component[neighbors] == component[:, None], neighbors, neighbors[:, :1])

        def weights(rows: slice) -> Array:
            return reconstruction_weights(index, index.points(np.arange(rows.start, rows.stop)), neighbors[rows])

        rebuilt = from_lists(neighbors, np.vstack(in_chunks(weights, index.size, 4096, problem.corpus.workers.count)))
        rebuilt.sum_duplicates()
        error = eye_array(index.size, format="csr") - rebuilt
        found = spectral_coordinates(problem, error, np.ones(index.size), gram=True)
        return Embedding(found.vectors, Barycentric(found.vectors), (1 - found.values).tolist(), found.residual)
