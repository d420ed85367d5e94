"""Diffusion maps (Coifman and Lafon, 2006)."""

from dataclasses import dataclass

import numpy as np

from eigenserve.errors import InputError
from eigenserve_train.methods.base import Embedding, Method, Problem, option
from eigenserve_train.methods.spectral import spectral_coordinates
from eigenserve_train.methods.stepping import MIN_EIGENVALUE, stepping
from eigenserve_train.solvers.sparse import scaled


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

        return stepping(problem, found, fading, bias, flow)
