"""Searching for very many queries, in blocks that lie close together."""

from collections.abc import Callable

import numpy as np

from eigenserve.arrays import Array
from eigenserve.cpus import in_chunks
from eigenserve.search.index import Found, Index
from eigenserve.search.lists import nearest_centres

_BLOCK_ROWS, _BLOCK_VALUES = 8192, 2**20
_FEW_PER_LIST, _CENTRES_PER_QUERY = 16, 50
"""Scanning for each query is faster with fewer for each list, or fewer than one for every so many centres."""
_SCANNED_ROWS = 512


def block_rows(width: int) -> int:
    return min(_BLOCK_ROWS, _BLOCK_VALUES // width + 1)


def in_blocks(index: Index, queries: Array, work: Callable[[Index, Array], None], threads: int) -> None:
    """Call `work` with some of the queries' positions and the index for them, until all have had their turn."""
    centres, size, count = index.lists.centres, block_rows(index.width), len(queries)
    if count / len(centres) < max(_FEW_PER_LIST, len(centres) / _CENTRES_PER_QUERY) or index.hidden is not None:
        in_chunks(lambda part: work(index, np.arange(part.start, part.stop)), count, _SCANNED_ROWS, threads)
        return
    homes = np.concatenate(in_chunks(lambda part: nearest_centres(queries[part], centres), count, size, threads))
    order = np.argsort(homes, kind="stable")
    in_chunks(lambda part: work(index.for_block(homes[order[part]]), order[part]), count, size, threads)


def search_in_bulk(index: Index, queries: Array, k: int, threads: int) -> Found:
    shape = len(queries), min(k, index.size)
    found = Found(np.empty(shape, np.int32), np.empty(shape, np.float32))

    def search(suited: Index, rows: Array) -> None:
        part = suited.search(queries[rows], k)
        found.ids[rows], found.distances[rows] = part.ids, part.distances

    in_blocks(index, queries, search, threads)
    return found
