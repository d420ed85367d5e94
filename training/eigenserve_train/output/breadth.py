"""How widely Nyström must search: the cheapest search whose answers stay near those of a thorough one.

Recall counts every neighbour alike. But those that a smaller search misses are mostly the far ones, which weigh least,
so it can often search less. Wide data has hubs that choose a row from afar, and there it must search more.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from eigenserve.arrays import Array, along, rms, squared_norms
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.engines.attachment import Breadth, KnnRule
from eigenserve.engines.nystrom import Nystrom
from eigenserve.search.building import EXHAUSTIVE_ROWS, MAX_SCANNED
from eigenserve.search.index import SKETCHED, Found, Index
from eigenserve.search.space import NOWHERE, Space
from eigenserve_train.outliers.groups import Groups

TOLERANCE = 0.01
"""A search may add this share of the spread, in RMS, to what the broadest one of the lists moves withheld rows by."""

_WILD = 0.25  # a move counts as at most this, so that a few odd rows cannot set the cost of all
_LISTS = (  # from the narrowest search: shares of the usual probes, and of the usual spare candidates
    *((probes, 2 / 3) for probes in (0.42, 0.5, 0.6, 0.7, 0.85, 1.0)),
    *((probes, 1.0) for probes in (1.0, 1.4, 2.0)),
)
_SKETCH = 0.5, 0.75, 1.0, 1.3, 1.8, 2.3, 3.5  # shares of the usual spare candidates
_THOROUGH = 3  # times the usual candidates, by each ranking, hold nearly every row that would choose the query
_FOLDS = 32  # the rows come from one of so many, so that hiding it hardly thins the reference
_SMALL_FOLDS = 5  # on a small reference, that would be too few rows
_SHARE, _ROWS = 0.01, (2048, 8192)  # that are tried; a large reference can afford a steadier estimate
_CHUNK = 128


class Thorough(KnnRule):
    """Many candidates by each ranking. One alone would miss rows that the other finds, and so favour its own kind."""

    @classmethod
    def of(cls, rule: KnnRule) -> Self:
        return cls(rule.k, rule.plateau, rule.radius, rule.surroundings)

    def candidates(self, index: Space, queries: Array) -> Found:
        assert isinstance(index, Index)
        count, probes = _THOROUGH * self.usual_breadth(index).candidates, _probes(_LISTS[-1][0], index)
        both = [index.candidates(queries, count, probes, plain=plain) for plain in (True, False)]
        ids, distances = np.hstack([each.ids for each in both]), np.hstack([each.distances for each in both])
        order = ids.argsort()
        found = Found(along(ids, order), along(distances, order))
        found.distances[:, 1:][found.ids[:, 1:] == found.ids[:, :-1]] = NOWHERE
        return found


@dataclass(frozen=True)
class Accuracy:
    breadth: Breadth | None
    error_factor: float  # from a row's scatter, in the coordinates' units, to its expected error


def choose_breadth(nystrom: Nystrom, factor: float, spread: float, groups: Groups, seed: int) -> Accuracy:
    """`factor` is a row's error over its scatter, under a thorough search. What the chosen one misses comes on top."""
    rule, index = nystrom.rule, nystrom.index
    if (
        not (isinstance(rule, KnnRule) and isinstance(index, Index))
        or index.size <= _THOROUGH * rule.usual_breadth(index).candidates
    ):
        return Accuracy(None, factor / spread)
    points, rest = _withheld(index, groups, seed)

    def placed(by: KnnRule) -> Array:
        """Each row's coordinates and then its scatter, as shares of the spread."""

        def chunk(part: slice) -> Array:
            extended = nystrom.extension.extend(by, rest, points[part])
            return np.column_stack([extended.coordinates, extended.scatter()])

        return np.vstack(in_chunks(chunk, len(points), _CHUNK, available_cpus()), dtype=np.float64) / spread

    truth = placed(Thorough.of(rule))

    @cache
    def moves(breadth: Breadth) -> Array:
        offsets = placed(replace(rule, breadth=breadth)) - truth
        return np.asarray(np.minimum(squared_norms(offsets[:, :-1]), _WILD**2))

    usual = rule.usual_breadth(index)
    if moves(usual).mean() > TOLERANCE**2:
        usual = min(usual, replace(usual, plain=True), key=lambda each: moves(each).mean())
    ladders = _ladders(usual, rule.k, index)

    def suffices(breadth: Breadth) -> bool:
        added = moves(breadth) - moves(ladders[0][-1])
        doubt = added.std() / len(added) ** 0.5  # a few rows make most of the mean
        return bool(added.mean() + doubt <= TOLERANCE**2)

    enough = [ladder[at] for ladder in ladders if (at := bisect_left(ladder, True, key=suffices)) < len(ladder)]
    chosen = min(enough, key=lambda each: index.cost(each.candidates, each.probes))
    scatter = rms(np.minimum(truth[:, -1], 1))
    return Accuracy(chosen, float(np.hypot(factor, moves(chosen).mean() ** 0.5 / (scatter or 1))) / spread)


def _ladders(usual: Breadth, k: int, index: Index) -> list[list[Breadth]]:
    """For the lists and for any sketch, the breadths from the narrowest on. A small reference is searched whole."""
    if index.size <= EXHAUSTIVE_ROWS:
        return [[usual]]

    def breadth(probes: int, spare: float) -> Breadth:
        return Breadth(k + 2 + int(spare * (usual.candidates - k - 2)), probes, usual.plain)

    lists = [breadth(_probes(probes, index), spare) for probes, spare in _LISTS]
    return [lists, [breadth(SKETCHED, spare) for spare in _SKETCH]] if index.lists.sketch else [lists]


def _probes(share: float, index: Index) -> int:
    probes = index.lists.probes
    return min(int(np.ceil(share * probes)), max(probes, MAX_SCANNED * len(index.lists.centres) // index.size))


def _withheld(index: Index, groups: Groups, seed: int) -> tuple[Array, Index]:
    """Some points, in the order of their lists, and the index without their groups."""
    folds = _FOLDS if index.size > EXHAUSTIVE_ROWS else _SMALL_FOLDS
    withheld = min(groups.folds(folds, seed), key=lambda fold: abs(fold.mean() - 1 / folds))
    tried = np.random.default_rng(seed).permutation(np.flatnonzero(withheld))
    points = index.points(np.sort(tried[: int(np.clip(_SHARE * index.size, *_ROWS))]))
    return points, index.hiding(groups.related(withheld))
