"""How little Nyström need search, judged by how far its answers move.

Recall counts every neighbour alike. But those that a smaller search misses are the far ones, which weigh least, and in
a large reference they lie close to the others in the embedding too.
"""

from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.engines.attachment import Haste, KnnRule, Rule, candidate_count
from eigenserve.engines.nystrom import Nystrom
from eigenserve.search.building import EXHAUSTIVE_ROWS
from eigenserve.search.index import Index
from eigenserve_train.methods.base import Embedding
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.output.evaluation import row_errors

TOLERANCE = 0.01
"""Haste may move withheld rows from a doubly thorough search's answers by this share of the spread, in RMS."""

_SPARE_KEPT = 2 / 3  # of the candidates beyond a row's own nearest
_PROBE_SHARES = 1.0, 0.85, 0.7, 0.6, 0.5, 0.42  # of the usual probes, tried in turn
_FOLDS = 32  # the rows come from one of so many, so that hiding it hardly thins the reference
_ROWS, _CHUNK = 2048, 128


def hastened(rule: Rule, index: Index, embedding: Embedding, groups: Groups, seed: int) -> Rule:
    """The rule, with the smallest search that stays within `TOLERANCE` if there is one."""
    if not isinstance(rule, KnnRule) or index.size <= EXHAUSTIVE_ROWS:
        return rule
    withheld = min(groups.folds(_FOLDS, seed), key=lambda fold: abs(fold.mean() - 1 / _FOLDS))
    points = index.points(np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(withheld))[:_ROWS]))
    rest = Nystrom(index, rule, embedding.extension).index.hiding(groups.related(withheld))

    def placed(by: Rule) -> Array:
        nystrom = Nystrom(rest, by, embedding.extension)
        return np.vstack(in_chunks(lambda part: nystrom(points[part]), len(points), _CHUNK, available_cpus()))

    thorough, own = placed(rule), rule.k + 2
    candidates = own + int(_SPARE_KEPT * (candidate_count(rule.k, index) - own))
    for share in _PROBE_SHARES:
        quicker = replace(rule, haste=Haste(candidates, int(np.ceil(share * index.cells.probes))))
        squares = row_errors(placed(quicker), thorough, embedding.spread) ** 2
        doubt = squares.std() / len(squares) ** 0.5  # a few rows make most of the mean
        if not squares.mean() + doubt <= TOLERANCE**2:
            break
        rule = quicker
    return rule
