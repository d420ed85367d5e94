"""A trained network, as plain arrays."""

from dataclasses import dataclass

from eigenserve.arrays import Array

LEAST_SCATTER = 1e-3
"""The kernel network's scatter, a variance of about 1 at most, is a difference that float32 blurs below this."""


@dataclass(frozen=True)
class Trial:
    """How networks did on groups that they had not been taught, against Nyström without each row's group."""

    expected: Array  # (rows,) as calibrated
    errors: Array  # (rows,) as fractions of the spread
    folds: int
    kernel: bool  # the layers are those of `landmarks`, and otherwise those of `mlp`


@dataclass(frozen=True)
class Extender:
    """A network, with a small head whose sigmoid is its own expected error.

    A dense layer is one (inputs + 1, outputs) array whose last row is the bias.
    """

    axes: Array  # (width, inputs): from `standardize`'s rows, or from learnt points, to the first layer's inputs
    layers: tuple[Array, ...]
    head: tuple[Array, ...]
    scale: float  # from the network's answers to the coordinates,
    shift: Array  # after which this is added
    reach: float | None  # it declines a longer row, with an expected error of 1; None if the reference has none
    trial: Trial
    checks: Array  # a few raw rows,
    answers: Array  # and what JAX computed for them: coordinates, then the expected error
