"""The symmetrised k-nearest-neighbour graph, weighted by the kernel that later attaches new rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array, spans
from eigenserve.engines.attachment import KnnRule, candidate_count, reach, taper
from eigenserve.search.space import Space
from eigenserve_train.graphs.base import Graph, components, surroundings
from eigenserve_train.search.corpus import Corpus
from eigenserve_train.solvers.sparse import Matrix, Square, from_lists

_TIED_AT_ONCE = 4096


@dataclass(frozen=True)
class Knn:
    name: ClassVar[str] = "knn"
    distributed: ClassVar[bool] = True
    slow: ClassVar[bool] = False

    def build(self, corpus: Corpus, k: int) -> Graph:
        found = corpus.neighbors(k + 2)
        recall = corpus.recall(found.distances)
        plateau, radius = reach(found.distances, k)
        chosen = found.ids[:, 1 : k + 1]
        outward = from_lists(chosen, taper(found.distances[:, 1 : k + 1], plateau, radius))
        outward.eliminate_zeros()
        plateau, radius = plateau.ravel().copy(), radius.ravel()
        tied = np.flatnonzero(radius > found.distances[:, k + 1])
        if len(tied):
            outward = outward.maximum(_whole_ties(corpus.index.reaching(radius), tied, k, plateau, radius))
        weights = outward + outward.T
        weights.data /= 2
        rule = KnnRule(k, plateau, radius, surroundings(found.distances[:, 1].copy(), weights))
        summary = f"{k} nearest neighbours (recall {recall:.4f})"
        return Graph(Square.of(weights), chosen, rule, components(weights), summary, recall)


def _whole_ties(index: Space, rows: Array, k: int, plateau: Array, radius: Array) -> Matrix:
    """The edges of rows whose neighbours all tie. They take every tied candidate, as a query there would."""
    starts, ends, weights = [], [], []
    for part in spans(len(rows), _TIED_AT_ONCE):
        here = rows[part, None]
        found = index.candidates(index.points(here[:, 0]), candidate_count(k, index))
        weight = taper(found.distances, plateau[here], radius[here]) * (found.ids != here)
        at = np.nonzero(weight)
        starts.append(here[at[0], 0])
        ends.append(found.ids[at])
        weights.append(weight[at])
    return csr_array((np.hstack(weights), (np.hstack(starts), np.hstack(ends))), shape=(index.size, index.size))
