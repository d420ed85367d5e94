"""Dividing the points among index shards, by where they lie."""

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.search.index import kmeans
from eigenserve.search.regions import Cells
from eigenserve_train.data.dataset import Part
from eigenserve_train.execution.workers import Workers

SHARD_BYTES = 2**26
"""About the most points that a remote worker indexes at once."""

_FIRST_ROWS = 25_000
_BALANCE = 1.02


def shard_count(rows: int, width: int) -> int:
    """More shards are built sooner, but cost more to search where their regions cannot be told apart.

    The count depends on the data alone, so that the result does not depend on the size of the cluster.
    """
    return max(-(-rows * width * 4 // SHARD_BYTES), round((rows / _FIRST_ROWS) ** 0.5))


def partition(parts: list[Part], rows: Array, count: int, seed: int, workers: Workers) -> tuple[Cells, Array]:
    """At most `count` cells that hold about equally many of `rows`, and the cell of each row."""
    wanted = max(200 * count, min(10_000, 2**21 // parts[0].width))
    drawn = np.sort(np.random.default_rng(seed).choice(rows, min(len(rows), wanted), replace=False))
    sample = np.vstack([part.take(drawn) for part in parts])
    tame = 2 * np.quantile(np.abs(sample).max(axis=1), 0.99)  # a wild row must not get a centre of its own
    # Rows lie too near the centres that they were averaged into, so others must judge how full the cells are.
    cells = _balanced(_centres(sample[::2].clip(-tame, tame), count, seed), sample[1::2])
    homes = np.concatenate(workers.gather([workers.submit(_homes, part, cells) for part in parts]))[rows]
    used, homes = np.unique(homes, return_inverse=True)
    return Cells(cells.centres[used], cells.offsets[used]), homes


def _centres(sample: Array, count: int, seed: int) -> Array:
    labels = kmeans(sample, min(count, len(sample)), seed)
    return np.stack([sample[labels == label].mean(axis=0, dtype=np.float64) for label in np.unique(labels)])


def _balanced(centres: Array, sample: Array) -> Cells:
    """Offsets that even the cells out, as prices would."""
    offsets, unpriced = squared_norms(centres), Cells(centres, np.zeros(len(centres))).costs(sample)
    for _ in range(100):
        costs = unpriced + offsets
        if np.bincount(costs.argmin(axis=1)).max() <= _BALANCE * len(sample) / len(centres) + 1:
            break
        best, second = np.partition(costs, 1, axis=1)[:, :2].T[..., None]
        lead = np.where(costs == best, second, best) - costs
        # Each cell alone would reach its share by the whole step. They all move at once, so each goes half way.
        offsets += np.quantile(lead, 1 - 1 / len(centres), axis=0) / 2
    return Cells(centres, offsets)


def _homes(part: Part, cells: Cells) -> Array:
    points = part.load()
    return np.concatenate([cells.costs(points[rows]).argmin(axis=1) for rows in spans(part.count, 1024)])
