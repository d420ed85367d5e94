"""Extending a random walk's eigenvectors to new rows, by one step of that walk."""

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.engines.extensions import Kernel, Walk
from eigenserve.errors import InputError
from eigenserve.matrices import with_values
from eigenserve_train.methods.base import Embedding, Problem
from eigenserve_train.methods.spectral import Coordinates

MIN_EIGENVALUE = 0.25
"""Nyström divides by μ. Where μ would be smaller, the walk is made lazy, which keeps the eigenvectors."""

_LEAST_EIGENVALUE, _RESIDUALS = 1e-5, 4  # a smaller μ, or one within so many of the solver's residuals, is 0


def stepping(problem: Problem, found: Coordinates, fading: Array, bias: Array, flow: Array) -> Embedding:
    """`found` has been scaled by `fading`. An edge to row j weighs `bias`ⱼ times its own, and `flow` sums those."""
    if problem.graph.given:
        return _on_given_graph(problem, found, fading, (bias / bias.max()).astype(np.float32))
    coordinates = found.vectors
    stays, walked = _lazy(found.values)
    values, loops = coordinates / walked.astype(np.float32), flow * stays
    for part in found.opened:  # a step of the walk leaves its place as it is
        (stays, walked), place = _lazy(part.values), part.place * fading
        values[part.rows] = place + (coordinates[part.rows] - place) / walked
        loops[part.rows] = flow[part.rows] * stays
    extension = Kernel(values, bias.astype(np.float32), loops.astype(np.float32), 0.0)
    return Embedding(coordinates, extension, found.values.tolist(), found.residual)


def _on_given_graph(problem: Problem, found: Coordinates, fading: Array, bias: Array) -> Embedding:
    """A new node never stays put, so its mean is divided by μ itself. A coordinate whose μ is 0 says nothing of it."""
    coordinates, floor = found.vectors, max(_LEAST_EIGENVALUE, _RESIDUALS * found.residual)

    def inverse(values: Array) -> Array:
        return np.divide(1, values, out=np.zeros(len(values), np.float32), where=np.abs(values) > floor)

    if not (gains := inverse(found.values)).any():
        raise InputError("the graph has no structure to embed: all of its leading eigenvalues are 0")
    if empty := np.count_nonzero(gains == 0):
        problem.corpus.progress.note(f"{empty} coordinate(s) have an eigenvalue of 0, and are left at 0. Lower --dim.")
    own = [(part, inverse(part.values), coordinates[part.rows] - part.place * fading) for part in found.opened]
    coordinates *= gains != 0
    values = coordinates * gains
    for part, gains, offsets in own:
        coordinates[part.rows] = part.place * fading + offsets * (gains != 0)
        values[part.rows] = part.place * fading + offsets * gains
    weights = problem.graph.weights.matrix
    totals = weights @ bias
    variances = np.abs(weights @ (bias * squared_norms(values)) / totals - squared_norms(coordinates))
    looseness = variances * (with_values(weights, np.square(weights.data, dtype=float)) @ bias**2 / totals / totals)
    return Embedding(
        coordinates, Walk(values, bias, looseness.astype(np.float32)), found.values.tolist(), found.residual
    )


def _lazy(values: Array) -> tuple[float, Array]:
    """The odds of staying put that lift the walk's eigenvalues to `MIN_EIGENVALUE`, and the lifted eigenvalues.

    A walk that stays put with probability p has the eigenvalues p + (1 − p) μ.
    """
    least = float(values.min())
    stays = (MIN_EIGENVALUE - least) / (1 - least) if least < MIN_EIGENVALUE else 0.0
    return stays / (1 - stays), stays + (1 - stays) * values
