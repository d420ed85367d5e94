"""The symmetrised k-nearest-neighbour graph, weighted by the kernel that later attaches new rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array, spans
from eigenserve.engines.attachment import CANDIDATES, KnnRule, reach, taper
from eigenserve_train.graphs.base import Graph, components, surroundings
from eigenserve_train.search.corpus import Corpus
from eigenserve_train.solvers.sparse import Matrix, Square, from_lists


@dataclass(frozen=True)
class Knn:
    name: ClassVar[str] = "knn"
    distributed: ClassVar[bool] = True

    def build(self, corpus: Corpus, k: int) -> Graph:
        found = corpus.neighbors(k + 2)
        plateau, radius = reach(found.distances, k)
        chosen = found.ids[:, 1 : k + 1]
        outward = from_lists(chosen, taper(found.distances[:, 1 : k + 1], plateau[:, None], radius[:, None]))
        outward.eliminate_zeros()
        tied = np.flatnonzero(radius > found.distances[:, k + 1])
        if len(tied):
            outward = outward.maximum(_whole_ties(corpus, tied, k, plateau, radius))
        weights = (outward + outward.T) / 2
        far = (weights > 0) > (outward > 0)
        rule = KnnRule(k, plateau.copy(), radius, surroundings(found.distances[:, 1].copy(), far))
        search = "exact" if corpus.shards.breadth is None else f"HNSW, recall {corpus.shards.recall:.4f}"
        return Graph(Square.of(weights), chosen, rule, components(weights), f"{k} nearest neighbours ({search})")


def _whole_ties(corpus: Corpus, rows: Array, k: int, plateau: Array, radius: Array) -> Matrix:
    """The edges of rows whose neighbours all tie. They take every tied candidate, as a query there would."""
    starts, ends, weights = [], [], []
    for part in spans(len(rows), 4096):
        here = rows[part, None]
        found = corpus.index.search(corpus.index.points(here[:, 0]), CANDIDATES * k + 2, corpus.workers.count)
        weight = taper(found.distances, plateau[here], radius[here]) * (found.ids != here)
        at = np.nonzero(weight)
        starts.append(here[at[0], 0])
        ends.append(found.ids[at])
        weights.append(weight[at])
    return csr_array((np.hstack(weights), (np.hstack(starts), np.hstack(ends))), shape=(corpus.size, corpus.size))
