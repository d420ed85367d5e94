"""The network, its losses and their optimiser, in JAX."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from eigenserve.arrays import Array, spans

Layers = Sequence[Any]
Loss = Callable[..., jax.Array]

STRIDE = 50
"""Steps that run in one call into JAX."""

_BLOCK = 1024  # rows in a forward pass, always, so that it compiles once
_ADAMW = {"b1": 0.95, "b2": 0.99, "eps": 1e-12, "weight_decay": 0.05}  # gradients end far below the usual eps
_WARM_UP = 2  # percent of the steps
_RATE_BY_PERCENT = optax.join_schedules(
    [optax.linear_schedule(0, 1, _WARM_UP), optax.linear_schedule(1, 0, 100 - _WARM_UP)], [_WARM_UP]
)
_LEAST_LOG_ERROR = -12.0  # keeps the error head's loss finite


def initial(sizes: Sequence[int], random: np.random.Generator) -> list[Array]:
    return [
        np.vstack([random.standard_normal((inputs, outputs)) / np.sqrt(inputs), np.zeros(outputs)]).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
    ]


def _activated(layer: Any, x: Any, *, first: bool) -> jax.Array:
    # A sine first layer resolves the fine detail of an embedding sooner than a monotone one. The others are GELU,
    # written with erf because jax.nn.gelu's erfc is slower.
    x = output(layer, x)
    return jnp.sin(x) if first else jnp.asarray(x * 0.5 * (1 + jax.lax.erf(x * 0.5**0.5)))


@jax.jit
def _hidden(layers: Layers, x: Any) -> Any:
    for at, layer in enumerate(layers):
        x = _activated(layer, x, first=at == 0)
    return x


def _blocks(layers: Layers, x: Array) -> Iterable[Array]:
    layers = jax.device_put(list(layers))
    for part in spans(len(x), _BLOCK):
        count = part.stop - part.start
        yield np.asarray(_hidden(layers, np.pad(x[part], ((0, _BLOCK - count), (0, 0)))))[:count]


def hidden(layers: Layers, x: Array) -> Array:
    """The activations after all of the given hidden layers."""
    return np.concatenate(list(_blocks(layers, x)))


def predict(layers: Layers, x: Array) -> Array:
    return np.concatenate([output(layers[-1], block) for block in _blocks(layers[:-1], x)])


def output(layer: Any, activations: Any) -> Any:
    """A linear layer, for numpy's arrays and for JAX's."""
    return activations @ layer[:-1] + layer[-1]


def error_logit(head: Layers, activations: Any) -> Any:
    """The expected error is its sigmoid: about its exponential while small, and never above 1."""
    return output(head[1], output(head[0], activations).clip(min=0))[:, 0]


def regression_loss(layers: Layers, x: Any, y: Any, weights: Any) -> jax.Array:
    return jnp.mean(weights * jnp.mean((output(layers[-1], _hidden(layers[:-1], x)) - y) ** 2, axis=1))


def autoencoder_loss(pair: Layers, noisy: Any, clean: Any, *, first: bool) -> jax.Array:
    return jnp.mean((output(pair[1], _activated(pair[0], noisy, first=first)) - clean) ** 2)


AUTOENCODER_LOSSES = partial(autoencoder_loss, first=True), partial(autoencoder_loss, first=False)


def error_loss(head: Layers, activations: Any, squares: Any) -> jax.Array:
    """The Gaussian likelihood, which is least where the expected error is the RMS error."""
    log_error = jax.nn.log_sigmoid(error_logit(head, activations))
    return jnp.mean(squares * jnp.exp(-2 * jnp.maximum(log_error, _LEAST_LOG_ERROR)) + 2 * log_error)


class Optimiser:
    """AdamW, with a short warm-up to `rate` and then a linear decay to zero at `steps`."""

    def __init__(self, loss: Loss, layers: Layers, steps: int, rate: float) -> None:
        self._step = partial(_steps, loss, np.float32(steps), np.float32(rate))
        # Every moment starts at zero. Made by numpy, as JAX would compile a function for each shape.
        shapes = jax.eval_shape(_adamw(steps, rate).init, list(layers))
        self._state = list(layers), jax.tree.map(lambda each: np.zeros(each.shape, each.dtype), shapes)

    @property
    def layers(self) -> list[Array]:
        return [np.array(layer) for layer in self._state[0]]

    def run(self, batches: Iterable[tuple[Array, ...]]) -> None:
        """Each item holds the loss's arguments for `STRIDE` steps, stacked. The next is made while JAX computes."""
        for stacked in batches:
            jax.block_until_ready(self._state)  # type: ignore[no-untyped-call]
            self._state = self._step(self._state, stacked)


def _adamw(steps: Any, rate: Any) -> Any:
    """`steps` and `rate` may be traced, so that runs of different lengths share one compilation."""
    return optax.adamw(lambda done: rate * _RATE_BY_PERCENT(100 * (done + 0.5) / steps), **_ADAMW)


@partial(jax.jit, static_argnums=0)
def _steps(loss: Loss, steps: Any, rate: Any, state: Any, stacked: Any) -> Any:
    def step(state: Any, batch: Any) -> tuple[Any, None]:
        layers, moments = state
        updates, moments = _adamw(steps, rate).update(jax.grad(loss)(layers, *batch), moments, layers)
        return (optax.apply_updates(layers, updates), moments), None

    return jax.lax.scan(step, state, stacked)[0]
