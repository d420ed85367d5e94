"""The b-matching graph (Jebara, Shaw and Shchogolev): no hubs, because every row has exactly b neighbours."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.engines.attachment import MatchingRule
from eigenserve_train.graphs.base import Graph, components, surroundings
from eigenserve_train.search.corpus import Corpus
from eigenserve_train.solvers.sparse import Matrix, Square


@dataclass(frozen=True)
class BMatching:
    name: ClassVar[str] = "bmatching"
    distributed: ClassVar[bool] = False
    slow: ClassVar[bool] = True

    def build(self, corpus: Corpus, k: int) -> Graph:
        from eigenserve_train.solvers.matching import match  # OR-Tools is slow to import

        matching = match(points := corpus.index.points(), k)
        summary = f"b-matching with b = {k}, within {matching.gap:.4%} of the least possible length"
        if corpus.size * k % 2:
            corpus.progress.note(f"{corpus.size} rows × b = {k} is odd, so the most remote row has {k - 1} neighbours.")
        spacing = corpus.neighbors(2).distances[:, 1].copy()
        rule = MatchingRule(k, matching.prices, surroundings(spacing, matching.adjacency), interpolating=True)
        graph = matched_graph(matching.adjacency, rule, summary)
        squares = np.column_stack([squared_norms(points[ids] - points) for ids in graph.neighbors.T])
        return replace(graph, neighbors=np.take_along_axis(graph.neighbors, squares.argsort(axis=1), 1))


def matched_graph(adjacency: Matrix, rule: MatchingRule, summary: str) -> Graph:
    return Graph(
        Square.of(adjacency.astype(np.float32)), _lists(adjacency, rule.b), rule, components(adjacency), summary
    )


def _lists(adjacency: Matrix, b: int) -> Array:
    """(n, b) neighbours. The row that is one short repeats its last."""
    slots = np.minimum(adjacency.indptr[:-1, None] + np.arange(b), adjacency.indptr[1:, None] - 1)
    return np.asarray(adjacency.indices[slots])
