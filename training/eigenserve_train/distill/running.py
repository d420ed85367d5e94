"""Running and optimising any network, in JAX."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from eigenserve.arrays import Array, spans

Layers = Sequence[Any]
Loss = Callable[..., jax.Array]
Forward = Callable[[Layers, Any], tuple[Any, Any]]
"""From a network's layers and its inputs to its answers, and to the clues that its error head reads."""

STRIDE = 50
"""Steps that run in one call into JAX."""

_BLOCK = 1024  # rows in a forward pass, always, so that it compiles once
_ADAMW = {"b1": 0.95, "b2": 0.99, "eps": 1e-12, "weight_decay": 0.05}  # gradients end far below the usual eps
_WARM_UP = 2  # percent of the steps
_RATE_BY_PERCENT = optax.join_schedules(
    [optax.linear_schedule(0, 1, _WARM_UP), optax.linear_schedule(1, 0, 100 - _WARM_UP)], [_WARM_UP]
)


def in_blocks(forward: Forward, layers: Layers, x: Array) -> Iterator[tuple[Array, Array]]:
    """`forward`'s answers and clues, a block of rows at a time."""
    layers = jax.device_put(list(layers))
    for part in spans(len(x), _BLOCK):
        count = part.stop - part.start
        answers, clues = forward(layers, np.pad(x[part], ((0, _BLOCK - count), (0, 0))))
        yield np.asarray(answers)[:count], np.asarray(clues)[:count]


class Optimiser:
    """AdamW, with a short warm-up to `rate` and then a linear decay to zero at `steps`."""

    def __init__(self, loss: Loss, layers: Layers, steps: int, rate: float) -> None:
        self._loss, self._steps, self._rate, self._done = loss, steps, rate, 0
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
            self._state = _steps(self._loss, np.float32(self._steps), np.float32(self._rate), self._state, stacked)
            self._done += STRIDE

    def finish_in(self, strides: int) -> None:
        """From here, past the warm-up, the rate falls from its present value to zero in so many strides."""
        steps = self._done + strides * STRIDE
        self._rate *= (1 - self._done / self._steps) / (1 - self._done / steps)
        self._steps = steps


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
