"""A trained network, as plain arrays."""

from dataclasses import dataclass

from eigenserve.arrays import Array

LOG_ERROR_RANGE = (-9.0, 0.0)


@dataclass(frozen=True)
class Extender:
    """A sine layer, GELU layers and a linear output, with a small head that predicts the log of its own error.

    Each layer is one (inputs + 1, outputs) array whose last row is the bias.
    """

    axes: Array  # (width, inputs): from preprocessing's `standardize` to the first layer's inputs
    layers: tuple[Array, ...]
    head: tuple[Array, ...]  # reads the last hidden layer
    withheld: Array  # the points that neither training nor synthesis used
    checks: Array  # a few raw rows,
    answers: Array  # and what JAX computed for them: coordinates, then the expected error
