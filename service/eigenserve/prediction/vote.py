"""How the labelled rows around a row vote, and how their vote becomes a probability or an interval.

Training chooses every number here on withheld rows.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from eigenserve.arrays import Array, along
from eigenserve.prediction.tally import Tally, ValueTally
from eigenserve.search.index import Found
from eigenserve.search.space import NOWHERE, up_to_known

_MARGIN = 1.05  # of the edge's squared distance, so that rows that all tie there still have a vote
_TWIN = 1e-3  # of r: nearer rows count alike
_TINY = 1e-100


@dataclass(slots=True)
class Said:
    """A predictor's answer for some rows, as in `results.Prediction`."""

    label: Array  # a class's code, or a measurement
    confidence: Array
    probabilities: Array | None = None
    low: Array | None = None
    high: Array | None = None

    def withhold(self, rows: Array) -> None:
        """Take back the label of the rows in the mask."""
        self.label[rows], self.confidence[rows] = np.nan if self.label.dtype.kind == "f" else -1, 0
        if self.low is not None and self.high is not None:
            self.low[rows] = self.high[rows] = np.nan


@dataclass(slots=True)
class Poll:
    means: Array  # (n, the tally's width): the weighted mean of the voters' labels
    weight: Array  # (n, 1) of all the votes. It is small for a row that is much farther from them than they are apart


@dataclass(frozen=True)
class OwnVotes:
    """In a trial on training rows, the vote that each of them must not cast for itself."""

    points: Array  # (n,)
    labels: Array  # (n,) codes or measurements


@dataclass(frozen=True)
class Kernel:
    """A row at distance d has the weight (1 − d² / r²) ^ power, where r reaches just past the nearest `breadth` rows.

    So the weights fade out before the search ends, and a few near rows outvote many that are far. If it is `inverse`,
    the weight is also divided by d / r. A row's twin then decides, and a row that has none still gets a broad vote.

    Rows of one group, such as near copies, may all be wrong together. With `by_groups`, a whole group adds no more to
    the poll's weight than one row would, and a row's say in it falls with the fourth root of its group's size.
    """

    breadth: int
    power: int
    inverse: bool = False
    by_groups: bool = False

    @property
    def searched(self) -> int:
        """How many points it needs."""
        return self.breadth + 1

    def poll(self, tally: Tally, found: Found, own: OwnVotes | None = None) -> Poll:
        count = self.searched + (own is not None)
        ids, distances = found.ids[:, :count], found.distances[:, :count]
        squares = np.square(known := up_to_known(distances), dtype=np.float64)
        rows = tally.rows.take(ids)
        if own:
            rows -= (itself := ids == own.points[:, None])
        if tally.one_row_each:
            edge = squares[:, -1:]
        else:
            within = (rows.cumsum(axis=1) < self.breadth).sum(axis=1, keepdims=True)
            edge = along(squares, np.minimum(within + 1, squares.shape[1] - 1))
        squares /= _MARGIN * edge + _TINY
        weights = np.maximum(1 - squares, 0) ** self.power
        if self.inverse:
            weights /= np.sqrt(squares + _TWIN**2)
        if known is not distances:
            weights *= distances < NOWHERE
        evidence = None
        if self.by_groups and tally.independence is not None:
            independence = tally.independence.take(ids)
            evidence = np.vecdot(weights, rows * independence)[:, None]
            weights *= np.sqrt(np.sqrt(independence))
        sums, total = tally.sums(ids, weights), np.vecdot(weights, rows)[:, None]
        if own:
            sums -= (weights * itself).sum(axis=1, keepdims=True) * tally.vectors(own.labels)
        return Poll(sums / (total + _TINY), total if evidence is None else evidence)


def trust(poll: Poll, doubt: float | Array) -> Array:
    """(n, 1): the poll's share in the answer. The rest is the overall mean, as if that had a vote of weight `doubt`."""
    return poll.weight / (poll.weight + doubt)


@dataclass(frozen=True)
class ClassVote:
    kernel: Kernel
    doubt: float
    evenness: float  # this much is first spread evenly over the classes' shares,
    sharpness: float  # and they are raised to this power

    def decide(self, poll: Poll, tally: Tally, coverage: float) -> Said:
        trusted = trust(poll, self.doubt)
        probabilities = trusted * sharpened(poll.means, self.evenness, self.sharpness) + (1 - trusted) * tally.overall
        return Said(probabilities.argmax(axis=1), probabilities.max(axis=1), probabilities)


def sharpened(shares: Array, evenness: float, power: float) -> Array:
    raised: Array = np.maximum(shares + evenness / shares.shape[1], 0) ** power
    raised /= raised.sum(axis=1, keepdims=True) + _TINY
    return raised


@dataclass(frozen=True)
class ValueVote:
    """An interval is as wide as the voters disagree, times what held so many of the withheld rows."""

    kernel: Kernel
    doubt: float
    floor: float  # added to the voters' variance, since a few may agree by luck
    rms_error: float  # of the withheld rows, each over its `spread`
    shares: Array  # (knots,) rising: this share of those errors
    errors: Array  # (knots,) was within this

    def decide(self, poll: Poll, tally: Tally, coverage: float) -> Said:
        tally, spread = cast(ValueTally, tally), spreads(poll, self.floor)
        value = tally.mean + tally.deviation * (trust(poll, self.doubt)[:, 0] * poll.means[:, 0])
        reach = spread * (tally.deviation * np.interp(coverage, self.shares, self.errors))
        low = np.maximum(value - reach, np.minimum(value, tally.least))
        high = np.minimum(value + reach, np.maximum(value, tally.most))
        return Said(value, np.maximum(1 - self.rms_error * spread, 0), None, low, high)


def spreads(poll: Poll, floor: float) -> Array:
    """(n,) in standard deviations of the label."""
    return np.asarray(np.sqrt(np.maximum(poll.means[:, 1] - poll.means[:, 0] ** 2, 0) + floor))


Vote = ClassVote | ValueVote
