"""The kernel network: a mean of learnt landmarks' coordinates, weighted by softmaxⱼ(bⱼ − tⱼ ‖x − cⱼ‖²).

Its answers cannot leave the landmarks' coordinates, so it needs no synthetic rows to hold it between the real ones.
Its first layer has a column (c, log t, b) for each landmark, and its second a row of coordinates.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.search.lists import fit_centres, nearest_centres, occupied
from eigenserve_train.distill.running import Layers
from eigenserve_train.distill.weights import LEAST_SCATTER

_RANK, _DROP = 8, 2.0  # at the start, a row's eighth nearest landmark weighs e⁻² of its nearest
_GAUGED_ROWS = 1000  # by which that width is found
_SOFT_ERROR = 0.1  # of the targets' RMS; past it the loss grows as the error, so that hard rows do not blur the rest


def initial(inputs: Array, targets: Array, count: int, random: np.random.Generator) -> list[Array]:
    """At most `count` landmarks by k-means, each with the mean target of its rows."""
    centres = fit_centres(inputs, count, random)
    centres, starts, members = occupied(centres, nearest_centres(inputs, centres))
    coordinates = np.add.reduceat(targets[members], starts[:-1]) / np.diff(starts)[:, None]
    costs = np.sort(squared_norms(centres) - 2 * random.choice(inputs, _GAUGED_ROWS) @ centres.T)[:, :_RANK]
    sharpness = _DROP / (np.median(costs[:, -1] - costs[:, 0]) or 1)
    first = np.vstack([centres.T, np.full(len(centres), np.log(sharpness)), np.zeros(len(centres))])
    return [first.astype(np.float32), coordinates.astype(np.float32)]


def _logits(first: Any, x: Any) -> Any:
    centres, sharpness = first[:-2], jnp.exp(first[-2])
    costs = jnp.sum(x * x, axis=1, keepdims=True) - 2 * x @ centres + jnp.sum(centres * centres, axis=0)
    return first[-1] - sharpness * costs


@jax.jit
def forward(layers: Layers, x: Any) -> tuple[Any, Any]:
    """The clues are the landmarks' weights, the log of their scatter, and the log of how remote the best one is."""
    logits = _logits(layers[0], x)
    weights = jax.nn.softmax(logits)
    answers = weights @ layers[1]
    scatter = weights @ jnp.mean(layers[1] ** 2, axis=1) - jnp.mean(answers**2, axis=1)
    remoteness = jnp.maximum(-logits.max(axis=1), 0)
    return answers, jnp.column_stack([weights, jnp.log(jnp.maximum(scatter, LEAST_SCATTER)), jnp.log(1 + remoteness)])


def regression_loss(layers: Layers, x: Any, y: Any) -> jax.Array:
    answers = jax.nn.softmax(_logits(layers[0], x)) @ layers[1]
    return jnp.mean(jnp.sqrt(jnp.mean((answers - y) ** 2, axis=1) + _SOFT_ERROR**2))
