"""Laplacian eigenmaps (Belkin and Niyogi, 2003), by the largest eigenvalues μ = 1 − λ (Jansen et al., 2017)."""

from dataclasses import dataclass

from eigenserve_train.methods.base import Embedding, Problem
from eigenserve_train.methods.diffusion import Diffusion, RandomWalk


@dataclass(frozen=True)
class Laplacian(RandomWalk):
    name = "laplacian"

    def embed(self, problem: Problem) -> Embedding:
        """ψ = D^(−1/2) u: the diffusion map of the plain random walk, at time 0."""
        return Diffusion(alpha=0.0, time=0.0).embed(problem)
