"""Trying each form of distance on rows that it was not learnt on, and taking the simplest that they support."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import get_args

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.bundle.catalog import Labels
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.inputs.learnt import Form, Learnt
from eigenserve.prediction.tally import Tally, ValueTally
from eigenserve.prediction.vote import Kernel
from eigenserve.search.index import Found
from eigenserve.search.products import best_among
from eigenserve.search.scanner import distances
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.prediction.nca import Examples, learn_forms
from eigenserve_train.prediction.trials import BREADTHS, Tested, Trial, by_way, most_tested, ways_to_hide
from eigenserve_train.prediction.voting import AS_GOOD, choose_kernel, guessing_loss

FORMS: tuple[Form, ...] = get_args(Form)
QUICK_KERNELS = tuple(Kernel(breadth, 2, inverse) for breadth in BREADTHS[1::2] for inverse in (False, True))
"""Enough to compare two distances by."""
ENOUGH_ROWS = 1000
"""So many withheld rows tell the forms apart."""

_FOLDS = 4
_BLOCK = 512  # rows that are searched for at once
_MOST_ROWS = 3000  # withheld from a large sample; so many calibrate well
_STANDARD_ERRORS = 1.0  # by which a richer form must beat a simpler one


@dataclass(frozen=True)
class Sample:
    """Some labelled rows, and their distinct plain points."""

    labels: Labels
    rows: Array  # (n,) numbers
    of_row: Array  # (n,) positions in `points`
    points: Array
    groups: Groups  # of the points
    group_sizes: Array | None  # in the whole reference

    @cached_property
    def tally(self) -> Tally:
        return self.labels.tally(self.rows, self.of_row, len(self.points), self.group_sizes)

    @cached_property
    def _ways(self) -> tuple[bool, bool]:
        return ways_to_hide(self.groups, self.tally)

    def learn(self, known: Array, seed: int) -> Iterator[Learnt | None]:
        """Each form in turn, from the rows at the points of the mask."""
        yield None
        used = known[self.of_row]
        ids, labels = self.of_row[used], self.labels.of_rows(self.rows[used])
        if isinstance(self.tally, ValueTally):
            labels = self.tally.vectors(labels)[:, 0].astype(np.float32)
        singly, grouped = self._ways
        hidden_share = grouped / (1 + singly)
        yield from learn_forms(Examples(self.points[ids], labels, self.groups.number[ids], hidden_share), seed)

    def trials(self, mapped: Array, fold: Array) -> list[Trial]:
        """Of the rows at the points of the mask, among all points as they are `mapped`."""
        rows = np.flatnonzero(fold[self.of_row])[: min(_MOST_ROWS, most_tested(self.tally))]
        tested = Tested(self.labels.of_rows(self.rows[rows]), self.of_row[rows], mapped[self.of_row[rows]])
        search = partial(_search_all, mapped)
        singly, grouped = self._ways
        trials = [tested.singly(search)] if singly else []
        return [*trials, tested.hiding(search, self.groups.related(fold))] if grouped else trials


@dataclass(frozen=True)
class Tried:
    """The forms, simplest first."""

    trials: list[list[Trial]]  # of each form
    first_maps: list[Learnt | None]  # of each form, as learnt without the first fold
    chosen: int


def withheld_folds(sample: Sample, seed: int) -> list[Array]:
    """Masks of whole groups: one of a large sample, or as many as give a small one enough evidence."""
    count = len(sample.rows)
    folds = sample.groups.folds(max(_FOLDS, count // _MOST_ROWS), seed)
    folds = [fold for fold in folds if np.count_nonzero(~sample.groups.related(fold)) > 1]
    return folds[: 1 + int(np.searchsorted(np.cumsum([fold[sample.of_row].sum() for fold in folds]), ENOUGH_ROWS))]


def try_forms(sample: Sample, folds: Sequence[Array], count: int, seed: int) -> Tried:
    """The first `count` forms."""

    def tried(which: slice) -> list[tuple[Learnt | None, list[Trial]]]:
        fold = folds[which.start]
        maps = islice(sample.learn(~sample.groups.related(fold), seed), count)
        return [(learnt, sample.trials(mapped(sample.points, learnt), fold)) for learnt in maps]

    by_fold = in_chunks(tried, len(folds), 1, available_cpus())
    trials = [by_way(trial for fold in by_fold for trial in fold[form][1]) for form in range(count)]
    losses, chosen = [choose_kernel(each, sample.tally, QUICK_KERNELS)[1] for each in trials], 0
    for form in range(1, count):
        gains = (losses[chosen] - losses[form]).reshape(len(trials[form]), -1).mean(axis=0)
        luck = _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        if gains.mean() > max(luck, AS_GOOD * guessing_loss(trials[form], sample.tally)):
            chosen = form
    return Tried(trials, [learnt for learnt, _ in by_fold[0]], chosen)


def quick_loss(sample: Sample) -> float:
    """With each row hidden from itself, as a share of guessing's. The sample's groups play no part."""
    tested = Tested(sample.labels.of_rows(sample.rows), sample.of_row, sample.points[sample.of_row])
    trials = [tested[: most_tested(sample.tally)].singly(partial(_search_all, sample.points))]
    losses, guessing = choose_kernel(trials, sample.tally, QUICK_KERNELS)[1], guessing_loss(trials, sample.tally)
    return float(losses.mean() / guessing) if guessing else 1.0


def _search_all(points: Array, queries: Array, count: int, hidden: Array | None) -> Found:
    """For one search of a sample, that is quicker than to build an index."""
    pool, middle = np.arange(len(points)) if hidden is None else np.flatnonzero(~hidden), np.median(queries, axis=0)
    ids = np.vstack([best_among(points, pool, queries[at], count, middle, None) for at in spans(len(queries), _BLOCK)])
    return Found(ids, distances(points, queries, ids)).nearest(count)


def mapped(points: Array, learnt: Learnt | None) -> Array:
    return points if learnt is None else np.asarray(learnt(points), np.float32)


def as_large_as(points: Array, learnt: Learnt) -> Learnt:
    """In float64, and scaled to keep a typical point's distance from the middle, which other lengths are judged by."""
    before, after = (np.median(squared_norms(each - each.mean(axis=0))) for each in (points, learnt(points)))
    factor = float(np.sqrt(before / after)) if before > 0 and after > 0 else 1.0
    arrays = {name: each.astype(np.float64) for name, each in vars(learnt).items() if each is not None}
    for name in arrays.keys() & ({"linear", "outer"} if "linear" in arrays else {"weights"}):
        arrays[name] *= factor
    return Learnt(**arrays)
