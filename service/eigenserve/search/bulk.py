"""Searching for very many queries, cell by cell. Which few neighbours a query misses then depends on the others."""

from collections.abc import Callable

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.cpus import in_chunks
from eigenserve.search.cells import groups, nearest_centres
from eigenserve.search.index import Found, Index

_GROUP_ROWS = 256  # the most queries that share one pool of points
_FEW_PER_CELL = 32  # with fewer queries in a cell, gathering its pool costs more than the product saves
_BLOCK_ROWS = 16_384  # given their cells at once


def in_groups(index: Index, queries: Array, work: Callable[[Index, Array], None], threads: int) -> None:
    """Call `work` with some of the queries' positions and the index that suits them, until all have had their turn."""
    centres, together = index.cells.centres, index.together()
    homes = in_chunks(lambda part: nearest_centres(queries[part], centres), len(queries), _BLOCK_ROWS, threads)
    by_cell = groups(np.concatenate(homes))
    jobs = [(together, rows[part]) for rows in by_cell if len(rows) >= _FEW_PER_CELL for part in pieces(len(rows))]
    if scattered := [rows for rows in by_cell if len(rows) < _FEW_PER_CELL]:
        rest = np.concatenate(scattered)
        jobs += [(index, rest[part]) for part in pieces(len(rest))]
    in_chunks(lambda at: work(*jobs[at.start]), len(jobs), 1, threads)


def search_in_bulk(index: Index, queries: Array, k: int, threads: int) -> Found:
    shape = len(queries), min(k, index.size)
    found = Found(np.empty(shape, np.int32), np.empty(shape, np.float32))

    def search(suited: Index, rows: Array) -> None:
        part = suited.search(queries[rows], k)
        found.ids[rows], found.distances[rows] = part.ids, part.distances

    in_groups(index, queries, search, threads)
    return found


def pieces(count: int) -> list[slice]:
    """range(count) in about equal pieces that are small enough to be searched together."""
    needed = -(-count // _GROUP_ROWS)
    return list(spans(count, -(-count // needed)))
