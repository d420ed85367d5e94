"""An exact embedding, and what a method is given to compute one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.engines.extensions import Extension
from eigenserve_train.graphs.base import Graph
from eigenserve_train.search.corpus import Corpus


@dataclass(frozen=True)
class Problem:
    graph: Graph
    corpus: Corpus
    dim: int
    seed: int
    length: float  # the unit, in coordinates, of a distance of 1 between points


@dataclass(frozen=True)
class Embedding:
    coordinates: Array  # (distinct rows, dim) float32
    extension: Extension
    spectrum: list[float]  # one value for each coordinate, in the method's own terms
    residual: float  # the solver's, as checked

    @property
    def norm(self) -> float:
        """The coordinates' RMS norm, which every error is a fraction of."""
        return float(np.sqrt(squared_norms(self.coordinates).mean(dtype=np.float64))) or 1.0

    def mapped(self, matrix: Array, shift: Array) -> Self:
        coordinates = (self.coordinates @ matrix + shift).astype(np.float32)
        return replace(self, coordinates=coordinates, extension=self.extension.mapped(matrix, shift))
