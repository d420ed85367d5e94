"""What `Model` returns. Every array has one entry per input row, in order."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from eigenserve.arrays import Array

Engine = Literal["auto", "dnn", "nystrom"]
Metric = Literal["euclidean", "cosine"]
Space = Literal["input", "embedding"]

MAX_ERROR = 0.1
"""Above this expected error, `auto` answers by Nyström."""

_ENGINES = np.array(["dnn", "nystrom"])


@dataclass(slots=True)
class Embedded:
    embeddings: Array  # (n, dim) float32
    expected_error: Array  # (n,) of the network, as a fraction of the embedding's RMS norm
    outlier: Array  # (n,) bool
    by_nystrom: Array  # (n,) bool

    @property
    def engines(self) -> Array:
        """(n,) "dnn" or "nystrom": the engine that answered."""
        return _ENGINES.take(self.by_nystrom)

    def part(self, rows: slice) -> "Embedded":
        return Embedded(self.embeddings[rows], self.expected_error[rows], self.outlier[rows], self.by_nystrom[rows])

    @staticmethod
    def joined(parts: list["Embedded"]) -> "Embedded":
        return Embedded(*(np.concatenate([getattr(part, name) for part in parts]) for name in Embedded.__slots__))


@dataclass(frozen=True)
class Timed:
    embeddings: Array
    seconds: float


@dataclass(frozen=True)
class Compared:
    dnn: Timed
    nystrom: Timed
    distance: Array  # (n,) between the two answers
    cosine: Array  # (n,)
    outlier: Array
    nrmse: float  # of the network against Nyström
    speedup: float


@dataclass(frozen=True)
class Neighbors:
    rows: Array  # (n, k) positions in `Model.coordinates`
    ids: Array  # (n, k) text, or row numbers where `train` had no --id
    distances: Array  # (n, k), nearest first
    outlier: Array
    labels: Array | None = None  # (n, k)
    predicted: Array | None = None  # (n,); None for an outlier
    confidence: Array | None = None  # (n,) the winner's share of the k votes; 0 for an outlier
