"""How widely Nyström must search, judged by how far its answers move.

Recall counts every neighbour alike. But those that a smaller search misses are mostly the far ones, which weigh least,
so it can often search less. Wide data has hubs that choose a row from afar, and there it must search more.
"""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.engines.attachment import WIDE, Breadth, KnnRule, Rule, candidate_count
from eigenserve.engines.nystrom import Nystrom
from eigenserve.search.building import EXHAUSTIVE_ROWS, MAX_SCANNED
from eigenserve.search.index import SKETCHED, Index
from eigenserve_train.methods.base import Embedding
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.output.evaluation import row_errors

TOLERANCE = 0.01
"""Withheld rows may move from the broadest search's answers by this share of the spread, in RMS."""

_WILD = 0.25  # a move counts as at most this, so that a few odd rows cannot set the cost of all
_SPARE_KEPT = 2 / 3  # of the candidates beyond a row's own nearest, in a narrower search
_NARROWER, _BROADER = (0.42, 0.5, 0.6, 0.7, 0.85, 1.0), (1.0, 1.4, 2.0)  # shares of the usual probes
_SKETCHED, _THOROUGH = (0.6, 0.8, 1.0, 1.25, 1.6, 2.0, 3.0), 4  # times the usual candidates
_FOLDS = 32  # the rows come from one of so many, so that hiding it hardly thins the reference
_SMALL_FOLDS = 5  # on a small reference, that would be too few rows
_SHARE, _ROWS = 0.01, (2048, 8192)  # that are tried; a large reference can afford a steadier estimate
_CHUNK = 128


def with_breadth(rule: Rule, index: Index, embedding: Embedding, groups: Groups, seed: int) -> Rule:
    """The rule, with the narrowest search that stays within `TOLERANCE`.

    Candidates are ranked in the way that comes nearer to a thorough search. A sketch need only come as near to that as
    the usual search of the lists does.
    """
    if not isinstance(rule, KnnRule):
        return rule
    small = index.size <= EXHAUSTIVE_ROWS  # all of its lists are scanned, so only the ranking is open
    if small and (index.width <= WIDE or index.size <= _thorough(rule.k, index).candidates):
        return rule
    points, rest = _withheld(index, rule, groups, int(np.clip(_SHARE * index.size, *_ROWS)), seed)

    def placed(breadth: Breadth) -> Array:
        nystrom = Nystrom(rest, replace(rule, breadth=breadth), embedding.extension)
        return np.vstack(in_chunks(lambda part: nystrom(points[part]), len(points), _CHUNK, available_cpus()))

    def moves(breadth: Breadth, truth: Array) -> Array:
        return np.asarray(np.minimum(row_errors(placed(breadth), truth, embedding.spread), _WILD) ** 2)

    usual = Breadth(candidate_count(rule.k, index), index.lists.probes)
    truth = placed(_thorough(rule.k, index))
    if (allowed := moves(usual, truth).mean()) > TOLERANCE**2:
        by_distance = moves(plain := replace(usual, plain=True), truth).mean()
        usual, allowed = (plain, by_distance) if by_distance < allowed else (usual, allowed)
    if small:
        return replace(rule, breadth=usual) if usual.plain else rule
    allowed = max(allowed, TOLERANCE**2)

    counts = (int(share * usual.candidates) for share in _SKETCHED)
    sketched = [Breadth(count, SKETCHED, usual.plain) for count in counts if index.sketch_saves(count)]
    if (at := bisect_left(sketched, True, key=lambda each: bool(moves(each, truth).mean() <= allowed))) < len(sketched):
        return replace(rule, breadth=sketched[at])

    def suffices(breadth: Breadth) -> bool:
        squares = moves(breadth, broadest)
        doubt = squares.std() / len(squares) ** 0.5  # a few rows make most of the mean
        return bool(squares.mean() + doubt <= TOLERANCE**2)

    choices = _choices(rule.k, index, usual.plain)
    broadest = placed(choices[-1])
    return replace(rule, breadth=choices[bisect_left(choices[:-1], True, key=suffices)])


def search_error(nystrom: Nystrom, groups: Groups, seed: int) -> float:
    """How far the chosen breadth moves withheld rows from the broadest search's answers, over their scatter, in RMS."""
    rule = nystrom.rule
    if not (isinstance(rule, KnnRule) and rule.breadth):
        return 0.0
    points, rest = _withheld(nystrom.index, rule, groups, _ROWS[0], seed)
    sketched = rule.breadth.probes == SKETCHED  # it then differs from the lists' search in its candidates alone
    breadth = _thorough(rule.k, rest) if sketched else _choices(rule.k, rest, rule.breadth.plain)[-1]
    broadest = replace(rule, breadth=breadth)

    def squares(part: slice) -> Array:
        chosen, thorough = (nystrom.extension.extend(each, rest, points[part]) for each in (rule, broadest))
        return np.array([np.sum((chosen.coordinates - thorough.coordinates) ** 2), np.sum(chosen.scatter() ** 2)])

    moves, scatters = np.sum(in_chunks(squares, len(points), _CHUNK, available_cpus()), axis=0)
    return float(np.sqrt(moves / (scatters or 1)))


def _withheld(index: Index, rule: KnnRule, groups: Groups, count: int, seed: int) -> tuple[Array, Index]:
    """Up to `count` points, in the order of their lists, and the index without their groups."""
    folds = _FOLDS if index.size > EXHAUSTIVE_ROWS else _SMALL_FOLDS
    withheld = min(groups.folds(folds, seed), key=lambda fold: abs(fold.mean() - 1 / folds))
    tried = np.random.default_rng(seed).permutation(np.flatnonzero(withheld))
    points = index.points(np.sort(tried[:count]))
    return points, Index(index.lists, rule.radius).hiding(groups.related(withheld))


def _thorough(k: int, index: Index) -> Breadth:
    """So many candidates, by distance, that they hold nearly every row that would choose the query."""
    return Breadth(_THOROUGH * candidate_count(k, index), _choices(k, index, None)[-1].probes, plain=True)


def _choices(k: int, index: Index, plain: bool | None) -> list[Breadth]:
    """From the narrowest to the broadest."""
    own, usual, probes = k + 2, candidate_count(k, index), index.lists.probes
    most = max(probes, MAX_SCANNED * len(index.lists.centres) // index.size)
    ranges = (own + int(_SPARE_KEPT * (usual - own)), _NARROWER), (usual, _BROADER)
    return [
        Breadth(count, min(most, int(np.ceil(share * probes))), plain) for count, shares in ranges for share in shares
    ]
