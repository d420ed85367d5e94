"""The distinct training rows as graphs and methods see them, whichever `Space` they lie in."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.search.index import Found, Index
from eigenserve.search.space import Space
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.solvers.matching.costs import Costs


@dataclass(frozen=True)
class Part:
    """Some of a corpus's points as a corpus of their own, for a trial fit."""

    corpus: "Corpus"
    queries: Callable[[Array], Array]  # from other points of the whole, to new rows of the part


@dataclass(frozen=True)
class Corpus(ABC):
    workers: Workers
    progress: Progress

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def index(self) -> Space: ...

    @property
    @abstractmethod
    def vectors(self) -> Index | None:
        """The points as vectors that have about their distances. None unless the distance of every pair is known."""

    @abstractmethod
    def neighbors(self, k: int) -> Found:
        """(n, k) nearest rows, with each row itself in column 0."""

    @abstractmethod
    def costs(self) -> Costs:
        """For a matching."""

    @abstractmethod
    def part(self, ids: Array, k: int, seed: int, folder: Path, workers: Workers) -> Part:
        """It finds `k` neighbours well, and may keep files in `folder`."""

    @property
    def order(self) -> Array:
        """Which of the given rows each point is."""
        return np.arange(self.size)

    def recall(self, distances: Array) -> float:
        """The share of the true neighbours that lists with these (n, k) distances have."""
        return 1.0

    def search_recall(self) -> float:
        """The same, of the search that serves new rows."""
        return 1.0
