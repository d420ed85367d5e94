"""A p-value for a row that is known only by its distances or its edges."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.links import EQUAL, weighted_sums
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.gate import Ranks
from eigenserve.outliers.judge import Judged, Judging
from eigenserve.outliers.shift import CLIP, SHIFT_ALARMS, TESTED_ROWS, require_enough
from eigenserve.results import FALSE_ALARMS, Shift
from eigenserve.search.index import Found
from eigenserve.search.space import NOWHERE

_DOUBTED_EDGES = 3  # a few edges may disagree by chance, so their variance counts as if so many more agreed
_TINY = 1e-150
_LEAST_SHIFT = 0.2  # in −log p_value; the ranks themselves are hardly more exact


@dataclass(frozen=True)
class LinkGate:
    """The ranks of two scores among withheld training rows. One that says nothing there is left out."""

    remoteness: Ranks | None
    discord: Ranks | None  # for a graph,
    bearings: Array | None  # where each node has a unit vector that is like those of the nodes near it

    def p_value(self, remote: Array, discordant: Array | None) -> Array:
        """The lesser of the two, with Bonferroni's correction."""
        p_value = np.ones(len(remote)) if self.remoteness is None else self.remoteness.p_value(remote)
        if self.discord is None or discordant is None:
            return p_value
        tests = 1 if self.remoteness is None else 2
        return np.asarray(np.minimum(tests * np.minimum(p_value, self.discord.p_value(discordant)), 1))


def remoteness(links: Array) -> Array:
    """The logarithm of each row's least distance."""
    least = [np.minimum.reduce(distances, initial=NOWHERE) for distances in links[:, 1].tolist()]
    return np.asarray(np.log(np.array(least, np.float64) + EQUAL**2))


class Discord:
    """How far apart a node's neighbours lie in the graph. Edges that were drawn at random score high."""

    def __init__(self, bearings: Array) -> None:
        self._table = np.column_stack([bearings, np.ones((len(bearings), 2), np.float32)])

    def __call__(self, links: Array) -> Array:
        sums = weighted_sums(links, self._table)
        bearing, square = sums[:, :-2], np.square(sums[:, -2])
        # The bearings' variance, times m / (m + _DOUBTED_EDGES) for an effective number of m edges.
        return np.asarray((square - np.vecdot(bearing, bearing)) / (square + _DOUBTED_EDGES * sums[:, -1] + _TINY))


class LinkJudge(Judging):
    def __init__(self, gate: LinkGate) -> None:
        self._gate, self._discord = gate, None if gate.bearings is None else Discord(gate.bearings)
        self._limit = gate.remoteness.level(FALSE_ALARMS) if gate.remoteness else np.log(NOWHERE)

    def verdict(self, queries: Queries, false_alarms: float, novelty: Array | None, nearest: Found | None) -> Judged:
        links, excess = queries.rows, None
        remote = remoteness(links) if self._gate.remoteness else np.zeros(len(links))
        p_value = self._gate.p_value(remote, self._discord(links) if self._discord else None)
        if np.count_nonzero(remote > self._limit):
            excess = np.expm1(2 * np.maximum(remote - self._limit, 0))
        if queries.unknown is not None:
            p_value[alone := queries.unknown == 1] = 0
            excess = np.where(alone, np.inf, 0 if excess is None else excess)
        return Judged(p_value <= false_alarms, p_value, excess)

    def shift(self, queries: Queries) -> Shift:
        """There are no columns, so this tests only whether the p-values run low. Uniform ones have −log p near 1."""
        require_enough(queries)
        p_value = self.verdict(queries[:: -(-len(queries) // TESTED_ROWS)], 0, None, None).p_value
        assert p_value is not None
        surprise = -np.log(np.maximum(p_value, np.exp(-CLIP)))
        chance = NormalDist().inv_cdf(1 - SHIFT_ALARMS) / np.sqrt(len(surprise))
        score = float(max(surprise.mean() - 1, 0) / (chance + _LEAST_SHIFT))
        return Shift(score > 1, score, [], score > 1)
