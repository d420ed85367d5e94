"""Nearest-neighbour search. The only module that imports FAISS."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import faiss
import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.search.regions import Cells

EXACT_ROWS = 8192
"""Up to this many rows, search is exhaustive."""

_LINKS, _BUILD_BREADTH = 16, 80
# From 128,000 query values on, FAISS expands ‖x − y‖² for BLAS. That cancels badly on far-apart clusters, and
# would make a row's neighbours depend on the size of its batch.
_DIRECT_VALUES = 100_000


@dataclass(frozen=True)
class Found:
    """Each query's neighbours, nearest first."""

    ids: Array  # (queries, k)
    distances: Array  # (queries, k), Euclidean


@contextmanager
def _threads(count: int) -> Iterator[None]:
    # OpenMP keeps this setting per calling thread, so it is made at each call.
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(count)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


def merge(parts: Sequence[Found], k: int) -> Found:
    """The k nearest among several answers to the same queries."""
    ids, distances = np.hstack([part.ids for part in parts]), np.hstack([part.distances for part in parts])
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return Found(np.take_along_axis(ids, order, 1), np.take_along_axis(distances, order, 1))


def search_across(
    search: Callable[[int, Array], Found], starts: Array, cells: Cells | None, queries: Array, k: int
) -> Found:
    """Search each query's own shard, and then those that lie within reach of the k-th neighbour found there.

    `search` is given a shard's number and some queries. Without `cells`, every shard is a query's own.
    """
    if len(starts) == 2:
        return search(0, queries)
    k = min(k, starts[-1])
    gaps = np.zeros((len(queries), len(starts) - 1)) if cells is None else cells.gaps(queries)
    best = Found(np.zeros((len(queries), k), np.int64), np.full((len(queries), k), np.inf, np.float32))

    def visit(wanted: Array) -> None:
        for number in np.flatnonzero(wanted.any(axis=0)):
            rows = np.flatnonzero(wanted[:, number])
            found = search(int(number), queries[rows])
            both = Found(best.ids[rows], best.distances[rows]), Found(found.ids + starts[number], found.distances)
            merged = merge(both, k)
            best.ids[rows], best.distances[rows] = merged.ids, merged.distances

    visit(gaps == 0)
    visit((gaps > 0) & (gaps <= best.distances[:, -1:] * 1.0001))
    return best


class Shard:
    """One FAISS index, exhaustive or HNSW, which also stores its points."""

    def __init__(self, index: faiss.Index) -> None:
        self._index = index
        self.exact = not isinstance(index, faiss.IndexHNSW)
        self._storage = index if self.exact else faiss.downcast_index(index.storage)
        # A view of the index's memory: copy from it, and never keep it longer than the shard.
        self._points: Array = faiss.rev_swig_ptr(self._storage.get_xb(), index.ntotal * index.d).reshape(-1, index.d)
        self.size, self.width = self._points.shape

    @classmethod
    def build(cls, points: Array, *, exact: bool, threads: int = 1) -> Self:
        if exact:
            index = faiss.IndexFlatL2(points.shape[1])
        else:
            index = faiss.IndexHNSWFlat(points.shape[1], _LINKS)
            index.hnsw.efConstruction = _BUILD_BREADTH
        with _threads(threads):
            index.add(points)
        return cls(index)

    @classmethod
    def read(cls, path: Path, *, mmap: bool) -> Self:
        """FAISS trusts the file, so check its checksum first."""
        return cls(faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC | faiss.IO_FLAG_READ_ONLY if mmap else 0))

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            faiss.write_index(self._index, faiss.PyCallbackIOWriter(file.write))

    def points(self, ids: Array) -> Array:
        return self._points.take(ids, axis=0)

    def search(self, queries: Array, k: int, breadth: int | None, threads: int = 1) -> Found:
        """`breadth` is the length of HNSW's candidate list; None searches exhaustively."""
        k = min(k, self.size)
        with _threads(threads):
            if self.exact or breadth is None:
                squares, ids = self._scan(queries, k)
            else:
                effort = faiss.SearchParametersHNSW()
                effort.efSearch = breadth
                squares, ids = self._index.search(queries, k, params=effort)
                short = ids[:, -1] < 0  # the walk was confined to a pocket of fewer than k rows
                if short.any():
                    squares[short], ids[short] = self._scan(queries[short], k)
        return Found(ids, np.sqrt(squares))

    def _scan(self, queries: Array, k: int) -> tuple[Array, Array]:
        squares, ids = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
        for part in spans(len(queries), max(1, _DIRECT_VALUES // self.width)):
            squares[part], ids[part] = self._storage.search(queries[part], k)
        return squares, ids


class Index:
    """Shards of consecutive rows, searched as one."""

    def __init__(self, shards: Sequence[Shard], breadth: int | None = None, cells: Cells | None = None) -> None:
        self.shards, self.breadth, self._cells = shards, breadth, cells
        self._starts = np.cumsum([0, *(shard.size for shard in shards)])
        self.size, self.width = int(self._starts[-1]), shards[0].width

    def search(self, queries: Array, k: int, threads: int = 1, breadth: int | None = None) -> Found:
        """`breadth` overrides the one that training found sufficient."""
        breadth = breadth or (self.breadth and max(self.breadth, k // 2))
        return search_across(
            lambda at, some: self.shards[at].search(some, k, breadth, threads), self._starts, self._cells, queries, k
        )

    def points(self, ids: Array | None = None) -> Array:
        """A copy of the given rows, or of all."""
        ids = np.arange(self.size) if ids is None else ids
        if len(self.shards) == 1:
            return self.shards[0].points(ids)
        points = np.empty((*ids.shape, self.width), np.float32)
        holders = np.searchsorted(self._starts, ids, "right") - 1
        for number in np.flatnonzero(np.bincount(holders.ravel())).tolist():
            here = holders == number
            points[here] = self.shards[number].points(ids[here] - self._starts[number])
        return points

    def distances(self, queries: Array, rows: Array, ids: Array) -> Array:
        """‖queries[rows] − points[ids]‖, pair by pair."""
        squares = np.empty(len(ids), np.float32)
        for part in spans(len(ids), max(1, 2**18 // self.width)):
            squares[part] = squared_norms(self.points(ids[part]) - queries[rows[part]])
        return np.sqrt(squares)


def kmeans(points: Array, cells: int, seed: int, per_cell: int = 256) -> Array:
    """Each point's cell under k-means, fitted on a sample of `per_cell` points for each."""
    with _threads(1):
        clustering = faiss.Kmeans(
            points.shape[1],
            cells,
            niter=12,
            seed=seed % 2**31,
            min_points_per_centroid=1,
            max_points_per_centroid=per_cell,
        )
        clustering.train(np.ascontiguousarray(points, np.float32))
        labels: Array = clustering.assign(np.ascontiguousarray(points, np.float32))[1]
    return labels
