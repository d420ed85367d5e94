"""Locally linear embedding (Roweis and Saul, 2000)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import eye_array

from eigenserve.arrays import Array
from eigenserve.cpus import in_chunks
from eigenserve.engines.extensions.barycentric import RIDGE, Barycentric, reconstruction_weights
from eigenserve.errors import InputError
from eigenserve_train.methods.base import Embedding, Method, Problem, option
from eigenserve_train.methods.spectral import spectral_coordinates
from eigenserve_train.solvers.eigen import can_factor
from eigenserve_train.solvers.sparse import from_lists

FIRM_RIDGE = 0.05
"""For graphs too dense to factor. There the usual ridge leaves too many eigenvalues near 0 to tell apart."""

_BLOCK_ROWS = 4096  # whose weights one task solves for


@dataclass(frozen=True)
class Lle(Method):
    name = "lle"
    spectrum_title = "Error in rebuilding"
    spectrum_meaning = "How badly neighbours rebuild each coordinate. Smaller is smoother."
    default_neighbors = 12  # a row's recipe holds only where the data is about flat

    ridge: float | None = option(None, "regularises the weights")

    def __post_init__(self) -> None:
        if self.ridge is not None and not 0 < self.ridge < np.inf:
            raise InputError("--ridge must be above 0")

    def embed(self, problem: Problem) -> Embedding:
        """The coordinates that each row's reconstruction weights W rebuild best: least ‖(I − W) y‖."""
        if problem.corpus.vectors is None:
            raise InputError(
                "--method lle rebuilds a row from its neighbours, so it needs the distance between every two rows",
                "choose another --method",
            )
        index, neighbors, component = problem.corpus.index, problem.graph.neighbors, problem.graph.component
        # A chosen row that only ties with the radius carries no edge, and may lie in another component.
        neighbors = np.where(component[neighbors] == component[:, None], neighbors, neighbors[:, :1])
        firm = self.ridge is None and not can_factor(problem.graph.weights.matrix)
        ridge = self.ridge or (FIRM_RIDGE if firm else RIDGE)
        if firm:
            problem.corpus.progress.note(f"The graph is large and high-dimensional, so LLE uses --ridge {ridge}.")

        def weights(rows: slice) -> Array:
            points, ids = index.points(np.arange(rows.start, rows.stop)), neighbors[rows]
            return reconstruction_weights(index, points, ids, np.full(ids.shape, ridge))

        rebuilt = from_lists(
            neighbors, np.vstack(in_chunks(weights, index.size, _BLOCK_ROWS, problem.corpus.workers.count))
        )
        rebuilt.sum_duplicates()
        error = eye_array(index.size, format="csr") - rebuilt
        found = spectral_coordinates(problem, error, np.ones(index.size), gram=True)
        return Embedding(
            found.vectors,
            Barycentric(found.vectors, ridge, interpolating=firm),
            (1 - found.values).tolist(),
            found.residual,
        )
