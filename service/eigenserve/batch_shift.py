"""`--match-batch`: how a batch of rows is shifted from the reference, in each region of the data.

As in Symphony, the reference is cut into regions, and the batch's rows in each are moved until their mean is the
reference's there. So a batch that holds only some kinds of row is compared with those kinds alone.
"""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.inputs.preprocessing import Preprocessing, unit_length
from eigenserve.inputs.queries import Queries
from eigenserve.search.cells import kmeans
from eigenserve.search.index import Index

_REFERENCE_ROWS = 20_000
_MOST_REGIONS, _REGION_ROWS = 100, 30
_COMMON_ROUNDS, _REGION_ROUNDS = 10, 3  # of assigning the rows to regions and estimating again
_CLEARLY_BETTER = 0.85  # matching the overall means, which a partial batch must not, has to leave this much less
_SOFTNESS = 0.1  # of the squared distance to a centre: regions whose distances differ by less share a row
_NOTABLE = 0.1  # a shift's squared length over the reference's squared distance to its centres


@dataclass(frozen=True)
class BatchShift:
    preprocessing: Preprocessing
    centres: Array  # (regions, axes) where the batch has them
    offsets: Array  # (regions, axes) from the reference's centres to those
    scatter: float  # the mean squared distance of a reference row from its centre
    size: float  # the mean squared offset of the batch's rows, over `scatter`

    @property
    def notable(self) -> bool:
        return self.size > _NOTABLE

    def removed_from(self, queries: Queries) -> Queries:
        distances = _squared_distances(queries.points.astype(np.float64), self.centres)
        weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / (_SOFTNESS * self.scatter))
        offsets, steps = weights @ self.offsets / weights.sum(axis=1, keepdims=True), self.preprocessing
        if queries.unknown is not None:
            offsets[queries.unknown == 1] = 0
        moves = (offsets if steps.basis is None else offsets @ steps.basis.T) / steps.gain
        rows = (unit_length(queries.rows) if steps.unit else queries.rows) - moves
        return Queries(rows, steps, queries.filled, queries.unknown)


def find_shift(index: Index, preprocessing: Preprocessing, queries: Queries) -> BatchShift:
    sampled = np.random.default_rng(0).choice(index.size, min(index.size, _REFERENCE_ROWS), replace=False)
    reference = index.points(np.sort(sampled))
    homes = kmeans(reference, int(np.clip(len(reference) // _REGION_ROWS, 1, _MOST_REGIONS)), 0)
    _, homes, sizes = np.unique(homes, return_inverse=True, return_counts=True)
    centres = _sums(reference, homes, len(sizes)) / sizes[:, None]
    scatter = float(squared_norms(reference - centres[homes]).mean()) or 1.0
    points = (queries if queries.unknown is None else queries[queries.unknown < 1]).points.astype(np.float64)
    if not len(points):
        return BatchShift(preprocessing, centres, np.zeros_like(centres), scatter, 0.0)

    in_place, left_in_place = _common_shift(points, centres, np.zeros(points.shape[1]))
    by_means, left_by_means = _common_shift(points, centres, points.mean(axis=0) - reference.mean(axis=0))
    common = by_means if left_by_means < _CLEARLY_BETTER * left_in_place else in_place
    common = _shrunk(common, scatter * (1 / len(points) + 1 / len(reference)))
    offsets = np.tile(common, (len(centres), 1))
    for _ in range(_REGION_ROUNDS):
        regions = _squared_distances(points, centres + offsets).argmin(axis=1)
        counts = np.maximum(np.bincount(regions, minlength=len(centres)), 1)
        own = _sums(points - centres[regions] - common, regions, len(centres)) / counts[:, None]
        noise = np.bincount(regions, squared_norms(points - centres[regions] - common), len(centres)) / counts
        offsets = common + _shrunk(own, np.maximum(noise, scatter) * (1 / counts + 1 / sizes))
    size = float(squared_norms(offsets[regions]).mean() / scatter)
    return BatchShift(preprocessing, centres + offsets, offsets, scatter, size)


def _common_shift(points: Array, centres: Array, shift: Array) -> tuple[Array, float]:
    """From a first guess, the one shift that brings the points nearest to the centres, and what then remains."""
    for _ in range(_COMMON_ROUNDS):
        residuals = points - centres[_squared_distances(points - shift, centres).argmin(axis=1)]
        shift = residuals.mean(axis=0)
    return shift, float(squared_norms(residuals - shift).mean())


def _shrunk(offsets: Array, noise: Array | float) -> Array:
    """James and Stein's estimate: an offset whose squared length is all sampling noise becomes zero."""
    kept = np.maximum(1 - noise / np.maximum(squared_norms(offsets), np.finfo(np.float32).tiny), 0)
    return np.asarray(offsets * kept[..., None])


def _sums(rows: Array, regions: Array, count: int) -> Array:
    return np.stack([np.bincount(regions, column, count) for column in rows.T], axis=1)


def _squared_distances(points: Array, centres: Array) -> Array:
    return np.asarray(squared_norms(points)[:, None] - 2 * points @ centres.T + squared_norms(centres))
