"""Making an index, and deciding by a sample's true neighbours how many lists its queries must probe."""

from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array, along, spans
from eigenserve.search.index import Index
from eigenserve.search.lists import InvertedLists, fit_centres, nearest_centres, occupied
from eigenserve.search.products import exhaustive

RECALL = 0.993
"""The probed lists hold this share of a sample's true neighbours."""
NEIGHBORS = 16
"""That many neighbours of each sampled point are counted, or the graph's if those are more."""
SAMPLE = 512
EXHAUSTIVE_ROWS = 2048
"""Up to this many points, every list is probed."""
MAX_SCANNED = 32_768
"""Points that one query may scan. Data that spreads evenly in very many directions gets a lower recall instead."""

_CHEAP_VALUES = 2**17  # so many cost little beside the rest of a query, so they are scanned even where fewer would do
_LEAST_PROBES = 3  # on a border, rounding may put another centre or two before a point's own
_SAMPLE_AT_ONCE = 64


def build_index(points: Array, neighbors: int = NEIGHBORS, recall: float = RECALL) -> Index:
    """An index of float32 `points`, whose ids are their positions. It has fewer lists than training's, to be quick."""
    random = np.random.default_rng(0)
    centres = fit_centres(points, int(np.sqrt(len(points))), random)
    lists = InvertedLists(points, *occupied(centres, nearest_centres(points, centres)), probes=0)
    queries = points[sampled(len(points), random)]
    return Index(replace(lists, probes=probes_needed(lists, queries, exhaustive(points, queries, neighbors), recall)))


def sampled(size: int, random: np.random.Generator) -> Array:
    return np.sort(random.choice(size, min(size, SAMPLE), replace=False))


def probes_needed(lists: InvertedLists, queries: Array, neighbors: Array, recall: float = RECALL) -> int:
    """The fewest of their nearest lists that hold this share of the queries' true `neighbors`."""
    size, count = len(lists.points), len(lists.centres)
    if size <= EXHAUSTIVE_ROWS:
        return count
    ranks = []
    for part in spans(len(queries), _SAMPLE_AT_ONCE):
        homes = nearest_centres(lists.points[neighbors[part].ravel()], lists.centres)
        rank_of_list = lists.costs(queries[part]).argsort(axis=1).argsort(axis=1)
        ranks.append(along(rank_of_list, homes.reshape(neighbors[part].shape)))
    needed = 1 + int(np.quantile(np.vstack(ranks), recall, method="higher"))
    cheap = min(EXHAUSTIVE_ROWS, _CHEAP_VALUES // lists.points.shape[1])
    return max(_LEAST_PROBES, cheap * count // size, min(needed, MAX_SCANNED * count // size))
