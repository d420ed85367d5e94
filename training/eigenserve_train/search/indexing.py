"""Dividing the training points into inverted lists, on the workers, and writing them to disk in that order."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.files import replacing
from eigenserve.search.building import NEIGHBORS, probes_needed, sampled
from eigenserve.search.index import Found, Index
from eigenserve.search.lists import SAMPLE_PER_LIST, InvertedLists, fit_centres, nearest_centres, occupied
from eigenserve.search.products import exhaustive
from eigenserve.search.sketch import Sketch
from eigenserve_train.data.dataset import Partition
from eigenserve_train.execution.mapping import mapped
from eigenserve_train.execution.workers import Workers
from eigenserve_train.search.sketching import choose_sketch

POINTS = "index.points.npy"
THOROUGHNESS = 1.8
"""The graph searches this many times as widely as a query would. An edge that it misses moves the embedding."""

_AFFORDED_POINTS = 8192  # `THOROUGHNESS` takes a scan no further than this, or it would dominate a large run
_HELD_VALUES = 2**23  # of the points, in memory at once
_LEAST_PER_LIST = 8  # sampled points for each centre, however wide they are
_CHECKED_POINTS = 2**15  # that one task compares with the sample


@dataclass(frozen=True)
class Division:
    """The lists of the points in a folder's `POINTS` file. It is small enough to go with every task."""

    centres: Array
    starts: Array
    probes: int

    def open(self, folder: Path) -> InvertedLists:
        return InvertedLists(mapped(folder / POINTS), self.centres, self.starts, None, self.probes)


@dataclass(frozen=True)
class Indexed:
    division: Division
    graph_probes: int
    order: Array  # which of the given rows each point is
    sketch: Sketch | None
    sample: Array  # some points' ids,
    true_distances: Array  # and (sample, neighbours) the distances to their truly nearest points, to judge recall by


def list_count(size: int) -> int:
    """A query is compared with every centre and then scans a few dozen lists. This count balances the two costs."""
    return max(1, round(size**0.75 / 7))


def index_points(parts: list[Partition], rows: Array, k: int, folder: Path, seed: int, workers: Workers) -> Indexed:
    """Index the given `rows` of `parts`, which must be sorted, with enough probes for `k` neighbours."""
    random, count = np.random.default_rng(seed), list_count(len(rows))
    per_list = int(np.clip(_HELD_VALUES // (count * parts[0].width), _LEAST_PER_LIST, SAMPLE_PER_LIST))
    drawn = random.choice(rows, min(len(rows), per_list * count), replace=False)
    centres = fit_centres(_take(parts, drawn), count, random)
    homes = np.concatenate(workers.gather([workers.submit(_homes, part, centres) for part in parts]))[rows]
    centres, starts, order = occupied(centres, homes)
    _write(parts, rows[order], folder / POINTS)

    division, sample = Division(centres, starts, probes=0), sampled(len(rows), random)
    lists = division.open(folder)
    queries = lists.points[sample]
    truth = _true_neighbors(lists, folder, queries, max(k, NEIGHBORS), workers)
    division = replace(division, probes=probes_needed(lists, queries, truth.ids))
    needed = probes_needed(lists, queries, truth.ids[:, :k])
    graph_probes = int(np.clip(_AFFORDED_POINTS * len(centres) // len(rows), needed, round(THOROUGHNESS * needed)))
    sketch = choose_sketch(division.open(folder), queries, truth.distances, seed)
    return Indexed(division, graph_probes, order, sketch, sample, truth.distances)


def _true_neighbors(lists: InvertedLists, folder: Path, queries: Array, k: int, workers: Workers) -> Found:
    pieces = spans(len(lists.points), min(_CHECKED_POINTS, _HELD_VALUES // queries.shape[1] + 1))
    ids = np.hstack(workers.gather([workers.submit(_nearest, folder, piece, queries, k) for piece in pieces]))
    return Found(ids, Index(lists).distances(queries, ids)).nearest(k)


def _take(parts: list[Partition], rows: Array) -> Array:
    """The given rows, in the given order."""
    order = np.argsort(rows)
    ascending, points = rows[order], np.empty((len(rows), parts[0].width), np.float32)
    points[order] = np.concatenate([part.take(ascending) for part in parts])
    return points


def _write(parts: list[Partition], rows: Array, path: Path) -> None:
    width = parts[0].width
    with replacing(path) as draft, draft.open("wb") as file:
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": (len(rows), width)}
        np.lib.format.write_array_header_1_0(file, header)
        for piece in spans(len(rows), _HELD_VALUES // width + 1):
            file.write(_take(parts, rows[piece]).data)


def _homes(part: Partition, centres: Array) -> Array:
    return nearest_centres(part.load(), centres)


def _nearest(folder: Path, piece: slice, queries: Array, k: int) -> Array:
    ids: Array = exhaustive(mapped(folder / POINTS)[piece], queries, k) + piece.start
    return ids
