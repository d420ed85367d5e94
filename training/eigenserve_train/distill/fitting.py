"""Distilling an exact embedding into a network that also predicts its own error.

A network is first taught without some groups, and tried on them. That calibrates its error bars. It then catches up
on those groups, so that no part of the reference stays untaught.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from threading import Event

import jax
import numpy as np
from scipy.special import expit

from eigenserve.arrays import Array
from eigenserve.cpus import available_cpus
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve_train.distill import error_head, mlp
from eigenserve_train.distill.mlp import STRIDE, Optimiser
from eigenserve_train.distill.recipe import Recipe
from eigenserve_train.distill.teacher import Teacher, TrainingSet
from eigenserve_train.distill.weights import Extender, Trial
from eigenserve_train.execution.progress import Progress

PHASES = 3
"""After each, errors are measured again; they steer both the sampling and the next synthetic rows."""

_REAL_ROWS = 1_000_000
_REAL_ODDS, _PUSHED_ODDS = 3.0, 0.3  # how often a real row and one pushed off the data are shown, beside the rest
_EASY_ODDS = 0.3  # of a row with no error, where one with the mean error has 1 more
_SLOTS = 4  # in the table that rows are drawn from, for odds of 1
_PUSHED_SHARE, _HEAD_PUSHED_SHARE = 0.08, 0.25  # shares of the synthetic rows
_HEAD_SHARE, _HEAD_ROWS = 1 / 12, (2000, 80_000)  # of the synthetic rows
_CATCH_UP_STEPS, _CATCH_UP_RATE = 0.15, 0.2  # shares of the recipe's
_DECLINED_LOGIT = 20.0  # an expected error of 1, at any calibration
_PRETRAIN_STEPS, _PRETRAIN_NOISE = 1 / 40, 0.1  # shares of the recipe's steps, and of the activations' spread


def distill(
    teacher: Teacher,
    folds: list[Array],
    preprocessing: Preprocessing,
    checks: Array,
    recipe: Recipe,
    seed: int,
    progress: Progress,
) -> Extender:
    """Each of `folds` is a mask of points to withhold. `checks` are raw rows to check the export on."""
    cpu, stopped = jax.devices("cpu")[0], Event()
    randoms = np.random.default_rng([seed, 2]).spawn(len(folds))
    students = [_Student(teacher.forked(), recipe, random, progress, stopped) for random in randoms]

    def tried(student: _Student, withheld: Array) -> tuple[Array, Array]:
        with jax.default_device(cpu):  # each thread has its own
            return student.trial(withheld)

    # Only small data has several folds, and one small network leaves cores idle.
    with ThreadPoolExecutor(available_cpus()) as pool:
        try:
            others = pool.map(tried, students[1:], folds[1:])
            predicted, errors = map(np.hstack, zip(tried(students[0], folds[0]), *others, strict=True))
        except BaseException:
            stopped.set()
            raise
    slope, offset = error_head.calibration(predicted, errors)
    trial, student = Trial(expit(slope * predicted + offset), errors, len(folds)), students[0]
    with jax.default_device(cpu):
        student.catch_up(teacher.groups.related(folds[0]))
        layers, head = student.layers, student.error_head(np.ones(len(folds[0]), bool))
        head[1] *= slope
        head[1][-1] += offset
        layers[-1] *= teacher.scale
        layers[-1][-1] += teacher.shift
        scaled, reach = preprocessing.standardize(checks), teacher.reach or np.inf
        inputs = preprocessing.project(np.clip(scaled, -reach, reach)) @ teacher.axes
        expected = np.maximum(expit(error_head.logits(layers, head, inputs)), np.linalg.norm(scaled, axis=1) > reach)
        answers = np.column_stack([mlp.predict(layers, inputs), expected])
    axes = teacher.axes if preprocessing.basis is None else preprocessing.basis @ teacher.axes
    return Extender(axes, tuple(layers), tuple(head), teacher.reach, trial, checks, answers)


def _hardness(errors: Array) -> Array:
    return np.asarray(errors / (errors.mean() or 1) + _EASY_ODDS)


@dataclass
class _Student:
    """One network in training, with its training set so far."""

    teacher: Teacher
    recipe: Recipe
    random: np.random.Generator
    progress: Progress
    stopped: Event  # set when the run is interrupted, so that it need not wait for this student

    def trial(self, withheld: Array) -> tuple[Array, Array]:
        """Learn without the points of the mask. Returns the error head's logits for them, and their real errors.

        A row that the network declines counts as wholly wrong, and as known to be.
        """
        taught = ~self.teacher.groups.related(withheld)
        self._learn(taught)
        new = self.teacher.as_new(withheld)
        predicted = error_head.logits(self.layers, self.error_head(taught), new.inputs)
        errors = error_head.row_errors(self.layers, new, self.teacher.error_unit)
        return np.where(new.declined, _DECLINED_LOGIT, predicted), np.where(new.declined, 1, errors)

    def _learn(self, taught: Array) -> None:
        """From the start, on the points of the mask."""
        recipe, ids = self.recipe, self._some(taught)
        # Room for `catch_up` too, with a row to spare for each rounding. What is never written takes no memory.
        most = min(len(taught), _REAL_ROWS) + int(recipe.synthetic * (2 - taught.mean())) + 4
        self._room, self._odds = self.teacher.blank(most), np.empty(0)
        self._add_real(ids)
        sizes = [self._room.inputs.shape[1], *[recipe.width] * recipe.depth, self._room.targets.shape[1]]
        self.layers = mlp.initial(sizes, self.random)
        if recipe.pretrain:
            self._pretrain(self._training_set.inputs[~self._training_set.declined])
        strides = int(np.ceil((1 - _CATCH_UP_STEPS) * recipe.steps / (PHASES * STRIDE)))
        optimiser = Optimiser(mlp.regression_loss, self.layers, PHASES * strides * STRIDE, recipe.rate)
        self._add_synthetic(recipe.synthetic // PHASES, ids, None, taught)
        errors = np.ones(len(self._training_set))
        for phase in range(PHASES):
            if phase:
                errors = self._errors(self._training_set)
                self._add_synthetic(recipe.synthetic // PHASES, ids, _hardness(errors[: len(ids)]) + 1, taught)
                errors = np.append(errors, self._errors(self._training_set[len(errors) :]))
            self._practise(optimiser, _hardness(errors), strides, f"training, phase {phase + 1} of {PHASES}")

    def catch_up(self, withheld: Array) -> None:
        """A short, gentle run on the whole training set, now with the points of the mask too."""
        recipe, ids = self.recipe, self._some(withheld)
        self._add_real(ids)
        self._add_synthetic(1 + int(recipe.synthetic * withheld.mean()), ids, None, np.ones(len(withheld), bool))
        strides = int(np.ceil(_CATCH_UP_STEPS * recipe.steps / STRIDE))
        optimiser = Optimiser(mlp.regression_loss, self.layers, strides * STRIDE, _CATCH_UP_RATE * recipe.rate)
        self._practise(optimiser, _hardness(self._errors(self._training_set)), strides, "training on the withheld rows")

    def error_head(self, taught: Array) -> list[Array]:
        fresh = self.teacher.blank(int(np.clip(_HEAD_SHARE * self.recipe.synthetic, *_HEAD_ROWS)))
        self.teacher.write_synthetic(fresh, np.flatnonzero(taught), None, taught, _HEAD_PUSHED_SHARE)
        return error_head.fit_head(self.layers, fresh[~fresh.declined], self.teacher.error_unit, self.random)

    @property
    def _training_set(self) -> TrainingSet:
        return self._room[: len(self._odds)]

    def _some(self, mask: Array) -> Array:
        ids = np.flatnonzero(mask)
        return np.sort(self.random.choice(ids, int(np.ceil(len(ids) * min(1, _REAL_ROWS / len(mask)))), replace=False))

    def _add_real(self, ids: Array) -> None:
        self.teacher.write_real(self._room[len(self._odds) :][: len(ids)], ids)
        self._odds = np.append(self._odds, np.full(len(ids), _REAL_ODDS))

    def _add_synthetic(self, count: int, parents: Array, odds: Array | None, allowed: Array) -> None:
        fresh = self._room[len(self._odds) :][:count]
        self.teacher.write_synthetic(fresh, parents, odds, allowed, _PUSHED_SHARE)
        self._odds = np.append(self._odds, np.where(fresh.pushed, _PUSHED_ODDS, 1))

    def _errors(self, examples: TrainingSet) -> Array:
        return np.where(examples.declined, 0, error_head.row_errors(self.layers, examples, 1).astype(np.float64))

    def _practise(self, optimiser: Optimiser, hardness: Array, strides: int, name: str) -> None:
        """Rows are drawn in proportion to their error, and weighted so as to undo half of that bias."""
        random, inputs, targets = self.random, self._training_set.inputs, self._training_set.targets
        weights = (hardness**-0.5).astype(np.float32)
        # Drawing from a table of slots costs far less than a search of the cumulative odds at every step.
        counts = (_SLOTS * hardness * self._odds * ~self._training_set.declined + random.random(len(inputs))).astype(
            int
        )
        slots = np.repeat(np.arange(len(inputs), dtype=np.int32), counts)
        steps = takewhile(lambda _: not self.stopped.is_set(), self.progress.track(range(strides), name))
        picks = (slots[random.integers(len(slots), size=(STRIDE, self.recipe.batch))] for _ in steps)
        optimiser.run((inputs.take(rows, axis=0), targets.take(rows, axis=0), weights[rows]) for rows in picks)
        self.layers = optimiser.layers

    def _pretrain(self, inputs: Array) -> None:
        """Unsupervised and layer by layer: each learns to rebuild its own input from a noisy copy."""
        recipe, random, layers = self.recipe, self.random, self.layers
        strides = max(2, int(_PRETRAIN_STEPS * recipe.steps / STRIDE))

        def batches(below: list[Array]) -> Iterator[tuple[Array, Array]]:
            for _ in range(strides):
                rows = inputs[random.integers(len(inputs), size=STRIDE * recipe.batch)]
                clean = mlp.hidden(below, rows).reshape(STRIDE, recipe.batch, -1)
                yield clean + _PRETRAIN_NOISE * clean.std() * random.standard_normal(clean.shape, np.float32), clean

        for at in self.progress.track(range(recipe.depth), "pretraining"):
            pair = [layers[at], *mlp.initial([recipe.width, len(layers[at]) - 1], random)]
            optimiser = Optimiser(mlp.AUTOENCODER_LOSSES[at > 0], pair, strides * STRIDE, recipe.rate)
            optimiser.run(batches(layers[:at]))
            layers[at] = optimiser.layers[0]
