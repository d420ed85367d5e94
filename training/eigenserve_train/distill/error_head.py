"""A small network that predicts the error from another's clues, and its calibration on withheld groups."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_expit, logit

from eigenserve.arrays import Array, squared_norms
from eigenserve.results import MAX_ERROR
from eigenserve_train.distill import mlp
from eigenserve_train.distill.running import STRIDE, Forward, Layers, Optimiser, in_blocks
from eigenserve_train.distill.teacher import TrainingSet

_WIDTH, _RATE, _BATCH = 32, 1e-2, 256
_EPOCHS, _STRIDES = 8, (4, 60)
_ERRORS = 1e-5, 0.9  # the range that the head starts in
_LEAST_LOG_ERROR = -12.0  # keeps its loss finite

_WILD = 8.0  # an error counts as at most this many error bars, so that one row cannot set the level of all
_SLOPES, _SLOPE_PRIOR = (0.8, 1.5), 30.0  # a flatter slope would also lower the error bars of rows far out
_SHIFTS = -8.0, 8.0  # of the logit


def row_errors(forward: Forward, layers: Layers, examples: TrainingSet, unit: float) -> Array:
    answers = np.concatenate([block for block, _ in in_blocks(forward, layers, examples.inputs)])
    answers -= examples.targets
    return np.asarray(unit * np.sqrt(squared_norms(answers)))


def logits(forward: Forward, layers: Layers, head: Layers, inputs: Array) -> Array:
    return np.concatenate([_logit(head, clues) for _, clues in in_blocks(forward, layers, inputs)], dtype=np.float64)


def _logit(head: Layers, clues: Any) -> Any:
    """The expected error is its sigmoid: about its exponential while small, and never above 1."""
    return mlp.output(head[1], mlp.output(head[0], clues).clip(min=0))[:, 0]


def _loss(head: Layers, clues: Any, squares: Any) -> jax.Array:
    """The Gaussian likelihood, which is least where the expected error is the RMS error."""
    log_error = jax.nn.log_sigmoid(_logit(head, clues))
    return jnp.mean(squares * jnp.exp(-2 * jnp.maximum(log_error, _LEAST_LOG_ERROR)) + 2 * log_error)


def fit_head(
    forward: Forward, layers: Layers, examples: TrainingSet, unit: float, random: np.random.Generator
) -> list[Array]:
    """`examples` are synthetic rows that the network was not taught."""
    answers, clues = map(np.concatenate, zip(*in_blocks(forward, layers, examples.inputs), strict=True))
    squares = unit**2 * squared_norms(answers - examples.targets)
    squares = np.clip(squares, _ERRORS[0] ** 2, 1).astype(np.float32)
    head = mlp.initial([clues.shape[1], _WIDTH, 1], random)
    head[1][:] = 0
    head[1][-1] = logit(np.clip(np.sqrt(squares.mean()), *_ERRORS))
    strides = int(np.clip(len(examples) * _EPOCHS // (STRIDE * _BATCH), *_STRIDES))
    optimiser = Optimiser(_loss, head, strides * STRIDE, _RATE)
    picks = (random.integers(len(examples), size=(STRIDE, _BATCH)) for _ in range(strides))
    optimiser.run((clues[rows], squares[rows]) for rows in picks)
    return optimiser.layers


def calibration(predicted: Array, errors: Array) -> tuple[float, float]:
    """The slope and the offset that turn the head's logits into those of the real errors."""
    middle = float(np.median(predicted))
    errors = np.clip(errors, _ERRORS[0], 1).astype(np.float64)
    ratios = errors / expit(predicted)
    errors = errors * np.minimum(1, _WILD * np.median(ratios) / ratios)

    def adjusted(slope: float, shift: float) -> Array:
        return np.asarray(middle + slope * (predicted - middle) + shift)

    def misfit(line: Array) -> float:
        """The Gaussian likelihood, as in the head's own loss."""
        logs = log_expit(adjusted(*line))
        return float(np.sum(errors**2 * np.exp(-2 * logs) + 2 * logs) + _SLOPE_PRIOR * (line[0] - 1) ** 2) / len(logs)

    slope, shift = minimize(misfit, [1, np.log(np.median(ratios))], bounds=[_SLOPES, _SHIFTS]).x
    # The level makes the RMS of the error bars that of the errors. Rows that `auto` leaves to Nyström count for less.
    weights = 1 / np.maximum(expit(adjusted(slope, shift)), MAX_ERROR) ** 2

    def excess(shift: float) -> float:
        return float(weights @ (expit(adjusted(slope, shift)) ** 2 - errors**2))

    if excess(_SHIFTS[0]) < 0 < excess(_SHIFTS[1]):
        shift = brentq(excess, *_SHIFTS)
    return float(slope), float(middle * (1 - slope) + shift)
