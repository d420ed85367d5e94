"""The layered network: a sine layer, GELU layers and a linear output. Its error head reads the last hidden layer."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.distill.running import Layers

_SINE = -12.2684687, 41.2034991, -76.5796328, 81.5961334, -41.3414192, 6.28318279
"""The least-squares fit of sin 2πt on |t| ≤ ½ by the odd powers of t, from the eleventh down."""


def initial(sizes: Sequence[int], random: np.random.Generator) -> list[Array]:
    return [
        np.vstack([random.standard_normal((inputs, outputs)) / np.sqrt(inputs), np.zeros(outputs)]).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
    ]


@jax.custom_jvp
def sine(x: Any) -> jax.Array:
    """To within float32's rounding. On a CPU, `jnp.sin` is not vectorised, and takes a third of a training step."""
    turns = x / (2 * np.pi)
    turns -= jnp.floor(turns + 0.5)
    return jnp.asarray(turns * reduce(lambda total, factor: total * turns**2 + factor, _SINE))


sine.defjvps(lambda change, _, x: change * sine(x + np.pi / 2))


def _activated(layer: Any, x: Any, *, first: bool) -> jax.Array:
    # A sine first layer resolves the fine detail of an embedding sooner than a monotone one. The others are GELU,
    # written with erf because jax.nn.gelu's erfc is slower.
    x = output(layer, x)
    return sine(x) if first else jnp.asarray(x * 0.5 * (1 + jax.lax.erf(x * 0.5**0.5)))


@jax.jit
def hidden(layers: Layers, x: Any) -> Any:
    """The activations after all of the given hidden layers."""
    for at, layer in enumerate(layers):
        x = _activated(layer, x, first=at == 0)
    return x


@jax.jit
def forward(layers: Layers, x: Any) -> tuple[Any, Any]:
    activations = hidden(layers[:-1], x)
    return output(layers[-1], activations), activations


def output(layer: Any, activations: Any) -> Any:
    """A linear layer, for numpy's arrays and for JAX's."""
    return activations @ layer[:-1] + layer[-1]


def regression_loss(layers: Layers, x: Any, y: Any, weights: Any) -> jax.Array:
    return jnp.mean(weights * jnp.mean((forward(layers, x)[0] - y) ** 2, axis=1))


def autoencoder_loss(pair: Layers, noisy: Any, clean: Any, *, first: bool) -> jax.Array:
    return jnp.mean((output(pair[1], _activated(pair[0], noisy, first=first)) - clean) ** 2)


AUTOENCODER_LOSSES = partial(autoencoder_loss, first=True), partial(autoencoder_loss, first=False)
