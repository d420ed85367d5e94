"""Every training row's neighbours, from index shards that the workers build and search."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.files import replacing
from eigenserve.neighbors import EXACT_ROWS, Found, Index, Shard, kmeans, merge
from eigenserve_train.dataset import Part
from eigenserve_train.progress import Progress
from eigenserve_train.workers import Workers

RECALL = 0.998
"""HNSW's breadth is raised until it finds this share of a sample's true neighbours."""
BREADTHS = (32, 48, 64, 96, 128, 192, 256, 384, 512)
SHARD_BYTES = 2**26
"""The most points that a remote worker indexes at once."""

_SAMPLE = 400
_TASK_ROWS = 65_536


@dataclass(frozen=True)
class Shards:
    """The index on disk. Shard files hold consecutive distinct rows."""

    names: list[str]
    sizes: list[int]
    breadth: int | None
    recall: float


@dataclass(frozen=True)
class Corpus:
    """The distinct training rows, searchable here or on the workers."""

    folder: Path
    shards: Shards
    workers: Workers
    progress: Progress

    @cached_property
    def index(self) -> Index:
        return Index([Shard.read(path, mmap=True) for path in self.paths], self.shards.breadth)

    @property
    def paths(self) -> list[Path]:
        return [self.folder / name for name in self.shards.names]

    @property
    def size(self) -> int:
        return sum(self.shards.sizes)

    def neighbors(self, k: int) -> Found:
        """(n, k) nearest rows, with each row itself in column 0."""
        submit, starts = self.workers.submit, np.cumsum([0, *self.shards.sizes])
        answers = {}
        for path, start, size in zip(self.paths, starts, self.shards.sizes, strict=False):
            pieces = -(-size // (_TASK_ROWS * self.workers.count)) * self.workers.count
            for rows in spans(size, -(-size // pieces)):
                answers[start + rows.start] = [
                    submit(_search_own, path, rows, other, first, k, self.shards.breadth)
                    for other, first in zip(self.paths, starts, strict=False)
                ]
        tasks = [submit(_merge_own, first, k, *answers.pop(first)) for first in list(answers)]
        found = [self.workers.gather([task])[0] for task in self.progress.track(tasks, "neighbours")]
        return Found(np.vstack([part.ids for part in found]), np.vstack([part.distances for part in found]))


def build_shards(parts: list[Part], rows: Array, k: int, folder: Path, seed: int, workers: Workers) -> Shards:
    """Index the given `rows` of `parts`, and find the search breadth that `k` neighbours need."""
    total, width = len(rows), parts[0].width
    # Every shard must be searched for every row, and one shard gives exactly one machine's graph, so use few.
    count = -(-total * width * 4 // SHARD_BYTES) if workers.remote else 1
    groups = np.array_split(rows, count)
    paths = [folder / f"index.{number}.faiss" for number in range(count)]
    threads = 1 if workers.remote else workers.count
    workers.gather(
        [
            workers.submit(_build, parts, *shard, total <= EXACT_ROWS, threads)
            for shard in zip(groups, paths, strict=True)
        ]
    )
    sizes = [len(group) for group in groups]
    breadth, recall = (None, 1.0) if total <= EXACT_ROWS else _choose_breadth(paths, sizes, k, seed, workers)
    return Shards([path.name for path in paths], sizes, breadth, recall)


def _choose_breadth(paths: list[Path], sizes: list[int], k: int, seed: int, workers: Workers) -> tuple[int, float]:
    random = np.random.default_rng(seed)
    picks = [random.choice(size, -(-_SAMPLE // len(sizes)), replace=False) for size in sizes]
    queries = np.vstack(workers.gather([workers.submit(_points, *pick) for pick in zip(paths, picks, strict=True)]))

    def distances(breadth: int | None) -> Array:
        halves = np.array_split(queries, max(1, workers.count // len(paths)))
        answers = [[workers.submit(_search, path, 0, half, k, breadth) for path in paths] for half in halves]
        return np.vstack([merge(workers.gather(answer), k).distances for answer in answers])

    # Judged by distance, so that one of several tied rows is as good as another.
    farthest = distances(None)[:, -1:] * (1 + 1e-5)
    for breadth in BREADTHS:
        recall = float((distances(breadth) <= farthest).mean())
        if recall >= RECALL:
            break
    return breadth, recall


def _build(parts: list[Part], rows: Array, path: Path, exact: bool, threads: int) -> None:
    points, done = np.empty((len(rows), parts[0].width), np.float32), 0
    for part in parts:
        here = part.take(rows)
        points[done : done + len(here)] = here
        done += len(here)
    with replacing(path) as draft:
        Shard.build(points, exact=exact, threads=threads).write(draft)


def _points(path: Path, rows: Array) -> Array:
    return Shard.read(path, mmap=True).points(rows)


def _search(path: Path, first: int, queries: Array, k: int, breadth: int | None) -> Found:
    found = Index([Shard.read(path, mmap=True)], breadth).search(queries, k)
    return Found((found.ids + first).astype(np.int32), found.distances)


def _search_own(home: Path, rows: slice, path: Path, first: int, k: int, breadth: int | None) -> Found:
    """Search for training rows, cell by cell: alike queries walk the same links, which then stay in the cache."""
    queries = _points(home, np.arange(rows.start, rows.stop))
    order = np.argsort(kmeans(queries, 1 + len(queries) // 400, 0, per_cell=8), kind="stable")
    found, back = _search(path, first, queries[order], k, breadth), np.argsort(order)
    return Found(found.ids[back], found.distances[back])


def _merge_own(first: int, k: int, *answers: Found) -> Found:
    """Merge the shards' answers. An approximate search may miss the query row itself, so it is put first here."""
    own = np.arange(first, first + len(answers[0].ids), dtype=np.int32)[:, None]
    others = [Found(a.ids, np.where(a.ids == own, np.float32(np.inf), a.distances)) for a in answers]
    return merge([Found(own, np.zeros(own.shape, np.float32)), *others], k)
