"""Neighbourhood components analysis (Goldberger et al., 2004), in minibatches.

Within a batch, some rows' labels are predicted by a softmax over −d² to the others. The loss is the log loss for
classes, and the squared error for a measurement. The gradients are written out, since JAX would take longer to compile
them than most tables' whole fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.inputs.learnt import Learnt
from eigenserve_train.data.pca import principal_axes

_BATCH, _ASKED = 512, (64, 256)  # rows, and how many of them are predicted
_USUAL_ROWS, _MOST_EFFORT = 1000, 8.0  # with more rows, the numbers below grow by the root, up to so many times
_WEIGHT_STEPS, _LINEAR_STEPS, _NETWORK_STEPS, _UNITS = 60, 120, 120, 32
_WEIGHT_RATE, _LINEAR_RATE, _NETWORK_RATE = 0.15, 0.16, 0.1  # the last two are divided by the root of the width
_AXES, _AXIS_ROWS = 64, 4000
_START = 2.0  # the rows' RMS distance from their mean, at first
_DECAY = 2.0  # rows' worth of belief that a column does not count
_LEAST_WEIGHTS = 0.03  # of the whole distance, for all columns that do not count, so that rows stay distinct
_WILD = 30.0  # times a typical row's largest value; beyond it, values are cut off while learning
_SMOOTHING = 0.04  # of a class's share, added to its probability, so that a hopeless row does no harm
_LEAST_LOGIT = -40  # below the best; smaller weights would be slow subnormal numbers
_MOMENTUM, _MEMORY, _EPSILON = 0.9, 0.98, 1e-8  # Adam's

Parameters = dict[str, Array]


@dataclass(frozen=True)
class Examples:
    rows: Array  # (n, width) plain points
    labels: Array  # (n,) codes, or standardised measurements
    groups: Array  # (n,) numbers
    hidden_share: float  # of the predicted rows, which do not see their own group


def learn_forms(examples: Examples, seed: int) -> Iterator[Learnt]:
    """Weights, then a linear map, then a network. Each starts where the last one ended."""
    random, rows = np.random.default_rng(seed), np.clip(examples.rows, -_WILD, _WILD)
    (count, width), spreads = rows.shape, rows.std(axis=0)
    effort = float(np.clip(np.sqrt(count / _USUAL_ROWS), 1, _MOST_EFFORT))
    descent = _Descent(replace(examples, rows=rows), spreads, effort, random)

    start = {"logs": np.full(width, np.log(_START / (np.linalg.norm(spreads) or 1)))}
    weights = np.exp(descent.run(start, _WEIGHT_STEPS / effort**0.5, _WEIGHT_RATE)["logs"])
    shared = _LEAST_WEIGHTS * np.linalg.norm(weights * spreads) / (np.linalg.norm(spreads) or 1)
    yield Learnt(weights := np.maximum(weights, shared))

    weighted, size = rows[:: 1 + count // _AXIS_ROWS] * weights, np.linalg.norm(weights * spreads) or 1
    axes = np.eye(width) if width <= _AXES else principal_axes(weighted, _AXES, seed)[0]
    fitted = descent.run({"logs": np.log(weights), "linear": axes}, _LINEAR_STEPS, _LINEAR_RATE / np.sqrt(width))
    yield _as_map(fitted)

    units = int(_UNITS * effort)
    hidden = np.vstack([random.normal(size=(width, units)) / size, random.normal(size=units) / 2])
    hidden[-1] -= weighted.mean(axis=0) @ hidden[:-1]
    fitted |= {"hidden": hidden, "outer": np.zeros((units, axes.shape[1]))}
    yield _as_map(descent.run(fitted, _NETWORK_STEPS, _NETWORK_RATE / np.sqrt(width)))


def _as_map(fitted: Parameters) -> Learnt:
    return Learnt(np.exp(fitted["logs"]), fitted.get("linear"), fitted.get("hidden"), fitted.get("outer"))


@dataclass(frozen=True)
class _Descent:
    """Adam, with a rate that falls to 0."""

    examples: Examples
    spreads: Array
    effort: float
    random: np.random.Generator

    def run(self, start: Parameters, steps: float, rate: float) -> Parameters:
        now, steps = {name: values.astype(np.float32) for name, values in start.items()}, int(steps * self.effort)
        means, squares = ({name: np.zeros_like(values) for name, values in now.items()} for _ in range(2))
        for step in range(1, steps + 1):
            pace = float(rate) * (1 - (step - 1) / steps) * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
            for name, slope in self._slopes(now).items():
                means[name] += (1 - _MOMENTUM) * (slope - means[name])
                squares[name] += (1 - _MEMORY) * (slope**2 - squares[name])
                now[name] -= pace * means[name] / (np.sqrt(squares[name]) + _EPSILON)
        return now

    def _slopes(self, now: Parameters) -> Parameters:
        examples, count = self.examples, len(self.examples.rows)
        batch = self.random.choice(count, min(count, _BATCH), replace=False)
        asked = min(len(batch), int(np.clip(_ASKED[0] * self.effort, *_ASKED)))
        groups, blind = examples.groups[batch], int(examples.hidden_share * asked)
        hidden = np.eye(asked, len(batch), dtype=bool)
        hidden[:blind] |= groups[:blind, None] == groups
        slopes = map_slopes(now, examples.rows[batch], examples.labels[batch], hidden)
        slopes["logs"] += _DECAY / count * (np.exp(now["logs"]) * self.spreads) ** 2
        return slopes


def map_slopes(now: Parameters, rows: Array, labels: Array, hidden: Array) -> Parameters:
    """The loss's gradient, through `Learnt`. The first rows are predicted, each from those not `hidden` from it."""
    weighted, slopes = rows * np.exp(now["logs"]), {}
    mapped = weighted @ now["linear"] if "linear" in now else weighted
    if "hidden" in now:
        active = np.maximum(weighted @ now["hidden"][:-1] + now["hidden"][-1], 0)
        mapped += active @ now["outer"]
    back = _point_slopes(mapped, labels, hidden)
    if "linear" not in now:
        return {"logs": (back * weighted).sum(axis=0)}
    slopes["linear"] = weighted.T @ back
    slopes["logs"] = np.vecdot(slopes["linear"], now["linear"])
    if "hidden" in now:
        inner = (back @ now["outer"].T) * (active > 0)
        slopes["outer"], slopes["hidden"] = active.T @ back, np.vstack([weighted.T @ inner, inner.sum(axis=0)])
        slopes["logs"] += np.vecdot(slopes["hidden"][:-1], now["hidden"][:-1])
    return slopes


def _point_slopes(points: Array, labels: Array, hidden: Array) -> Array:
    count = len(hidden)
    logits = 2 * points[:count] @ points.T - squared_norms(points)
    logits[hidden] = np.finfo(np.float32).min / 2
    logits -= logits.max(axis=1, keepdims=True)
    chances = np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
    chances /= chances.sum(axis=1, keepdims=True)
    if labels.dtype.kind == "f":
        predicted = (chances @ labels)[:, None]
        pulls = chances * (labels - predicted) * (2 * (predicted - labels[:count, None]))
    else:
        same = labels[:count, None] == labels
        right = (chances * same).sum(axis=1, keepdims=True)
        pulls = chances * (right - same) / (right + _SMOOTHING * same.mean(axis=1, keepdims=True, dtype=right.dtype))
    # `pulls` is the loss's slope by each logit. Its rows sum to 0.
    slopes: Array = pulls.T @ points[:count] - pulls.sum(axis=0)[:, None] * points
    slopes[:count] += pulls @ points
    return slopes * (2 / count)
