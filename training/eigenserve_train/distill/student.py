"""What every network in training has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from threading import Event
from typing import ClassVar

import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.distill import error_head
from eigenserve_train.distill.recipe import Recipe
from eigenserve_train.distill.running import Forward
from eigenserve_train.distill.teacher import Teacher, TrainingSet
from eigenserve_train.execution.progress import Progress

REAL_ROWS = 1_000_000
"""A network is shown at most so many."""

_HEAD_SHARE, _HEAD_ROWS = 1 / 12, (2000, 80_000)  # of the synthetic rows
_HEAD_PUSHED_SHARE = 0.25  # of those
_DECLINED_LOGIT = 20.0  # an expected error of 1, at any calibration


@dataclass
class Student(ABC):
    forward: ClassVar[Forward]

    teacher: Teacher
    recipe: Recipe
    random: np.random.Generator
    progress: Progress
    stopped: Event  # set when the run is interrupted, so that it need not wait for this student

    def __post_init__(self) -> None:
        self.layers: list[Array] = []

    @abstractmethod
    def learn(self, taught: Array) -> None:
        """From the start, on the points of the mask."""

    @abstractmethod
    def catch_up(self, withheld: Array) -> None:
        """A short, gentle run, now with the points of the mask too."""

    def errors(self, new: TrainingSet) -> Array:
        """As shares of the spread. A row that the network declines counts as wholly wrong."""
        errors = error_head.row_errors(type(self).forward, self.layers, new, self.teacher.error_unit)
        return np.where(new.declined, 1, errors)

    def expected(self, taught: Array, new: TrainingSet) -> Array:
        """The logits of the errors that a head expects, which knows only the points of the mask."""
        logits = error_head.logits(type(self).forward, self.layers, self.error_head(taught), new.inputs)
        return np.where(new.declined, _DECLINED_LOGIT, logits)

    def error_head(self, taught: Array) -> list[Array]:
        fresh = self.teacher.blank(int(np.clip(_HEAD_SHARE * self.recipe.synthetic, *_HEAD_ROWS)))
        self.teacher.write_like_new(fresh, taught, _HEAD_PUSHED_SHARE)
        examples, unit = fresh[~fresh.declined], self.teacher.error_unit
        return error_head.fit_head(type(self).forward, self.layers, examples, unit, self.random)

    def _some(self, mask: Array) -> Array:
        ids = np.flatnonzero(mask)
        return np.sort(self.random.choice(ids, int(np.ceil(len(ids) * min(1, REAL_ROWS / len(mask)))), replace=False))

    def _strides(self, count: int, name: str) -> Iterator[int]:
        return takewhile(lambda _: not self.stopped.is_set(), self.progress.track(range(count), name))
