"""Dividing the points among index shards, by where they lie."""

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.cells import Cells
from eigenserve.neighbors import kmeans
from eigenserve_train.dataset import Part
from eigenserve_train.workers import Workers

SHARD_BYTES = 2**26
"""About the most points that a remote worker indexes at once."""

_FIRST_ROWS = 25_000
_BALANCE = 1.02
_TAME = 100.0  # points are in units of a typical row, and a wild one must not get a centre of its own


def shard_count(rows: int, width: int) -> int:
    """Workers build shards side by side, but a row with no clear home searches them all. The root is between the two.

    It depends on the data alone, so that the result does not depend on the size of the cluster.
    """
    return max(-(-rows * width * 4 // SHARD_BYTES), round((rows / _FIRST_ROWS) ** 0.5))


def partition(parts: list[Part], rows: Array, count: int, seed: int, workers: Workers) -> tuple[Cells, Array]:
    """At most `count` cells that hold about equally many of `rows`, and the cell of each row."""
    drawn = np.sort(np.random.default_rng(seed).choice(rows, min(len(rows), max(5000, 100 * count)), replace=False))
    cells = _balanced(np.vstack([part.take(drawn) for part in parts]).clip(-_TAME, _TAME), count, seed)
    homes = np.concatenate(workers.gather([workers.submit(_homes, part, cells) for part in parts]))[rows]
    used, homes = np.unique(homes, return_inverse=True)
    return Cells(cells.centres[used], cells.offsets[used]), homes


def _balanced(sample: Array, count: int, seed: int) -> Cells:
    """k-means, and then offsets that even the cells out, as prices would."""
    labels = kmeans(sample, min(count, len(sample)), seed)
    centres = np.stack([sample[labels == label].mean(axis=0, dtype=np.float64) for label in np.unique(labels)])
    cells = Cells(centres, squared_norms(centres))
    for _ in range(100):
        costs = cells.costs(sample)
        if np.bincount(costs.argmin(axis=1)).max() <= _BALANCE * len(sample) / len(centres) + 1:
            break
        best, second = np.partition(costs, 1, axis=1)[:, :2].T[..., None]
        lead = np.where(costs == best, second, best) - costs
        # Each cell alone would reach its share by the whole step. They all move at once, so each goes half way.
        cells = Cells(centres, cells.offsets + np.quantile(lead, 1 - 1 / len(centres), axis=0) / 2)
    return cells


def _homes(part: Part, cells: Cells) -> Array:
    points = part.load()
    return np.concatenate([cells.costs(points[rows]).argmin(axis=1) for rows in spans(part.count, 1024)])
