"""The index on disk: shards that the workers build, and search one file at a time so that their memory stays small."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.files import replacing
from eigenserve.search.index import EXACT_ROWS, Found, Index, Shard, search_across
from eigenserve.search.regions import Cells
from eigenserve_train.data.dataset import Part
from eigenserve_train.execution.workers import Workers
from eigenserve_train.search.partition import partition, shard_count

RECALL = 0.998
"""HNSW's breadth is raised until it finds this share of a sample's true neighbours."""
BREADTHS = (32, 40, 48, 56, 64, 80, 96, 128, 192, 256, 384, 512)

_SAMPLE = 400


@dataclass(frozen=True)
class Shards:
    """Files in one folder, which hold consecutive points."""

    sizes: list[int]
    cells: Cells | None
    breadth: int | None = None
    recall: float = 1.0

    @property
    def names(self) -> list[str]:
        return [f"index.{number}.faiss" for number in range(len(self.sizes))]

    @property
    def starts(self) -> Array:
        return np.cumsum([0, *self.sizes])

    def open(self, folder: Path, number: int) -> Index:
        return Index([Shard.read(folder / self.names[number], mmap=True)], self.breadth)

    def points(self, folder: Path, number: int, rows: Array) -> Array:
        return self.open(folder, number).points(rows)

    def search(self, folder: Path, queries: Array, k: int) -> Found:
        return search_across(
            lambda number, some: self.open(folder, number).search(some, k), self.starts, self.cells, queries, k
        )


@dataclass(frozen=True)
class Indexed:
    shards: Shards
    order: Array  # which of the given rows each of the index's points is


def build_shards(parts: list[Part], rows: Array, k: int, folder: Path, seed: int, workers: Workers) -> Indexed:
    """Index the given `rows` of `parts`, and find the search breadth that `k` neighbours need."""
    count = shard_count(len(rows), parts[0].width) if workers.remote else 1  # threads can share one shard's work
    cells, homes = partition(parts, rows, count, seed, workers) if count > 1 else (None, np.zeros(len(rows), int))
    shards, order = Shards(np.bincount(homes).tolist(), cells), np.argsort(homes, kind="stable")
    exact, threads = len(rows) <= EXACT_ROWS, 1 if workers.remote else workers.count
    groups = zip(np.split(rows[order], shards.starts[1:-1]), shards.names, strict=True)
    workers.gather([workers.submit(_build, parts, group, folder / name, exact, threads) for group, name in groups])
    return Indexed(shards if exact else _with_breadth(shards, folder, k, seed, workers), order)


def _with_breadth(shards: Shards, folder: Path, k: int, seed: int, workers: Workers) -> Shards:
    random = np.random.default_rng(seed)
    picks = [random.choice(size, -(-_SAMPLE * size // sum(shards.sizes)), replace=False) for size in shards.sizes]
    queries = np.vstack(workers.gather([workers.submit(shards.points, folder, *pick) for pick in enumerate(picks)]))

    def distances(tried: Shards) -> Array:
        pieces = np.array_split(queries, min(len(queries), max(workers.count, len(picks))))
        found = workers.gather([workers.submit(tried.search, folder, piece, k) for piece in pieces])
        return np.vstack([part.distances for part in found])

    # Judged by distance, so that one of several tied rows is as good as another.
    farthest = distances(shards)[:, -1:] * (1 + 1e-5)
    for breadth in BREADTHS:
        recall = float((distances(replace(shards, breadth=breadth)) <= farthest).mean())
        if recall >= RECALL:
            break
    return replace(shards, breadth=breadth, recall=recall)


def _build(parts: list[Part], rows: Array, path: Path, exact: bool, threads: int) -> None:
    points, done = np.empty((len(rows), parts[0].width), np.float32), 0
    for part in parts:
        here = part.take(rows)
        points[done : done + len(here)] = here
        done += len(here)
    with replacing(path) as draft:
        Shard.build(points, exact=exact, threads=threads).write(draft)
