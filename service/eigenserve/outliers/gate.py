"""What training learnt of which rows belong to the reference."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array
from eigenserve.outliers.screen import Screen
from eigenserve.outliers.shift import Profile


@dataclass(frozen=True)
class Ranks:
    """Where a novelty stands among those of withheld groups, as a falling curve through knots."""

    novelty: Array  # (knots,) rising
    shares: Array  # (knots,) of genuine new rows that are at least this novel

    def p_value(self, novelty: Array) -> Array:
        return np.interp(novelty, self.novelty, self.shares)

    def level(self, share: float) -> float:
        """The novelty that this share of new rows reaches."""
        return float(np.interp(-share, -self.shares, self.novelty))


@dataclass(frozen=True)
class Gate:
    screen: Screen
    clearance: Array  # (n,) how near to each training row a suspect must be to belong after all,
    tolerance: Array  # (n,) and how novel it may be there
    lost: float  # the novelty at which the network's answer says nothing
    ranks: Ranks | None
    profile: Profile | None
    usual_gaps: float | None = None  # `Queries.unknown` up to this is as common in the reference as any other row

    def least_error(self, novelty: Array) -> Array:
        """A floor under the network's error bar for a suspect. It grows to 1 where the network was taught nothing."""
        floor: Array = np.clip(novelty / self.lost, 0, 1) ** 2
        return floor
