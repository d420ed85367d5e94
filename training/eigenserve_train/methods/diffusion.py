"""Diffusion maps (Coifman and Lafon, 2006)."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.engines.attachment import GivenRule
from eigenserve.engines.extensions import Kernel, Walk
from eigenserve.errors import InputError
from eigenserve.matrices import with_values
from eigenserve_train.methods.base import Embedding, Method, Problem, option
from eigenserve_train.methods.spectral import Coordinates, spectral_coordinates
from eigenserve_train.solvers.sparse import scaled

MIN_EIGENVALUE = 0.25
"""Nyström divides by μ. Where μ would be smaller, the walk is made lazy, which keeps the eigenvectors."""

_LEAST_EIGENVALUE, _RESIDUALS = 1e-5, 4  # a smaller μ, or one within so many of the solver's residuals, is 0


class RandomWalk(Method):
    """The methods whose spectrum is a random walk's eigenvalues μ."""

    spectrum_meaning = "Each coordinate's eigenvalue. Smaller is smoother, and a jump marks a natural --dim."
    distributed = True

    def charted(self, spectrum: list[float]) -> list[float]:
        return [1 - value for value in spectrum]

    def advice(self, spectrum: list[float]) -> list[str]:
        if spectrum[-1] < MIN_EIGENVALUE:
            return ["The last coordinates vary from one neighbour to the next. Lower --dim or --neighbors."]
        return []


@dataclass(frozen=True)
class Diffusion(RandomWalk):
    name = "diffusion"

    alpha: float = option(1.0, "1 removes the density, 0 keeps it")
    time: float = option(1.0, "steps of the walk")

    def __post_init__(self) -> None:
        if not (0 <= self.alpha <= 1 and 0 <= self.time < np.inf):
            raise InputError("--alpha must lie from 0 to 1, and --time must be 0 or more")

    def embed(self, problem: Problem) -> Embedding:
        """Coordinates μᵗψ, with Pψ = μψ for the walk p(i, j) ∝ K(i, j) / qⱼ^α, and q the kernel's row sums."""
        kernel = problem.graph.weights.matrix.astype(np.float64)
        bias = kernel.sum(axis=1) ** -self.alpha
        flow = kernel @ bias
        mass = bias * flow
        symmetric = scaled(kernel, bias / np.sqrt(mass))
        del kernel
        found = spectral_coordinates(problem, symmetric, mass)
        coordinates, fading = found.vectors, np.abs(found.values) ** self.time
        coordinates *= fading

        if isinstance(problem.graph.rule, GivenRule):
            return _on_given_graph(problem, found, fading, (bias / bias.max()).astype(np.float32))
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
