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
    origin: Array | None = None  # (dim,) the centre, where that is not 0

    @property
    def centre(self) -> Array:
        return np.zeros(self.coordinates.shape[1]) if self.origin is None else self.origin

    @property
    def spread(self) -> float:
        """The coordinates' RMS distance from their centre, which every error is a fraction of."""
        offsets = self.coordinates - self.centre.astype(np.float32)
        return float(np.sqrt(squared_norms(offsets).mean(dtype=np.float64))) or 1.0

    def mapped(self, matrix: Array, shift: Array) -> Self:
        coordinates, origin = (self.coordinates @ matrix + shift).astype(np.float32), self.centre @ matrix + shift
        return replace(self, coordinates=coordinates, extension=self.extension.mapped(matrix, shift), origin=origin)
