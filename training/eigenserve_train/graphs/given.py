"""The user's own graph: as it is, or thinned out to each node's strongest edges or to a b-matching."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array
from eigenserve.engines.attachment import GivenRule
from eigenserve.matrices import entries_where, with_values
from eigenserve_train.graphs.base import Graph, components, first_entries
from eigenserve_train.graphs.bmatching import BMatching
from eigenserve_train.graphs.knn import Knn
from eigenserve_train.search.corpus import Corpus
from eigenserve_train.search.given_corpus import GivenCorpus
from eigenserve_train.solvers.matching.costs import Costs
from eigenserve_train.solvers.sparse import Matrix, Square, row_of_each_entry

_LISTED = 10  # neighbours of each node are kept as a list, to measure the map by


@dataclass(frozen=True)
class GivenGraph:
    kind: Knn | BMatching
    thinned: bool  # the user named a number of neighbours

    @property
    def slow(self) -> bool:
        return self.kind.slow

    def build(self, corpus: Corpus, k: int) -> Graph:
        assert isinstance(corpus, GivenCorpus)
        weights, rule, summary = with_values(corpus.pairs, 1 / corpus.pairs.data), GivenRule(), "the given edges"
        if isinstance(self.kind, BMatching):
            b = k if self.thinned else min(k, max(2, int(np.median(np.diff(weights.indptr)))), corpus.size - 1)
            (weights, prices), summary = _matched(weights, corpus, b), f"a b-matching of the given edges, with b = {b}"
            rule = GivenRule(int(np.diff(weights.indptr).max(initial=b)), prices=prices)
        elif self.thinned:
            radius = corpus.neighbors(k + 1).distances[:, -1].copy()
            reach = np.maximum(radius[row_of_each_entry(weights)], radius[weights.indices])
            weights, rule = entries_where(weights, corpus.pairs.data <= reach), GivenRule(k, radius)
            summary = f"each node's {k} strongest edges, and any that tie"
        return Graph(Square.of(weights), first_entries(weights, _LISTED), rule, components(weights), summary)


def _matched(weights: Matrix, corpus: Corpus, b: int) -> tuple[Matrix, Array]:
    """The heaviest edges that give no node more than b, and the prices. A node left with none keeps its strongest."""
    from eigenserve_train.solvers.matching.solving import match  # OR-Tools is slow to import

    matching = match(Costs.of_weights(weights), b)
    kept = csr_array(matching.adjacency * (weights > 0))
    alone = np.flatnonzero(np.diff(kept.indptr) == 0)
    strongest = corpus.neighbors(2).ids[alone, 1]
    spare = csr_array((np.ones(len(alone)), (alone, strongest)), shape=kept.shape)
    return csr_array(weights * (kept + spare + spare.T > 0)), matching.prices
