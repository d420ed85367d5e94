"""The network's training set: exact coordinates for real rows, and Nyström's for synthetic rows near them."""

from copy import copy
from dataclasses import dataclass
from typing import cast

import numpy as np

from eigenserve.arrays import Array, rms, spans, squared_norms
from eigenserve.cpus import available_cpus
from eigenserve.engines.nystrom import Nystrom
from eigenserve.inputs.preprocessing import unit_length
from eigenserve.outliers.screen import Screen
from eigenserve.search.index import Index
from eigenserve_train.data.pca import principal_axes
from eigenserve_train.execution.memory import release_freed
from eigenserve_train.methods.base import Embedding
from eigenserve_train.outliers.groups import Groups

MAX_INPUTS = 160
"""Wider points enter the network through this many principal axes."""
WHITENING = 0.25
"""Each axis is divided by its variance to this power: half-way to white, so that minor axes are heard."""

REACH = 30
"""The network leaves rows that are this many times as long as a typical one to Nyström.

A few of them would take all its effort, and its sines of such inputs would be rounding.
"""

_AXIS_ROWS, _AXIS_VALUES = (2000, 20_000), 2**24
_LEAST_VARIANCE = 1e-3  # of the mean; a finer axis is not blown up
_TYPICAL = 0.6  # the quantile of the rows' lengths that stands for all; wild rows cannot move it
_HELD_VALUES = 2**22  # of synthetic points at once

_ALONG, _ACROSS = (-0.3, 0.6), (0.2, 1.0)  # the ranges of s and t
_BORROWED = 0.5  # share of rows whose b and c come from further off
_PUSH_LENGTHS = 0.1, 1.5  # times the distance at which a row becomes an outlier
_TESTED_ROWS, _GAUGED_ROWS = 8000, 1024


@dataclass(frozen=True)
class TrainingSet:
    inputs: Array  # scaled to a mean square of about 1,
    targets: Array  # as these are
    pushed: Array  # (n,) bool: the row was pushed off the data
    declined: Array  # (n,) bool: it is beyond the network's reach

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: slice | Array) -> "TrainingSet":
        return TrainingSet(self.inputs[rows], self.targets[rows], self.pushed[rows], self.declined[rows])


class Teacher:
    def __init__(
        self, nystrom: Nystrom, neighbors: Array, embedding: Embedding, groups: Groups, screen: Screen, seed: int
    ) -> None:
        """`neighbors` are the graph's lists."""
        self._nystrom, self._index, self._neighbors = nystrom, cast(Index, nystrom.index), neighbors
        self._coordinates, self.groups, self._limit = embedding.coordinates, groups, screen.centres.scale**-0.5
        self._random, self._carried = np.random.default_rng([seed, 1]), embedding.carried
        lengths = np.sqrt(squared_norms(self._index.lists.points))
        reach = REACH * float(np.quantile(lengths, _TYPICAL))
        self.reach, within = reach if lengths.max() > reach else None, lengths <= reach
        self.axes = self._input_axes(np.flatnonzero(within), seed)
        self.shift = self._coordinates.mean(axis=0, dtype=np.float64, where=within[:, None])
        self.scale = (
            float(np.sqrt(self._coordinates.var(axis=0, dtype=np.float64, where=within[:, None]).mean())) or 1.0
        )
        self.error_unit = self.scale / embedding.spread  # from a distance between targets to a share of the spread

    def forked(self) -> "Teacher":
        """The same teacher with random numbers of its own, so that students can learn side by side."""
        own = copy(self)
        own._random = self._random.spawn(1)[0]
        return own

    def blank(self, count: int) -> TrainingSet:
        """Room for so many rows. They take more memory than all else, so they are written in place."""
        inputs, targets = (np.empty((count, width), np.float32) for width in (self.axes.shape[1], len(self.shift)))
        return TrainingSet(inputs, targets, np.zeros(count, bool), np.zeros(count, bool))

    def write_real(self, examples: TrainingSet, ids: Array) -> None:
        for part in spans(len(ids), _HELD_VALUES // self._index.width):
            self._write(examples[part], self._index.points(ids[part]), self._coordinates[ids[part]])

    def as_new(self, withheld: Array) -> TrainingSet:
        """Points of the mask, each with the answer that Nyström would give had its group never been seen.

        Under `--edges` that is no truth. The points' own coordinates are.
        """
        ids = np.flatnonzero(withheld)
        ids = self._random.choice(ids, min(len(ids), _TESTED_ROWS), replace=False)
        points, placed = self._index.points(ids), self._coordinates[ids]
        for here, hidden in () if self._carried else self.groups.apart(ids):
            placed[here] = self._nystrom.hiding(hidden)(points[here])
        self._write(examples := self.blank(len(ids)), points, placed)
        return examples

    def write_synthetic(
        self, examples: TrainingSet, parents: Array, odds: Array | None, allowed: Array, pushed_share: float
    ) -> None:
        """Rows around `parents` drawn with the given odds, made only of points of the mask `allowed`."""
        drawn = np.sort(self._random.choice(parents, len(examples), p=None if odds is None else odds / odds.sum()))
        examples.pushed[:] = self._random.random(len(examples)) < pushed_share
        for part in spans(len(examples), _HELD_VALUES // self._index.width):
            points, pushed = self._around(drawn[part], allowed), examples.pushed[part]
            points[pushed] += self._pushes(int(pushed.sum()), parents)
            self._write(examples[part], points, self._nystrom.in_bulk(points, available_cpus()))
        release_freed()

    def write_like_new(self, examples: TrainingSet, allowed: Array, pushed_share: float) -> None:
        """Synthetic rows that a network errs on as it will on new ones.

        Under `--edges`, a new row's place is as uncertain as those of the rows that are like it are scattered.
        """
        parents = np.flatnonzero(allowed)
        if not self._carried:
            self.write_synthetic(examples, parents, None, allowed, pushed_share)
            return
        for part in spans(len(examples), _HELD_VALUES // self._index.width):
            drawn = self._random.choice(parents, len(examples[part]))
            self._write(examples[part], self._around(drawn, allowed), self._coordinates[self._step(drawn, allowed)])

    def gauge(self, allowed: Array) -> tuple[TrainingSet, float]:
        """Synthetic rows to measure a network on, and the graph's own noise there, as an RMS share of the spread.

        That is the standard error of Nyström's mean of a row's neighbours. To follow it any closer is to learn luck.
        """
        points = self._around(np.sort(self._random.choice(np.flatnonzero(allowed), _GAUGED_ROWS)), allowed)
        extended = self._nystrom.extension.extend(self._nystrom.rule, self._index, points)
        self._write(examples := self.blank(len(points)), points, extended.coordinates)
        within = ~examples.declined
        return examples[within], rms(extended.scatter()[within]) * self.error_unit / self.scale

    def _around(self, x: Array, allowed: Array) -> Array:
        """x + s (a − x) + t (b − c), for a neighbour a of x, and two more rows b and c that are near each other.

        A plain blend of two rows would lie nearer to the data than new rows do, and never beyond its edge. Where b and
        c come from a few steps away, their difference has a direction that x's own neighbours lack, as new rows do.
        """
        a, b, c = (self._step(x, allowed) for _ in range(3))
        borrowed = self._random.random(len(x)) < _BORROWED
        b[borrowed] = self._step(self._step(b[borrowed], allowed), allowed)
        c[borrowed] = self._step(b[borrowed], allowed)
        s, t = (self._random.uniform(*bounds, (len(x), 1)).astype(np.float32) for bounds in (_ALONG, _ACROSS))
        points = self._index.points
        return np.asarray((1 - s) * points(x) + s * points(a) + t * (points(b) - points(c)))

    def _step(self, ids: Array, allowed: Array) -> Array:
        """An allowed neighbour of each point, or else the point itself. A twin is passed over, for one more draw."""
        position, k = self.groups.position, self._neighbors.shape[1]
        first, second = self._neighbors[ids, self._random.integers(k, size=(2, len(ids)))]
        poor = ~allowed[first] | (np.abs(position[first] - position[ids]) <= self.groups.reach)
        chosen = np.where(poor, second, first)
        return np.where(allowed[chosen], chosen, ids)

    def _pushes(self, count: int, among: Array) -> Array:
        """Offsets that reach wherever a row may lie unflagged: in any direction, or towards other parts of the data."""
        directions = self._random.standard_normal((count, self._index.width))
        one, other = self._index.points(self._random.choice(among, (2, count // 2)))
        directions[: count // 2] = one - other
        shortest, longest = np.log(_PUSH_LENGTHS)
        lengths = self._limit * np.exp(self._random.uniform(shortest, longest, (count, 1)))
        return self._random.permutation(lengths * unit_length(directions))

    def _input_axes(self, ids: Array, seed: int) -> Array:
        count = min(len(ids), int(np.clip(_AXIS_VALUES // self._index.width, *_AXIS_ROWS)))
        sample = self._index.points(self._random.choice(ids, count, replace=False))
        axes, variances = principal_axes(sample, MAX_INPUTS, seed)
        axes = axes / np.maximum(variances, _LEAST_VARIANCE * (variances.mean() or 1)) ** WHITENING
        typical = np.sqrt(np.quantile(squared_norms(sample @ axes), _TYPICAL) / axes.shape[1])
        return np.asarray(axes / (typical or 1), np.float32)

    def _write(self, examples: TrainingSet, points: Array, coordinates: Array) -> None:
        examples.inputs[:], examples.targets[:] = points @ self.axes, (coordinates - self.shift) / self.scale
        if self.reach:
            examples.declined[:] = squared_norms(points) > self.reach**2
