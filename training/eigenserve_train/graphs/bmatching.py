"""The b-matching graph (Jebara, Shaw and Shchogolev): no hubs, because every row has exactly b neighbours."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigenserve.engines.attachment import MatchingRule
from eigenserve_train.graphs.base import Graph, components, first_entries, surroundings
from eigenserve_train.search.corpus import Corpus
from eigenserve_train.solvers.sparse import Matrix, Square


@dataclass(frozen=True)
class BMatching:
    name: ClassVar[str] = "bmatching"
    distributed: ClassVar[bool] = False
    slow: ClassVar[bool] = True

    def build(self, corpus: Corpus, k: int) -> Graph:
        from eigenserve_train.solvers.matching.solving import match  # OR-Tools is slow to import

        matching = match(corpus.costs(), k)
        summary = f"b-matching with b = {k}, within {matching.gap:.4%} of the least possible length"
        if corpus.size * k % 2:
            corpus.progress.note(f"{corpus.size} rows × b = {k} is odd, so the most remote row has {k - 1} neighbours.")
        spacing = corpus.neighbors(2).distances[:, 1].copy()
        rule = MatchingRule(k, matching.prices, surroundings(spacing, matching.adjacency), interpolating=True)
        graph = matched_graph(matching.adjacency, rule, summary)
        lengths = corpus.index.between(np.arange(corpus.size), graph.neighbors)
        return replace(graph, neighbors=np.take_along_axis(graph.neighbors, lengths.argsort(axis=1), 1))


def matched_graph(adjacency: Matrix, rule: MatchingRule, summary: str) -> Graph:
    return Graph(
        Square.of(adjacency.astype(np.float32)), first_entries(adjacency, rule.b), rule, components(adjacency), summary
    )
