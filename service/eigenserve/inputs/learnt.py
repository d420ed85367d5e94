"""A distance that was learnt from the labels. It is the Euclidean one, after this map."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from eigenserve.arrays import Array

Form = Literal["none", "weights", "linear", "network"]
"""The simplest first."""


@dataclass(frozen=True)
class Learnt:
    """With v = x · weights, a plain point x becomes v, or v @ linear [+ relu(v @ hidden + bias) @ outer]."""

    weights: Array  # (width,)
    linear: Array | None = None  # (width, axes)
    hidden: Array | None = None  # (width + 1, units), whose last row is the bias
    outer: Array | None = None  # (units, axes)

    @property
    def form(self) -> Form:
        return "weights" if self.linear is None else "linear" if self.hidden is None else "network"

    @property
    def axes(self) -> int:
        return len(self.weights) if self.linear is None else int(self.linear.shape[1])

    def __call__(self, plain: Array) -> Array:
        weighted: Array = plain * self.weights
        if self.linear is None:
            return weighted
        mapped: Array = weighted @ self.linear
        if self.hidden is not None and self.outer is not None:
            mapped += np.maximum(weighted @ self.hidden[:-1] + self.hidden[-1], 0) @ self.outer
        return mapped
