"""The network, its three losses and their optimiser, in JAX."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from eigenserve.arrays import Array
from eigenserve_train.distill.weights import LOG_ERROR_RANGE

Layers = Sequence[Any]
Loss = Callable[..., jax.Array]

STRIDE = 50
"""Steps that run in one call into JAX."""

_BLOCK = 1024
_DECAY = 0.05
_ADAM = optax.scale_by_adam(b1=0.95, b2=0.99, eps=1e-12)


def initial(sizes: Sequence[int], random: np.random.Generator) -> list[Array]:
    return [
        np.vstack([random.standard_normal((inputs, outputs)) / np.sqrt(inputs), np.zeros(outputs)]).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
    ]


def _affine(layer: Any, x: Any) -> jax.Array:
    return jnp.asarray(x @ layer[:-1] + layer[-1])


def _activated(layer: Any, x: Any, *, first: bool) -> jax.Array:
    # A sine first layer resolves the fine detail of an embedding sooner than a monotone one. The others are GELU,
    # written with erf because jax.nn.gelu's erfc is slower.
    x = _affine(layer, x)
    return jnp.sin(x) if first else jnp.asarray(x * 0.5 * (1 + jax.lax.erf(x * 0.5**0.5)))


@jax.jit
def hidden(layers: Layers, x: Any) -> Any:
    """The activations after all of the given hidden layers."""
    for at, layer in enumerate(layers):
        x = _activated(layer, x, first=at == 0)
    return x


@jax.jit
def predict(layers: Layers, x: Any) -> jax.Array:
    return _affine(layers[-1], hidden(layers[:-1], x))


@jax.jit
def log_error(head: Layers, activations: Any) -> jax.Array:
    return _affine(head[1], jax.nn.relu(_affine(head[0], activations)))[:, 0]


def expected_error(layers: Layers, head: Layers, x: Array) -> Array:
    logs = in_blocks(log_error, head, in_blocks(hidden, layers[:-1], x))
    return np.asarray(np.exp(np.clip(logs, *LOG_ERROR_RANGE)))


def in_blocks(function: Callable[[Layers, Any], Any], layers: Layers, x: Array) -> Array:
    """`function` on any number of rows, in blocks of one shape so that it compiles once."""
    layers, blocks = [jnp.asarray(layer) for layer in layers], []
    for start in range(0, len(x), _BLOCK):
        block = x[start : start + _BLOCK]
        blocks.append(np.asarray(function(layers, np.pad(block, ((0, _BLOCK - len(block)), (0, 0)))))[: len(block)])
    return np.concatenate(blocks)


def regression_loss(layers: Layers, x: Any, y: Any, weights: Any) -> jax.Array:
    return jnp.mean(weights * jnp.mean((predict(layers, x) - y) ** 2, axis=1))


def autoencoder_loss(pair: Layers, noisy: Any, clean: Any, *, first: bool) -> jax.Array:
    return jnp.mean((_affine(pair[1], _activated(pair[0], noisy, first=first)) - clean) ** 2)


AUTOENCODER_LOSSES = partial(autoencoder_loss, first=True), partial(autoencoder_loss, first=False)


def error_loss(head: Layers, activations: Any, squares: Any) -> jax.Array:
    """The Gaussian likelihood, which is least where exp(2 · output) is the mean squared error."""
    doubled = 2 * log_error(head, activations)
    return jnp.mean(squares * jnp.exp(jnp.minimum(-doubled, 25)) + doubled)


class Optimiser:
    """AdamW, with a short warm-up and then a linear decay to zero at `steps`."""

    def __init__(self, loss: Loss, layers: Layers, steps: int, rate: float) -> None:
        self._loss, self._done = loss, 0
        self._rates = rate * np.interp(np.arange(steps) + 0.5, [0, 0.02 * steps, steps], [0, 1, 0]).astype(np.float32)
        self._state = list(layers), _ADAM.init(list(layers))

    @property
    def layers(self) -> list[Array]:
        return [np.array(layer) for layer in self._state[0]]

    def run(self, batches: Iterable[tuple[Array, ...]]) -> None:
        """Each item holds the loss's arguments for `STRIDE` steps, stacked. The next is made while JAX computes."""
        for stacked in batches:
            jax.block_until_ready(self._state)  # type: ignore[no-untyped-call]
            self._state = _steps(self._loss, self._state, self._rates[self._done : self._done + STRIDE], stacked)
            self._done += STRIDE


@partial(jax.jit, static_argnums=0)
def _steps(loss: Loss, state: Any, rates: Any, stacked: Any) -> Any:
    def step(state: Any, given: Any) -> tuple[Any, None]:
        (layers, moments), (rate, batch) = state, given
        updates, moments = _ADAM.update(jax.grad(loss)(layers, *batch), moments)
        return ([w - rate * (update + _DECAY * w) for w, update in zip(layers, updates, strict=True)], moments), None

    return jax.lax.scan(step, state, (rates, stacked))[0]
