"""Whether rows as a group differ from the reference, which no single row need show."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.queries import Queries
from eigenserve.results import Shift, ShiftedColumn

LEAST_ROWS = 20
"""The mean of fewer rows is too far from normal for the test."""
CLIP = 4.0
"""Standard deviations. Every trait is cut off here, so that a few wild rows cannot pass for a shift."""

_FALSE_ALARMS = 0.01  # of genuine samples, over all traits together
_LEAST_SHIFT = 0.1  # standard deviations; a large enough sample would find any difference at all
_IN_RUNS = 0.3  # consecutive rows that correlate more than this are not independent draws
_NAMED = 5  # columns
_WINDOW_ROWS, _WINDOW_VALUES, _WINDOW_SECONDS = 1000, 2**20, 5.0


def traits(standard: Array, p_value: Array) -> Array:
    """(n, 2 · width + 1): each column's level, each column's distance from its mean, and the row's surprise."""
    levels = np.clip(standard, -CLIP, CLIP).astype(np.float32)
    return np.hstack([levels, np.abs(levels), np.minimum(-np.log(p_value), CLIP)[:, None]], dtype=np.float32)


@dataclass(frozen=True)
class Profile:
    """The reference's `traits`, and how much their means vary by chance."""

    centre: Array  # (width,) each scaled column's mean
    unit: Array  # (width,) and standard deviation
    means: Array  # (traits,)
    variances: Array  # (traits,) between rows
    doubts: Array  # (traits,) the variance of `means` itself, from whole groups
    rows: int
    copies: float  # how many near copies a row comes in
    company: float | None = None  # the size of the average row's cluster, which is more where clusters are uneven

    def compare(self, scaled: Array, p_value: Array, names: list[str] | None) -> Shift:
        """A z-test of each trait's mean, with Bonferroni's correction. The rows must be in the order they came in."""
        found, width = traits((scaled - self.centre) / self.unit, p_value), len(self.centre)
        changes = found.mean(axis=0, dtype=np.float64) - self.means
        changes[-1] = max(changes[-1], 0)  # the reference's own rows are less surprising than new ones, and no shift
        # Half of the false alarms go to the columns' traits, in both directions, and half to the surprise.
        z = np.full(len(changes), NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / (4 * width)))
        z[-1] = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2)
        chance = self._chance(found)
        scores = np.abs(changes) / np.maximum(z * np.sqrt(chance + self.doubts), _LEAST_SHIFT)

        by_column = np.maximum(scores[:width], scores[width:-1])
        worst = [int(at) for at in np.argsort(-by_column)[:_NAMED] if by_column[at] > 1]
        ratios = (self.means + changes)[width:-1] / np.maximum(self.means[width:-1], _LEAST_SHIFT)
        columns = [ShiftedColumn(names[at] if names else at, float(changes[at]), float(ratios[at])) for at in worst]
        score = max(float(scores.max()), self._overall_spread(found, chance, float(z[0])))
        return Shift(score > 1, score, columns, bool(scores[-1] > 1))

    def _overall_spread(self, found: Array, chance: Array, z: float) -> float:
        """The score of all columns' spreads together, which shows a change of scale where no one column does."""
        columns = slice(len(self.centre), -1)
        spreads = found[:, columns]
        # Their mean varies by the same share of a row's variance as each of them does.
        share = (chance + self.doubts)[columns].sum() / max(self.variances[columns].sum(), _LEAST_SHIFT**2)
        doubt = np.sqrt(share * spreads.mean(axis=1).var())
        return float(abs(spreads.mean(dtype=np.float64) - self.means[columns].mean()) / max(z * doubt, _LEAST_SHIFT))

    def _chance(self, found: Array) -> Array:
        """The variance of each trait's mean over these rows, were they genuine."""
        count, width = len(found), len(self.centre)
        own = found.var(axis=0)
        variances: Array = np.maximum(own, self.variances)
        steps = np.mean(np.diff(found, axis=0) ** 2, axis=0)  # twice the variance, between independent rows
        if steps[:width].sum() >= 2 * (1 - _IN_RUNS) * own[:width].sum():
            chance = variances * self.copies
            if self.company:  # a few large clusters move a mean as much as they did the reference's
                chance = np.maximum(chance, np.minimum(self.doubts * self.rows, variances * self.company))
            return np.asarray(np.minimum(chance / count, variances))
        # A run says less than as many separate rows: no more than an AR(1) series, or the reference's own runs.
        autoregressive = np.maximum(4 * own / np.maximum(steps, np.finfo(np.float32).tiny) - 1, 1) * variances
        return np.asarray(np.minimum(np.maximum(autoregressive, self.doubts * self.rows) / count, variances))


class Watch:
    """Tests a stream for shift, a window of rows at a time. It rests between windows, so that it costs little."""

    def __init__(self, test: Callable[[Queries], Shift]) -> None:
        self._test, self._resume = test, 0.0
        self._window: list[Queries] = []
        self._count = 0

    def add(self, queries: Queries) -> float | None:
        """The score of the window that these rows complete, if they do. Call it from one thread."""
        if time.monotonic() < self._resume or not len(queries):
            return None
        full = max(LEAST_ROWS, min(_WINDOW_ROWS, _WINDOW_VALUES // queries.rows.shape[1]))
        self._window.append(queries[np.arange(min(len(queries), full - self._count))])  # a copy, not the whole request
        self._count += len(self._window[-1])
        if self._count < full:
            return None
        window, self._window, self._count = Queries.joined(self._window), [], 0
        self._resume = time.monotonic() + _WINDOW_SECONDS
        return self._test(window).score
