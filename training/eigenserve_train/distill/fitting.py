"""Distilling an exact embedding into a network that also predicts its own error.

A network is first taught without some groups, and tried on them. That calibrates its error bars. It then catches up
on those groups, so that no part of the reference stays untaught.

On wide data, the kernel network and a briefly taught layered one are first tried on the same withheld rows.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any, TypeVar

import jax
import numpy as np
from scipy.special import expit

from eigenserve.arrays import Array
from eigenserve.cpus import available_cpus
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve_train.distill import error_head
from eigenserve_train.distill.kernel_student import KernelStudent
from eigenserve_train.distill.layered_student import LayeredStudent
from eigenserve_train.distill.recipe import Recipe
from eigenserve_train.distill.running import in_blocks
from eigenserve_train.distill.student import Student
from eigenserve_train.distill.teacher import Teacher, TrainingSet
from eigenserve_train.distill.weights import Extender, Trial
from eigenserve_train.execution.progress import Progress

T = TypeVar("T")

_GAIN_OF_FULL_RUN = 0.8  # the layered network's errors end at about this share of those after a brief run
_LEAST_ERROR = 1e-3  # finer ones count alike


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
    stopped, random = Event(), np.random.default_rng([seed, 2])

    def taught(kind: type[Student], recipe: Recipe, withheld: Array) -> "Future[Student]":
        student = kind(teacher.forked(), recipe, random.spawn(1)[0], progress, stopped)
        return pool.submit(_on_cpu, _taught, student, withheld)

    # Only small data has several folds, and one small network leaves cores idle.
    with ThreadPoolExecutor(1 + available_cpus()) as pool:
        try:
            kind: type[Student] = LayeredStudent
            learning, tests = [], [teacher.as_new(fold) for fold in folds]
            if recipe.landmarks:
                rivals = taught(KernelStudent, recipe, folds[0]), taught(LayeredStudent, recipe.brief, folds[0])
                kernel, layered = (_on_cpu(_typical_error, rival.result(), tests[0]) for rival in rivals)
                if kernel < _GAIN_OF_FULL_RUN * layered:
                    kind, learning = KernelStudent, [rivals[0]]
            learning += [taught(kind, recipe, fold) for fold in folds[len(learning) :]]
            students = [each.result() for each in learning]
            tried = pool.map(partial(_on_cpu, _tried), students, folds, tests)
            predicted, errors = map(np.hstack, zip(*tried, strict=True))
        except BaseException:
            stopped.set()
            raise
    slope, offset = error_head.calibration(predicted, errors)
    trial, student = Trial(expit(slope * predicted + offset), errors, len(folds), kind is KernelStudent), students[0]
    with jax.default_device(jax.devices("cpu")[0]):
        student.catch_up(teacher.groups.related(folds[0]))
        layers, head = student.layers, student.error_head(np.ones(len(folds[0]), bool))
        head[1] *= slope
        head[1][-1] += offset
        scaled, reach = preprocessing.standardize(checks), teacher.reach or np.inf
        if preprocessing.learnt:  # the network then reads the points
            scaled = preprocessing.project(scaled)
        clipped = np.clip(scaled, -reach, reach)
        inputs = (clipped if preprocessing.learnt else preprocessing.project(clipped)) @ teacher.axes
        forward = type(student).forward
        expected = expit(error_head.logits(forward, layers, head, inputs))
        expected = np.maximum(expected, np.linalg.norm(scaled, axis=1) > reach)
        placed = np.concatenate([block for block, _ in in_blocks(forward, layers, inputs)])
    answers = np.column_stack([placed * teacher.scale + teacher.shift, expected])
    axes = teacher.axes if preprocessing.basis is None or preprocessing.learnt else preprocessing.basis @ teacher.axes
    weights = axes, tuple(layers), tuple(head), teacher.scale, teacher.shift
    return Extender(*weights, teacher.reach, trial, checks, answers)


def _on_cpu(work: Callable[..., T], *given: Any) -> T:
    with jax.default_device(jax.devices("cpu")[0]):  # each thread has its own
        return work(*given)


def _taught(student: Student, withheld: Array) -> Student:
    student.learn(~student.teacher.groups.related(withheld))
    return student


def _tried(student: Student, withheld: Array, new: TrainingSet) -> tuple[Array, Array]:
    """The error head's logits for the points of the mask, and their real errors."""
    return student.expected(~student.teacher.groups.related(withheld), new), student.errors(new)


def _typical_error(student: Student, new: TrainingSet) -> float:
    """The geometric mean. The RMS is mostly that of a few withheld groups, which no network can know."""
    return float(np.exp(np.log(np.maximum(student.errors(new), _LEAST_ERROR)).mean()))
