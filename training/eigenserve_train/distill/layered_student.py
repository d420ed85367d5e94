"""Teaching the layered network, on real rows and on synthetic ones where it errs."""

from collections.abc import Iterator

import numpy as np

from eigenserve.arrays import Array, rms
from eigenserve.results import MAX_ERROR
from eigenserve_train.distill import error_head, mlp
from eigenserve_train.distill.running import STRIDE, Optimiser
from eigenserve_train.distill.student import REAL_ROWS, Student
from eigenserve_train.distill.teacher import TrainingSet

PHASES = 3
"""After each, errors are measured again; they steer both the sampling and the next synthetic rows.

Once they are within the graph's own noise, a few last steps take the place of the phases that are left.
"""

_REAL_ODDS, _PUSHED_ODDS = 3.0, 0.3  # how often a real row and one pushed off the data are shown, beside the rest
_EASY_ODDS = 0.3  # of a row with no error, where one with the mean error has 1 more
_SLOTS = 4  # in the table that rows are drawn from, for odds of 1
_PUSHED_SHARE = 0.08  # of the synthetic rows
_LAST_STEPS = 0.4  # of a phase
_TRUSTED_ERROR = 0.75 * MAX_ERROR  # however noisy the graph, larger errors would leave many rows to Nyström
_CATCH_UP_STEPS, _CATCH_UP_RATE = 0.15, 0.2  # shares of the recipe's
_PRETRAIN_STEPS, _PRETRAIN_NOISE = 1 / 40, 0.1  # shares of the recipe's steps, and of the activations' spread


def _hardness(errors: Array) -> Array:
    return np.asarray(errors / (errors.mean() or 1) + _EASY_ODDS)


class LayeredStudent(Student):
    forward = mlp.forward

    def learn(self, taught: Array) -> None:
        recipe, ids = self.recipe, self._some(taught)
        # Room for `catch_up` too, with a row to spare for each rounding. What is never written takes no memory.
        most = min(len(taught), REAL_ROWS) + int(recipe.synthetic * (2 - taught.mean())) + 4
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
        gauge, noise = self.teacher.gauge(taught)
        for phase in range(PHASES):
            if phase:
                errors = self._errors(self._training_set)
                if rms(self.errors(gauge)) <= min(noise, _TRUSTED_ERROR):
                    optimiser.finish_in(last := int(np.ceil(_LAST_STEPS * strides)))
                    self._practise(optimiser, _hardness(errors), last, "training, the last steps")
                    return
                self._add_synthetic(recipe.synthetic // PHASES, ids, _hardness(errors[: len(ids)]) + 1, taught)
                errors = np.append(errors, self._errors(self._training_set[len(errors) :]))
            self._practise(optimiser, _hardness(errors), strides, f"training, phase {phase + 1} of {PHASES}")

    def catch_up(self, withheld: Array) -> None:
        recipe, ids = self.recipe, self._some(withheld)
        self._add_real(ids)
        self._add_synthetic(1 + int(recipe.synthetic * withheld.mean()), ids, None, np.ones(len(withheld), bool))
        strides = int(np.ceil(_CATCH_UP_STEPS * recipe.steps / STRIDE))
        optimiser = Optimiser(mlp.regression_loss, self.layers, strides * STRIDE, _CATCH_UP_RATE * recipe.rate)
        self._practise(optimiser, _hardness(self._errors(self._training_set)), strides, "training on the withheld rows")

    @property
    def _training_set(self) -> TrainingSet:
        return self._room[: len(self._odds)]

    def _add_real(self, ids: Array) -> None:
        self.teacher.write_real(self._room[len(self._odds) :][: len(ids)], ids)
        self._odds = np.append(self._odds, np.full(len(ids), _REAL_ODDS))

    def _add_synthetic(self, count: int, parents: Array, odds: Array | None, allowed: Array) -> None:
        fresh = self._room[len(self._odds) :][:count]
        self.teacher.write_synthetic(fresh, parents, odds, allowed, _PUSHED_SHARE)
        self._odds = np.append(self._odds, np.where(fresh.pushed, _PUSHED_ODDS, 1))

    def _errors(self, examples: TrainingSet) -> Array:
        errors = error_head.row_errors(mlp.forward, self.layers, examples, 1)
        return np.where(examples.declined, 0, errors.astype(np.float64))

    def _practise(self, optimiser: Optimiser, hardness: Array, strides: int, name: str) -> None:
        """Rows are drawn in proportion to their error, and weighted so as to undo half of that bias."""
        random, inputs, targets = self.random, self._training_set.inputs, self._training_set.targets
        weights = (hardness**-0.5).astype(np.float32)
        # Drawing from a table of slots costs far less than a search of the cumulative odds at every step.
        odds = _SLOTS * hardness * self._odds * ~self._training_set.declined
        counts = (odds + random.random(len(inputs))).astype(int)
        slots = np.repeat(np.arange(len(inputs), dtype=np.int32), counts)
        steps = self._strides(strides, name)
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
                clean = np.asarray(mlp.hidden(below, rows)).reshape(STRIDE, recipe.batch, -1)
                yield clean + _PRETRAIN_NOISE * clean.std() * random.standard_normal(clean.shape, np.float32), clean

        for at in self.progress.track(range(recipe.depth), "pretraining"):
            pair = [layers[at], *mlp.initial([recipe.width, len(layers[at]) - 1], random)]
            optimiser = Optimiser(mlp.AUTOENCODER_LOSSES[at > 0], pair, strides * STRIDE, recipe.rate)
            optimiser.run(batches(layers[:at]))
            layers[at] = optimiser.layers[0]
