"""How much a row's neighbours disagree about its place. It predicts how far a refit would move the row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, squared_norms


@dataclass(slots=True)
class Extended:
    coordinates: Array  # (n, dim) float32
    scatter: Callable[[], Array]  # (n,) in the coordinates' units; computed only for callers that want an error bar


def scatter(placed: Array, neighbors: Array, weights: Array | None = None) -> Array:
    """√(Σ pⱼ² · Σ pⱼ ‖neighborsⱼ − placed‖²): the standard error of a mean of (n, k, dim) `neighbors`.

    The p are the (n, k) `weights` scaled to a sum of 1, or else all equal.
    """
    squares = squared_norms(neighbors.astype(np.float64) - placed[:, None])
    shares = np.ones(squares.shape) if weights is None else weights
    shares = shares / shares.sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt(squared_norms(shares) * np.vecdot(shares, squares)))
