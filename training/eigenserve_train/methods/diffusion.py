"""Diffusion maps (Coifman and Lafon, 2006)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenserve.engines.extensions import Kernel
from eigenserve.errors import InputError
from eigenserve_train.methods.base import Embedding, Problem
from eigenserve_train.methods.spectral import spectral_coordinates
from eigenserve_train.solvers.sparse import scaled

MIN_EIGENVALUE = 0.25
"""Nyström divides by μ. Where μ would be smaller, the walk is made lazy, which keeps the eigenvectors."""


@dataclass(frozen=True)
class Diffusion:
    name: ClassVar[str] = "diffusion"
    distributed: ClassVar[bool] = True

    alpha: float = 1.0
    time: float = 1.0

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
        coordinates = found.vectors
        coordinates *= np.abs(found.values) ** self.time

        lazy = max(0.0, (MIN_EIGENVALUE - found.values.min()) / (1 - min(found.values.min(), 0.5)))
        values = coordinates.copy()
        # An island is constant, so a step of the walk leaves it as it is.
        np.divide(values, lazy + (1 - lazy) * found.values, out=values, where=problem.graph.mainland[:, None])
        extension = Kernel(values, bias.astype(np.float32), (flow * lazy / (1 - lazy)).astype(np.float32), 0.0)
        return Embedding(coordinates, extension, found.values.tolist(), found.residual)
