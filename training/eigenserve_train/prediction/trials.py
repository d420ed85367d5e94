"""Training rows treated as new ones: each with the labelled rows around it, but for those that would give it away."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array
from eigenserve.prediction.tally import Tally, ValueTally
from eigenserve.prediction.vote import Kernel, OwnVotes, Poll
from eigenserve.search.index import Found
from eigenserve_train.outliers.groups import Groups

Search = Callable[[Array, int, Array | None], Found]
"""So many of the labelled points nearest to each query, but for those of a mask."""

BREADTHS = 3, 6, 12, 25, 50, 100
"""The votes that are tried reach so many rows."""
_SEARCHED = Kernel(max(BREADTHS), 1).searched + 1  # with the row's own point
_TESTED_ROWS, _TESTED_VALUES = (100, 4000), 2**21
_DISAGREEING, _ROUNDING = 0.1, 1e-9  # of the sets of copies, at most, as labels have mistakes; of a variance


@dataclass(frozen=True)
class Trial:
    labels: Array  # (n,) the rows' own codes or measurements
    points: Array  # (n,)
    found: Found
    single_rows: bool  # only the row itself is hidden from it, and otherwise its whole group

    @classmethod
    def joined(cls, parts: Sequence["Trial"]) -> "Trial":
        k = min(part.found.k for part in parts)
        ids, distances = (np.vstack([getattr(part.found, name)[:, :k] for part in parts]) for name in Found.__slots__)
        labels, points = (np.hstack([getattr(part, name) for part in parts]) for name in ("labels", "points"))
        return cls(labels, points, Found(ids, distances), parts[0].single_rows)

    def poll(self, kernel: Kernel, tally: Tally) -> Poll:
        return kernel.poll(tally, self.found, OwnVotes(self.points, self.labels) if self.single_rows else None)


@dataclass(frozen=True)
class Tested:
    """Labelled rows, and where they are searched for."""

    labels: Array
    points: Array  # (n,) ids
    queries: Array  # (n, width)

    def __getitem__(self, chosen: slice | Array) -> "Tested":
        return Tested(self.labels[chosen], self.points[chosen], self.queries[chosen])

    def singly(self, search: Search) -> Trial:
        return Trial(self.labels, self.points, search(self.queries, _SEARCHED, None), single_rows=True)

    def hiding(self, search: Search, hidden: Array) -> Trial:
        return Trial(self.labels, self.points, search(self.queries, _SEARCHED, hidden), single_rows=False)


def ways_to_hide(groups: Groups, tally: Tally) -> tuple[bool, bool]:
    """Whether to try single rows, and whether whole groups.

    Unless the user named the groups, new rows may come from new ones or from those that there are. Both are tried.
    """
    labelled = tally.rows > 0
    separate = tally.rows.sum() if groups.given or _equal_rows_are_copies(tally) else np.count_nonzero(labelled)
    grouped = bool(1 < len(np.unique(groups.number[labelled])) < separate)
    return not (groups.given and grouped), grouped


def _equal_rows_are_copies(tally: Tally) -> bool:
    """Copies agree. Rows that are equal by chance, as in a table of a few categories, often have different labels."""
    ids = np.flatnonzero(tally.rows > 1)[: most_tested(tally), None]
    means = tally.sums(ids, 1 / tally.rows[ids].astype(np.float64))
    variances = means[:, 1] - means[:, 0] ** 2 if isinstance(tally, ValueTally) else 1 - means.max(axis=1)
    return bool(np.count_nonzero(variances > _ROUNDING) <= _DISAGREEING * len(ids))


def by_way(trials: Iterable[Trial]) -> list[Trial]:
    """One for each way of hiding, that of whole groups first."""
    trials = list(trials)
    ways = ([each for each in trials if each.single_rows == single] for single in (False, True))
    return [Trial.joined(parts) for parts in ways if parts]


def most_tested(tally: Tally) -> int:
    """Rows in a trial. Each has a probability for every class."""
    return int(np.clip(_TESTED_VALUES // tally.width, *_TESTED_ROWS))
