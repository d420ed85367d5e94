"""Every training row's neighbours, found by the workers."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.search.index import Found, Index, Shard, kmeans, merge
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.search.shards import Shards

_TASK_ROWS, _TASK_VALUES = 65_536, 2**23
_REMOTE_SHARE, _THOROUGH = 0.01, 6


@dataclass(frozen=True)
class Corpus:
    """The distinct training rows, searchable here or on the workers."""

    folder: Path
    shards: Shards
    workers: Workers
    progress: Progress

    @cached_property
    def index(self) -> Index:
        return Index([Shard.read(path, mmap=True) for path in self.paths], self.shards.breadth, self.shards.cells)

    @property
    def paths(self) -> list[Path]:
        return [self.folder / name for name in self.shards.names]

    @property
    def size(self) -> int:
        return sum(self.shards.sizes)

    def neighbors(self, k: int) -> Found:
        """(n, k) nearest rows, with each row itself in column 0."""
        found = Found(np.empty((self.size, k), np.int32), np.empty((self.size, k), np.float32))
        self._search(self.shards, np.arange(self.size), found, "neighbours")
        if self.shards.breadth:
            thorough = replace(self.shards, breadth=_THOROUGH * self.shards.breadth)
            self._search(thorough, _remote_rows(found), found, "remote rows")
        return found

    def _search(self, shards: Shards, ids: Array, found: Found, label: str) -> None:
        """Fill in the lists of `ids`, which are sorted."""
        most, tasks = min(_TASK_ROWS, _TASK_VALUES // self.index.width + 1), []
        for number, here in enumerate(np.split(ids, np.searchsorted(ids, shards.starts[1:-1]))):
            count = min(len(here), -(-len(here) // (most * self.workers.count)) * self.workers.count)
            for piece in np.array_split(here, count) if count else []:
                tasks.append(self.workers.submit(_search_own, shards, self.folder, number, piece, found.ids.shape[1]))
        for _ in self.progress.track(range(len(tasks)), label):
            own, part = self.workers.gather([tasks.pop(0)])[0]
            found.ids[own], found.distances[own] = part.ids, part.distances


def _remote_rows(found: Found) -> Array:
    """The rows whose neighbours are farthest, outright or beside those neighbours' own.

    HNSW serves them worst, and their long edges weigh most in the eigenvectors. A miss elsewhere hardly moves
    the embedding, so a second search of these few makes it nearly independent of how the index was built.
    """
    radius = found.distances[:, -1]
    around = sum(radius[column] for column in found.ids.T)
    most = int(_REMOTE_SHARE * len(radius)) + 1
    return np.union1d(np.argpartition(-radius, most)[:most], np.argpartition(-radius / (around + 1e-30), most)[:most])


def _search_own(shards: Shards, folder: Path, number: int, ids: Array, k: int) -> tuple[Array, Found]:
    """Search for training rows, cell by cell: alike queries walk the same links, which then stay in the cache."""
    queries = shards.points(folder, number, ids - shards.starts[number])
    order = np.argsort(kmeans(queries, 1 + len(queries) // 400, 0, per_cell=8), kind="stable")
    found, own = shards.search(folder, queries[order], k), ids[order, None].astype(np.int32)
    # An approximate search may miss the query row itself, so it is put first here.
    others = Found(found.ids.astype(np.int32), np.where(found.ids == own, np.float32(np.inf), found.distances))
    return own[:, 0], merge([Found(own, np.zeros(own.shape, np.float32)), others], k)
