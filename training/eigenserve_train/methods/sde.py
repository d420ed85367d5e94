"""Semidefinite embedding (Weinberger, Sha and Saul, 2004): pull the rows apart while every edge keeps its length."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.engines.attachment import MatchingRule
from eigenserve.engines.extensions.barycentric import RIDGE, Barycentric
from eigenserve.errors import InputError
from eigenserve_train.data.pca import signs
from eigenserve_train.graphs import GraphKind
from eigenserve_train.graphs.bmatching import BMatching, matched_graph
from eigenserve_train.graphs.lengths import edge_lengths
from eigenserve_train.methods.base import Embedding, Method, Problem, option
from eigenserve_train.solvers.eigen import largest_eigenpairs
from eigenserve_train.solvers.operators import Operator, Wanted
from eigenserve_train.solvers.semidefinite import Links, unfold_exactly, unfold_in_basis
from eigenserve_train.solvers.sparse import Matrix, Square, scaled

EXACT_ROWS = 120
"""Up to this many rows the whole program is solved."""
BASIS = 32
"""Above that, it is solved in this many of the graph's smoothest functions."""
MAX_DIM = 60
"""The basis must hold every coordinate, and the program grows with the fourth power of its size."""

_SPARE_FUNCTIONS = 4  # in the basis, beyond the coordinates
_BLOCK_EDGES = 65_536  # measured at once

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sde(Method):
    name = "sde"
    spectrum_title = "Share of the variance"
    spectrum_meaning = "Each coordinate's share of the variance. Where it falls to 0, the data has no more."
    default_neighbors = 10  # an edge across a fold keeps it folded
    slow = True

    rounds: int = option(0, "alternate with b-matching this often")

    def check(self, graph: GraphKind, dim: int) -> None:
        if dim > MAX_DIM:
            raise InputError(f"--method sde gives up to {MAX_DIM} dimensions; lower --dim")
        if self.rounds < 0:
            raise InputError("--rounds must be 0 or more")
        if self.rounds and not isinstance(graph, BMatching):
            raise InputError("--rounds alternates SDE with b-matching; add --graph bmatching")

    def embed(self, problem: Problem) -> Embedding:
        """With `rounds`, alternate with b-matching and keep the round of least cost.

        The matching step minimises d² in the input plus d² in the last embedding. A round's cost is the share of
        tr(K) that lies outside the kept coordinates.
        """
        embeddings, rule = [_unfold(problem)], problem.graph.rule
        if not (self.rounds and isinstance(rule, MatchingRule)):
            return embeddings[0]
        from eigenserve_train.solvers.matching.solving import match  # OR-Tools is slow to import

        between = problem.corpus.costs()
        log.info("round 0: cost %.4f", _cost(embeddings[0]))
        for number in range(1, self.rounds + 1):
            adjacency = match(between.plus(embeddings[-1].coordinates / problem.length), rule.b).adjacency
            embeddings.append(_unfold(replace(problem, graph=matched_graph(adjacency, rule, ""))))
            log.info("round %d: cost %.4f", number, _cost(embeddings[-1]))
        costs = [_cost(embedding) for embedding in embeddings]
        listed = ", ".join(f"{cost:.4f}" for cost in costs)
        problem.corpus.progress.note(f"Alternation's cost by round, from 0: {listed}. Kept round {np.argmin(costs)}.")
        return embeddings[np.argmin(costs)]


def _cost(embedding: Embedding) -> float:
    return 1 - sum(embedding.spectrum)


def _unfold(problem: Problem) -> Embedding:
    lengths = edge_lengths(problem.graph, problem.corpus)
    upper, size = sparse.triu(lengths, format="coo"), lengths.shape[0]
    unit = np.sqrt(np.mean(upper.data**2))
    links = Links(upper.row, upper.col, (upper.data / unit) ** 2)
    if size <= EXACT_ROWS:
        placed = unfold_exactly(links, size)
    else:
        placed = unfold_in_basis(links, _basis(problem, lengths), problem.dim)
    parts = spans(len(links.low), _BLOCK_EDGES)
    kept = np.concatenate([squared_norms(placed[links.low[part]] - placed[links.high[part]]) for part in parts])
    strain = np.linalg.norm(np.sqrt(kept) - np.sqrt(links.squares)) / np.sqrt(len(kept))
    variances = squared_norms(placed.T)
    coordinates = placed[:, : problem.dim] * unit * problem.length
    coordinates = (coordinates * signs(coordinates)).astype(np.float32)
    spectrum = (variances[: problem.dim] / variances.sum()).tolist()
    return Embedding(coordinates, Barycentric(coordinates, RIDGE, interpolating=True), spectrum, float(strain))


def _basis(problem: Problem, lengths: Matrix) -> Array:
    """The smoothest functions on the graph: its Laplacian eigenvectors, centred."""
    joined = (lengths > 0).astype(np.float64)
    root = np.sqrt(joined.sum(axis=1))
    operator = Operator(
        Square.of(scaled(joined, 1 / root)), False, np.zeros(len(root), int), root / np.linalg.norm(root)
    )
    count = max(BASIS, problem.dim + _SPARE_FUNCTIONS)
    basis = largest_eigenpairs(operator, Wanted(count), problem.seed, problem.corpus.workers).vectors / root[:, None]
    return np.asarray(basis - basis.mean(axis=0))
