"""Teaching the kernel network. It learns from real rows alone: synthetic ones make it worse."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.distill import landmarks
from eigenserve_train.distill.running import STRIDE, Optimiser
from eigenserve_train.distill.student import Student
from eigenserve_train.distill.teacher import TrainingSet

_RATE = 0.03
_CATCH_UP_STEPS, _CATCH_UP_RATE = 0.4, 0.5  # shares of the first run's; a group's landmarks must move to it


class KernelStudent(Student):
    forward = landmarks.forward

    def learn(self, taught: Array) -> None:
        real = self._real(taught)
        self.layers = landmarks.initial(real.inputs, real.targets, self.recipe.landmarks, self.random)
        self._practise(real, self.recipe.kernel_steps, _RATE, "training landmarks")

    def catch_up(self, withheld: Array) -> None:
        real, steps = self._real(np.ones_like(withheld)), int(_CATCH_UP_STEPS * self.recipe.kernel_steps)
        self._practise(real, steps, _CATCH_UP_RATE * _RATE, "training on the withheld rows")

    def _real(self, mask: Array) -> TrainingSet:
        self.teacher.write_real(real := self.teacher.blank(len(ids := self._some(mask))), ids)
        return real[~real.declined]

    def _practise(self, real: TrainingSet, steps: int, rate: float, name: str) -> None:
        strides = -(-steps // STRIDE)
        optimiser = Optimiser(landmarks.regression_loss, self.layers, strides * STRIDE, rate)
        picks = (
            self.random.integers(len(real), size=(STRIDE, self.recipe.batch)) for _ in self._strides(strides, name)
        )
        optimiser.run((real.inputs.take(rows, axis=0), real.targets.take(rows, axis=0)) for rows in picks)
        self.layers = optimiser.layers
