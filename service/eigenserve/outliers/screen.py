"""How unusual a row is, at a cost that does not grow with the reference. The ONNX graph holds the same computation."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms

_BLOCK = 512  # rows whose distances to every centre are held at once


@dataclass(frozen=True)
class Centres:
    """Points that cover the reference. A row's score is about (its distance to the nearest / the limit)² − 1.

    With p the row's coordinates on the screen's axes, ‖x − c‖² = ‖x‖² − 2 p·c + ‖c‖², which includes whatever lies
    off the axes.
    """

    weights: Array  # (m, centres): −2c · scale
    offsets: Array  # (centres,): ‖c‖² · scale, less about 1
    scale: float  # 1 / limit²

    def score(self, projected: Array, energy: Array) -> Array:
        scores: Array = (projected @ self.weights + self.offsets).min(axis=1) + self.scale * energy
        return scores


@dataclass(frozen=True)
class Screen:
    """Two tests: whether a row is far from every centre, and whether it is more like a fault than like the data.

    Distance cannot see a row that a fault has left near the data, as scaling down does. So Gaussian components on the
    principal axes model the data, and others model what it turns into under such faults. A component's cost,
    −2 log density, is linear in `features`.
    """

    axes: Array  # (width, m)
    weights: Array  # (2m + 1, components)
    offsets: Array  # (components,)
    real: int  # the first so many components are the data's
    centres: Centres
    knee: float | None = None  # where the reference has values beyond it, all rows are `compressed` first

    def novelty(self, scaled: Array) -> Array:
        """The greater of the two scores. Above 0, a row is a suspect."""
        if len(scaled) > _BLOCK:
            return np.concatenate([self.novelty(scaled[part]) for part in spans(len(scaled), _BLOCK)])
        if self.knee:
            scaled = compressed(scaled, self.knee)
        projected, energy = scaled @ self.axes, squared_norms(scaled)
        costs = features(projected, energy) @ self.weights + self.offsets
        faulty: Array = costs[:, : self.real].min(axis=1) - costs[:, self.real :].min(axis=1)
        return np.asarray(np.maximum(faulty, self.centres.score(projected, energy)))


def compressed(scaled: Array, knee: float) -> Array:
    """Values up to the knee as they are, and larger ones by their logarithm.

    The screen expands squares. Beside the square of a value such as 99999999, a row's other columns would be rounding.
    """
    excess = np.maximum(np.abs(scaled) / knee, 1)
    return np.asarray(scaled * (1 + np.log(excess)) / excess)


def features(projected: Array, energy: Array) -> Array:
    """[p², p, ‖x‖²], with p the row's coordinates on the axes."""
    return np.hstack([projected**2, projected, energy[:, None]])
