"""Distilling an exact embedding into a network that also predicts its own error. The only user of JAX."""

from collections.abc import Iterator

import jax
import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.engines.nystrom import Nystrom
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve_train.distill import mlp
from eigenserve_train.distill.mlp import STRIDE, Optimiser
from eigenserve_train.distill.recipe import Recipe
from eigenserve_train.distill.teacher import Teacher
from eigenserve_train.distill.weights import Extender
from eigenserve_train.execution.progress import Progress
from eigenserve_train.methods.base import Embedding

PHASES = 4
"""After each, errors are measured again; they steer both the sampling and the next synthetic rows."""
REAL_ODDS = 3.0
"""How much more often a real row is shown than a synthetic one."""

_HEAD_WIDTH = 32
_CALIBRATION_PRIOR = 300
_Random = np.random.Generator


def distill(
    nystrom: Nystrom,
    neighbors: Array,
    embedding: Embedding,
    preprocessing: Preprocessing,
    checks: Array,
    recipe: Recipe,
    seed: int,
    progress: Progress,
) -> Extender:
    """`neighbors` are the graph's lists, and `checks` are raw rows to check the export on."""
    teacher, random = Teacher(nystrom, neighbors, embedding, seed), np.random.default_rng([seed, 2])
    with jax.default_device(jax.devices("cpu")[0]):
        real = teacher.real(teacher.taught)
        layers = mlp.initial([real[0].shape[1], *[recipe.width] * recipe.depth, real[1].shape[1]], random)
        if recipe.pretrain:
            layers = _pretrain(layers, real[0], recipe, random, progress)
        layers = _fine_tune(layers, teacher, real, recipe, random, progress)
        head = _fit_error_head(layers, teacher, recipe, teacher.scale / embedding.spread, random)
        layers[-1] *= teacher.scale
        layers[-1][-1] += teacher.shift
        inputs = preprocessing.project(preprocessing.standardize(checks)) @ teacher.axes
        answers = np.column_stack(
            [mlp.in_blocks(mlp.predict, layers, inputs), mlp.expected_error(layers, head, inputs)]
        )
    axes = teacher.axes if preprocessing.basis is None else preprocessing.basis @ teacher.axes
    return Extender(axes, tuple(layers), tuple(head), teacher.withheld, checks, answers)


def _pretrain(layers: list[Array], inputs: Array, recipe: Recipe, random: _Random, progress: Progress) -> list[Array]:
    """Unsupervised and layer by layer: each learns to rebuild its own input from a noisy copy."""
    strides = max(2, recipe.steps // 40 // STRIDE)
    for at in progress.track(range(recipe.depth), "pretraining"):

        def batches(below: list[Array]) -> Iterator[tuple[Array, Array]]:
            for _ in range(strides):
                rows = inputs[random.integers(len(inputs), size=STRIDE * recipe.batch)]
                clean = mlp.in_blocks(mlp.hidden, below, rows).reshape(STRIDE, recipe.batch, -1)
                yield clean + 0.1 * clean.std() * random.standard_normal(clean.shape, np.float32), clean

        decoder = mlp.initial([recipe.width, len(layers[at]) - 1], random)
        optimiser = Optimiser(mlp.AUTOENCODER_LOSSES[at > 0], [layers[at], *decoder], strides * STRIDE, recipe.rate)
        optimiser.run(batches(layers[:at]))
        layers[at] = optimiser.layers[0]
    return layers


def _fine_tune(
    layers: list[Array],
    teacher: Teacher,
    real: tuple[Array, Array],
    recipe: Recipe,
    random: _Random,
    progress: Progress,
) -> list[Array]:
    """Rows are drawn in proportion to their error, and weighted so as to undo half of that bias."""
    strides, reals = -(-recipe.steps // (PHASES * STRIDE)), len(real[0])
    optimiser = Optimiser(mlp.regression_loss, layers, PHASES * strides * STRIDE, recipe.rate)
    inputs, targets = real
    for phase in range(PHASES):

        def hardness(x: Array, y: Array, trained: bool = phase > 0) -> Array:
            errors = np.sqrt(_squared_errors(optimiser.layers, x, y)) if trained else np.ones(len(x))
            return np.asarray(errors / (errors.mean() or 1) + 0.3)

        fresh = teacher.synthetic(recipe.synthetic // PHASES, hardness(*real) + 1)
        inputs, targets = np.vstack([inputs, fresh[0]]), np.vstack([targets, fresh[1]])
        odds = hardness(inputs, targets)
        weights = (odds**-0.5).astype(np.float32)
        odds[:reals] *= REAL_ODDS
        # Drawing from a table of slots costs far less than a search of the cumulative odds at every step.
        slots = np.repeat(np.arange(len(odds), dtype=np.int32), (4 * odds + random.random(len(odds))).astype(int))
        steps = progress.track(range(strides), f"training, phase {phase + 1} of {PHASES}")
        picks = (slots[random.integers(len(slots), size=(STRIDE, recipe.batch))] for _ in steps)
        optimiser.run((inputs.take(rows, axis=0), targets.take(rows, axis=0), weights[rows]) for rows in picks)
    return optimiser.layers


def _fit_error_head(layers: list[Array], teacher: Teacher, recipe: Recipe, unit: float, random: _Random) -> list[Array]:
    """The head learns on unseen synthetic rows. The withheld real rows then correct its overall level."""
    inputs, targets = teacher.synthetic(int(np.clip(recipe.synthetic // 8, 2000, 120_000)))
    squares, activations = _squared_errors(layers, inputs, targets), mlp.in_blocks(mlp.hidden, layers[:-1], inputs)
    level = squares.mean() + 1e-30
    squares = (squares / level).astype(np.float32)
    strides = int(np.clip(len(inputs) * 12 // (STRIDE * recipe.batch), 4, 60))
    head = mlp.initial([recipe.width, _HEAD_WIDTH, 1], random)
    head[1] *= 0
    optimiser = Optimiser(mlp.error_loss, head, strides * STRIDE, 1e-2)
    picks = (random.integers(len(inputs), size=(STRIDE, recipe.batch)) for _ in range(strides))
    optimiser.run((activations[rows], squares[rows]) for rows in picks)
    head = optimiser.layers

    inputs, targets = teacher.real(teacher.withheld)
    logs = mlp.in_blocks(mlp.log_error, head, mlp.in_blocks(mlp.hidden, layers[:-1], inputs))
    head[1][-1] += np.log(unit**2 * level) / 2 + log_correction(logs, _squared_errors(layers, inputs, targets) / level)
    return head


def log_correction(logs: Array, squares: Array) -> float:
    """What to add to predicted log errors, so that their RMS meets that of the real squared errors."""
    # The head can be out by many powers of ten on one odd row, which must not shrink every other row's error bar.
    predicted = np.exp(np.minimum(2 * logs.astype(np.float64), np.log(max(squares.max(), 1))))
    # Errors are heavy-tailed, so a few withheld rows misjudge their level by more than synthetic ones do.
    trust = len(logs) / (len(logs) + _CALIBRATION_PRIOR)
    return float(trust * np.log(squares.mean() / predicted.mean() + 1e-30) / 2)


def _squared_errors(layers: list[Array], inputs: Array, targets: Array) -> Array:
    return squared_norms(mlp.in_blocks(mlp.predict, layers, inputs) - targets).astype(np.float64)
