"""A trained network, as plain arrays."""

from dataclasses import dataclass

from eigenserve.arrays import Array


@dataclass(frozen=True)
class Trial:
    """How networks did on groups that they had not been taught, against Nyström without each row's group."""

    expected: Array  # (rows,) as calibrated
    errors: Array  # (rows,) as fractions of the spread
    folds: int


@dataclass(frozen=True)
class Extender:
    """A sine layer, GELU layers and a linear output, with a small head whose sigmoid is its own expected error.

    Each layer is one (inputs + 1, outputs) array whose last row is the bias.
    """

    axes: Array  # (width, inputs): from preprocessing's `standardize` to the first layer's inputs
    layers: tuple[Array, ...]
    head: tuple[Array, ...]  # reads the last hidden layer
    reach: float | None  # it declines a longer row, with an expected error of 1; None if the reference has none
    trial: Trial
    checks: Array  # a few raw rows,
    answers: Array  # and what JAX computed for them: coordinates, then the expected error
