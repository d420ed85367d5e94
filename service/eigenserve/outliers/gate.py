"""Whether a row lies outside the training data, judged in input space."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.search.index import Index

NO_NETWORK_ERROR = 1.0
"""`expected_error` where there is no network to expect anything of."""


@dataclass(frozen=True)
class Screen:
    """Gaussian cells on the principal axes, each with its own allowance for the residual off those axes.

    The first `real` cells model the training data. The others model what it turns into under common pipeline
    faults, and one is flat, for whatever is far from everything. A cell's cost, −2 log density, is linear in
    `features`. The network's ONNX graph holds the same computation.
    """

    axes: Array  # (width, m)
    weights: Array  # (2m + 1, cells)
    offsets: Array  # (cells,)
    real: int

    def novelty(self, scaled: Array) -> Array:
        """Above 0, a row is a suspect."""
        costs = features(scaled, self.axes) @ self.weights + self.offsets
        novelty: Array = costs[:, : self.real].min(axis=1) - costs[:, self.real :].min(axis=1)
        return novelty


def features(scaled: Array, axes: Array) -> Array:
    """[p², p, ‖x‖²], with p the row's coordinates on the axes."""
    projected = scaled @ axes
    return np.hstack([projected**2, projected, squared_norms(scaled)[:, None]])


@dataclass(frozen=True)
class Gate:
    screen: Screen
    clearance: Array  # (n,) how near to each training row a suspect must be to belong after all,
    tolerance: Array  # (n,) and how novel it may be there

    def confirm(self, index: Index, points: Array, novelty: Array) -> Array:
        """Which suspects are outliers. The screen is coarse, and would otherwise flag rare kinds of real row."""
        found = index.search(points, 1)
        nearest = found.ids[:, 0]
        outlier: Array = (found.distances[:, 0] > self.clearance[nearest]) | (novelty > self.tolerance[nearest])
        return outlier


def widened(expected_error: Array, novelty: Array) -> Array:
    """An outlier's expected error. The network's own estimate means little there, so it grows to 1 with distance."""
    beyond = np.clip(novelty / 500, 0, 1) ** 2
    return np.maximum(expected_error, beyond)
