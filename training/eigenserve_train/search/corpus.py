"""Every training row's neighbours, found on the workers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.search.blocks import block_rows
from eigenserve.search.index import Found, Index
from eigenserve.search.sketch import Sketch
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.search.indexing import THOROUGHNESS, Division, Indexed
from eigenserve_train.search.sketching import TIE


@dataclass(frozen=True)
class Corpus:
    """The distinct training rows, searchable here or on the workers."""

    folder: Path
    indexed: Indexed
    workers: Workers
    progress: Progress

    @property
    def index(self) -> Index:
        """Opened afresh, so that no stage holds its memory for another. Keep it for as long as you search it."""
        return Index(replace(self.indexed.division.open(self.folder), sketch=self.indexed.sketch))

    @property
    def size(self) -> int:
        return len(self.indexed.order)

    def neighbors(self, k: int) -> Found:
        """(n, k) nearest rows, with each row itself in column 0."""
        division = replace(self.indexed.division, probes=self.indexed.graph_probes)
        sketch = self.indexed.sketch
        sketch = sketch and self.workers.share(replace(sketch, depths=(THOROUGHNESS * sketch.depths).astype(int)))
        blocks = list(spans(self.size, block_rows(self.index.width)))
        tasks = [self.workers.submit(_search_block, division, sketch, self.folder, rows, k) for rows in blocks]
        found = Found(np.empty((self.size, k), np.int32), np.empty((self.size, k), np.float32))
        for rows in self.progress.track(blocks, "neighbours"):
            part = self.workers.gather([tasks.pop(0)])[0]
            found.ids[rows], found.distances[rows] = part.ids, part.distances
        return found

    def recall(self, distances: Array) -> float:
        """The share of true neighbours in lists for the sampled rows, given as (sample, k) distances."""
        return float((distances <= TIE * self.indexed.true_distances[:, distances.shape[1] - 1, None]).mean())

    def search_recall(self, index: Index) -> float:
        """The recall of the search that serves new rows."""
        queries = index.points(self.indexed.sample)
        return self.recall(index.search(queries, self.indexed.true_distances.shape[1]).distances)


def _search_block(division: Division, sketch: Sketch | None, folder: Path, rows: slice, k: int) -> Found:
    lists = replace(division.open(folder), sketch=sketch)
    homes = np.searchsorted(division.starts, np.arange(rows.start, rows.stop), "right") - 1
    found = Index(lists).for_block(homes).search(lists.points[rows], k)
    return Found(found.ids.astype(np.int32), found.distances)
