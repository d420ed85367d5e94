"""Every training row's neighbours, found cell by cell on the workers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.search.bulk import pieces
from eigenserve.search.index import Found, Index
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.search.indexing import Division, Indexed

REACH = 4.0
"""A cell's rows are compared with this many times the rows that a query scans. An edge that the graph misses costs
more than one that a query does: it moves the embedding itself."""

_TASK_CELLS = 128  # at most
_TASKS_PER_WORKER = 4  # at least, so that all finish at about the same time
_TIE = 1 + 1e-5  # recall is judged by distance, so that one of several tied rows is as good as another


@dataclass(frozen=True)
class Corpus:
    """The distinct training rows, searchable here or on the workers."""

    folder: Path
    indexed: Indexed
    workers: Workers
    progress: Progress

    @cached_property
    def index(self) -> Index:
        return Index(self.indexed.division.open(self.folder))

    @property
    def size(self) -> int:
        return len(self.indexed.order)

    def neighbors(self, k: int) -> Found:
        """(n, k) nearest rows, with each row itself in column 0."""
        division, found = self.indexed.division, Found(*(np.empty((self.size, k), kind) for kind in ("i4", "f4")))
        count = len(division.centres)
        shares = list(spans(count, min(_TASK_CELLS, count // (_TASKS_PER_WORKER * self.workers.count) + 1)))
        tasks = [self.workers.submit(_search_cells, division, self.folder, cells, k) for cells in shares]
        for cells in self.progress.track(shares, "neighbours"):
            rows, part = slice(*division.starts[[cells.start, cells.stop]]), self.workers.gather([tasks.pop(0)])[0]
            found.ids[rows], found.distances[rows] = part.ids, part.distances
        return found

    def recall(self, distances: Array) -> float:
        """The share of true neighbours in lists for the sampled rows, given as (sample, k) distances."""
        return float((distances <= _TIE * self.indexed.true_distances[:, distances.shape[1] - 1, None]).mean())

    def search_recall(self) -> float:
        """The recall of the search that serves new rows."""
        queries = self.index.points(self.indexed.sample)
        return self.recall(self.index.search(queries, self.indexed.true_distances.shape[1]).distances)


def _search_cells(division: Division, folder: Path, cells: slice, k: int) -> Found:
    index = Index(division.open(folder)).together(REACH)
    members = (index.cells.points[start:end] for start, end in pairwise(division.starts[cells.start : cells.stop + 1]))
    return Found.joined([index.search(points[part], k) for points in members for part in pieces(len(points))])
