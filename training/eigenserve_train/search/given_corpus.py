"""The corpus of distances that the user gave."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.inputs.links import links_of
from eigenserve.matrices import Matrix, is_sparse
from eigenserve.search.building import build_index
from eigenserve.search.given import Given
from eigenserve.search.index import Found, Index
from eigenserve.search.space import NOWHERE
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.search.corpus import Corpus, Part
from eigenserve_train.solvers.matching.costs import Costs

_BLOCK_ROWS = 1024
_LANDMARKS, _LEAST_VARIANCE = 256, 1e-6  # for `vectors`; an axis with less of the first's variance is rounding


@dataclass(frozen=True)
class GivenCorpus(Corpus):
    pairs: Matrix  # (n, n) float32 and symmetric: an array if all are known. Each point knows another

    @property
    def size(self) -> int:
        return int(self.pairs.shape[0])

    @cached_property
    def index(self) -> Given:
        """A tie goes to the point with the fewest links, since a link to a hub says the least."""
        links = np.diff(self.pairs.indptr) if is_sparse(self.pairs) else np.zeros(self.size)
        return Given(np.argsort(np.argsort(links, kind="stable")).astype(np.int32), self.pairs)

    @cached_property
    def vectors(self) -> Index | None:
        """By landmark MDS (de Silva and Tenenbaum, 2004), which is exact for Euclidean distances in few columns."""
        if is_sparse(self.pairs):
            return None
        landmarks = np.linspace(0, self.size - 1, min(_LANDMARKS, self.size)).astype(int)
        squares = np.square(self.pairs[landmarks].T, dtype=np.float64)
        means = squares[landmarks].mean(axis=0)
        values, axes = np.linalg.eigh((means + means[:, None] - squares[landmarks] - means.mean()) / 2)
        real = values > _LEAST_VARIANCE * values[-1]
        return build_index(((means - squares) @ (axes[:, real] / 2 / np.sqrt(values[real]))).astype(np.float32))

    def neighbors(self, k: int) -> Found:
        """A row that knows too few repeats its nearest other, at a distance of `NOWHERE`."""
        found = Found(*(np.empty((self.size, min(k, self.size)), kind) for kind in (np.int32, np.float32)))
        for rows in spans(self.size, _BLOCK_ROWS):
            part = self.index.search(self.index.points(np.arange(rows.start, rows.stop)), k)
            found.ids[rows] = np.where(part.distances < NOWHERE, part.ids, part.ids[:, 1:2])
            found.distances[rows] = part.distances
        return found

    def costs(self) -> Costs:
        return Costs.of_distances(self.pairs)

    def part(self, ids: Array, k: int, seed: int, folder: Path, workers: Workers) -> Part:
        own = self.pairs[ids][:, ids] if is_sparse(self.pairs) else self.pairs[np.ix_(ids, ids)]
        corpus = GivenCorpus(workers, Progress(quiet=True), own)
        return Part(corpus, lambda others: links_of(self.pairs[others][:, ids]))
