"""The corpus of rows that are vectors. Their neighbours are found on the workers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.search.blocks import block_rows
from eigenserve.search.index import Found, Index
from eigenserve.search.sketch import Sketch
from eigenserve_train.data.dataset import Partition
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.search.corpus import Corpus, Part
from eigenserve_train.search.indexing import THOROUGHNESS, Division, Indexed, index_points
from eigenserve_train.search.sketching import TIE
from eigenserve_train.solvers.matching.costs import Costs


@dataclass(frozen=True)
class VectorCorpus(Corpus):
    folder: Path
    indexed: Indexed

    @property
    def index(self) -> Index:
        """Opened afresh, so that no stage holds its memory for another. Keep it for as long as you search it."""
        return Index(replace(self.indexed.division.open(self.folder), sketch=self.indexed.sketch))

    @property
    def vectors(self) -> Index:
        return self.index

    @property
    def order(self) -> Array:
        return self.indexed.order

    @property
    def size(self) -> int:
        return len(self.indexed.order)

    def neighbors(self, k: int) -> Found:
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

    def costs(self) -> Costs:
        return Costs.of_rows(self.index.points())

    def part(self, ids: Array, k: int, seed: int, folder: Path, workers: Workers) -> Part:
        index = self.index
        np.save(folder / "rows.npy", index.points(ids))
        rows = [Partition(folder / "rows.npy", len(ids), index.width)]
        indexed = index_points(rows, np.arange(len(ids)), k + 2, folder, seed, workers)
        return Part(VectorCorpus(workers, Progress(quiet=True), folder, indexed), index.points)

    def recall(self, distances: Array) -> float:
        return self._found_share(distances[self.indexed.sample])

    def search_recall(self) -> float:
        index, indexed = self.index, self.indexed
        return self._found_share(index.search(index.points(indexed.sample), indexed.true_distances.shape[1]).distances)

    def _found_share(self, distances: Array) -> float:
        return float((distances <= TIE * self.indexed.true_distances[:, distances.shape[1] - 1, None]).mean())


def _search_block(division: Division, sketch: Sketch | None, folder: Path, rows: slice, k: int) -> Found:
    lists = replace(division.open(folder), sketch=sketch)
    homes = np.searchsorted(division.starts, np.arange(rows.start, rows.stop), "right") - 1
    found = Index(lists).for_block(homes).search(lists.points[rows], k)
    return Found(found.ids.astype(np.int32), found.distances)
