"""A row's p-value and outlier flag, from what the engine has already computed of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, UnavailableError
from eigenserve.inputs.projection import MOSTLY
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.changes import Features
from eigenserve.outliers.clearing import Clearing
from eigenserve.outliers.families import Families
from eigenserve.outliers.gate import Gate
from eigenserve.outliers.shift import ShiftTest
from eigenserve.results import FALSE_ALARMS
from eigenserve.search.index import Found, Index

CLEARED = 2 * FALSE_ALARMS
"""The p-value of a suspect that the reference itself holds: unusual, but by default no outlier."""


@dataclass(slots=True)
class Judged:
    outlier: Array
    p_value: Array | None
    excess: Array | None  # each suspect's novelty, infinite for a row that is mostly gaps; None if all are 0
    least_error: Array | None = None  # the floor that this puts under the network's error bar


class Judging(ABC):
    def check(self, false_alarms: float) -> None:
        if not (isinstance(false_alarms, (float, Real)) and 0 <= false_alarms <= 1):
            raise InputError("false_alarms must be a number from 0 to 1")

    def ordinary(self, queries: Queries, false_alarms: float, novelty: Array) -> Array | None:
        """The p-value of a single row, if that is all that `verdict` would add to the network's answer."""
        return None

    @abstractmethod
    def verdict(self, queries: Queries, false_alarms: float, novelty: Array | None, nearest: Found | None) -> Judged:
        """`novelty` and `nearest` are computed as far as they are needed, where they are not given."""


class Judge(Judging):
    """Of vectors."""

    def __init__(self, gate: Gate, index: Index) -> None:
        self.gate, self._clears = gate, Clearing(gate, index)

    def check(self, false_alarms: float) -> None:
        if false_alarms is not FALSE_ALARMS:
            super().check(false_alarms)
            if self.gate.ranks is None and false_alarms != FALSE_ALARMS:
                raise _uncalibrated("false_alarms cannot be changed")

    def ordinary(self, queries: Queries, false_alarms: float, novelty: Array) -> Array | None:
        if self.gate.ranks is None or queries.unknown is not None or novelty.item() > 0:
            return None
        p_value = self.gate.ranks.p_value(novelty)
        return p_value if p_value.item() > false_alarms else None

    def verdict(self, queries: Queries, false_alarms: float, novelty: Array | None, nearest: Found | None) -> Judged:
        gate = self.gate
        if novelty is None:
            novelty = gate.screen.novelty(queries.scaled)
        excess, empty, own = None, None, novelty
        if queries.unknown is not None:
            # Gaps are filled with typical values, so the squared distance covers only the rest of the variance.
            # The thresholds were measured on rows with the usual gaps, so only what goes beyond those counts.
            usual = gate.usual_gaps or 0.0
            unknown = np.maximum(queries.unknown - usual, 0) / (1 - usual)
            empty = unknown > MOSTLY
            novelty = (novelty + 1) / (1 - np.minimum(unknown, MOSTLY)) - 1
        p_value = None if gate.ranks is None else gate.ranks.p_value(novelty)
        suspect: Array = novelty > 0
        if np.count_nonzero(suspect):
            known = nearest and nearest[suspect]
            cleared = np.flatnonzero(suspect)[self._clears(queries[suspect].points, own[suspect], known)]
            suspect[cleared] = False
            excess = np.where(suspect, novelty, 0)
            if p_value is not None:
                p_value[cleared] = CLEARED
        if empty is not None:
            suspect[empty] = True
            excess = np.where(empty, np.inf, 0 if excess is None else excess)
            if p_value is not None:
                p_value[empty] = 0
        outlier = suspect if p_value is None else p_value <= false_alarms
        return Judged(outlier, p_value, excess, None if excess is None else gate.least_error(excess))

    def shift_test(self, features: Features, reference: Array) -> ShiftTest:
        """`reference` holds the points of a random sample of its rows."""
        screen, ranks, profile = self.gate.screen, self.gate.ranks, self.gate.profile
        if ranks is None or profile is None:
            raise _uncalibrated("shift cannot be tested")
        return ShiftTest(profile, features, Families(reference), lambda scaled: ranks.p_value(screen.novelty(scaled)))


def _uncalibrated(consequence: str) -> UnavailableError:
    return UnavailableError(f"this bundle has no p_value, so {consequence}; retraining adds it")
