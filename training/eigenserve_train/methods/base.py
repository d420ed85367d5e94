"""What a method is, what it is given, and the exact embedding that it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from eigenserve.arrays import Array, around_median, squared_norms
from eigenserve.engines.extensions import Extension
from eigenserve_train.graphs import GraphKind
from eigenserve_train.graphs.base import Graph
from eigenserve_train.graphs.far_groups import FarGroups
from eigenserve_train.graphs.thinned import Thinned, thin
from eigenserve_train.search.corpus import Corpus

REMOTE, _MOST_ROWS = 10, 0.9
"""The spread leaves out rows beyond this many times the radius that holds most rows. A few would set it alone."""


@dataclass(frozen=True)
class Precedent:
    """What the model of `--align-to` makes of some of the points."""

    ids: Array
    coordinates: Array
    centre: Array
    map: Array | None
    clusters: Array | None


@dataclass(frozen=True)
class Problem:
    graph: Graph
    corpus: Corpus
    dim: int
    seed: int
    length: float  # the unit, in coordinates, of a distance of 1 between points
    far: FarGroups
    precedent: Precedent | None
    textbook: bool  # no eigenvector is skipped, and no group of rows is moved or opened
    leading: Array | None = None  # some coordinates of the points, for `thinned`

    @cached_property
    def thinned(self) -> Thinned:
        return thin(self.graph, self.corpus, self.far, self.leading, self.seed)

    def placed_at(self, coordinates: Array) -> "Problem":
        """The same problem, ready to be thinned even if its points are no vectors."""
        return self if self.corpus.vectors else replace(self, leading=coordinates)


@dataclass(frozen=True)
class Embedding:
    coordinates: Array  # (distinct rows, dim) float32
    extension: Extension
    spectrum: list[float]  # one value for each coordinate, in the method's own terms
    residual: float  # the solver's, as checked
    origin: Array | None = None  # (dim,) the centre, where that is not 0
    drift: float | None = None  # the NRMSE from the old model's answers, once aligned to them
    carried: bool = False  # it is that of a given graph, and is only predicted from the rows' columns

    @cached_property
    def centre(self) -> Array:
        if not self._usual.all():
            return np.asarray(self.coordinates.mean(axis=0, dtype=np.float64, where=self._usual[:, None]))
        return np.zeros(self.coordinates.shape[1]) if self.origin is None else self.origin

    @cached_property
    def spread(self) -> float:
        """The usual rows' RMS distance from their centre, which every error is a fraction of."""
        offsets = self.coordinates - self.centre.astype(np.float32)
        return float(np.sqrt(squared_norms(offsets).mean(dtype=np.float64, where=self._usual))) or 1.0

    @cached_property
    def _usual(self) -> Array:
        """(distinct rows,) false for the few that lie `REMOTE` times as far out as the others."""
        distances = np.sqrt(around_median(self.coordinates)[1])
        return np.asarray(distances <= (REMOTE * np.quantile(distances, _MOST_ROWS) or np.inf))

    def mapped(self, matrix: Array, shift: Array) -> Self:
        coordinates, origin = (self.coordinates @ matrix + shift).astype(np.float32), self.centre @ matrix + shift
        return replace(self, coordinates=coordinates, extension=self.extension.mapped(matrix, shift), origin=origin)


def option(default: Any, about: str) -> Any:
    """A method's own setting, which is also a flag of `train` with this help."""
    return field(default=default, metadata={"help": about})


@dataclass(frozen=True)
class Method(ABC):
    """A way to embed a graph. Its fields are its options, and all that the rest of training knows of it is here."""

    name: ClassVar[str]
    spectrum_title: ClassVar[str] = "Eigenvalue"  # the report's chart of `charted` has this on its axis,
    spectrum_meaning: ClassVar[str] = ""  # and this as its caption
    default_neighbors: ClassVar[int] = 30
    default_dim: ClassVar[int] = 10
    # Eigenvectors with close eigenvalues mix in a refit, across the last kept one too, so --align-to computes more.
    spare_dimensions: ClassVar[int] = 10
    is_layout: ClassVar[bool] = False  # it is a picture already, in which nothing is to be moved
    distributed: ClassVar[bool] = False  # it runs under --scheduler
    slow: ClassVar[bool] = False  # even on few rows, so that only one trial refit is made

    @abstractmethod
    def embed(self, problem: Problem) -> Embedding: ...

    def check(self, graph: GraphKind, dim: int) -> None:  # noqa: B027
        """Refuse settings that the method cannot work with, before any data is read."""

    def charted(self, spectrum: list[float]) -> list[float]:
        """An embedding's spectrum as the report draws it."""
        return spectrum

    def advice(self, spectrum: list[float]) -> list[str]:
        """What the spectrum says against the settings."""
        return []
