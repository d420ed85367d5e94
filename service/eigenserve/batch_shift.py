"""`--match-batch`: how a batch of rows is shifted from the reference, in each region of the data.

As in Symphony, the reference is cut into regions, and the batch's rows in each are moved until their mean is the
reference's there. A batch that holds only some kinds of row must not be mistaken for a shifted one. So no region mixes
two labels, and the batch is fitted, by EM, as a mixture of the regions in proportions of its own. In the first round,
each row is in a region of its predicted class. From the nearest centres, a batch of one kind could slide onto another.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eigenserve.arrays import Array, around_median, squared_norms
from eigenserve.bundle.catalog import Catalog
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.inputs.queries import Queries
from eigenserve.results import Prediction
from eigenserve.search.lists import kmeans

Points = Callable[[Array], Array]
"""From the ids of the reference's points to their plain values."""

SAMPLE_ROWS = 10_000
"""Of the reference, and of the batch: the most that the shift is estimated from."""

_LABELLED_ROWS, _UNLABELLED_ROWS = 100, 30  # in a region. Without labels, only a small size keeps it pure
_MOST_REGIONS, _MOST_LABELS = 100, 200
_COMMON_ROUNDS, _REGION_ROUNDS = 30, 3  # of EM: with one offset for all regions, then with one for each
_RIDGE_ROWS = 20  # a region with so many rows gets half its own offset, so that a few odd rows cannot pull it to them
_LEAST_VARIANCE = 1e-3  # of the mean over the axes, so that a constant column cannot decide the regions
_NOTABLE = 0.05  # a shift of smaller `size` is left alone: unusual proportions alone often show that much
_WILD, _MOST_ROWS = 3, 0.9
"""A row so many times as far from the batch's middle as most is not counted. One would hide the shift of all."""
_TINY = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class BatchShift:
    """The batch as a mixture of Gaussians, each at its region's centre plus an offset."""

    preprocessing: Preprocessing
    centres: Array  # (regions, axes)
    offsets: Array  # (regions, axes)
    proportions: Array  # (regions,)
    variances: Array  # (axes,)

    @property
    def size(self) -> float:
        """The mean squared offset, over the batch's squared scatter within a region."""
        return float(self.proportions @ squared_norms(self.offsets) / self.variances.sum())

    @property
    def notable(self) -> bool:
        return self.size > _NOTABLE

    def memberships(self, points: Array, allowed: Array | None = None) -> Array:
        """(n, regions), each row summing to 1. `allowed` is a mask of that shape."""
        means = self.centres + self.offsets
        weighted = means / self.variances
        scores = points @ weighted.T - np.einsum("ij,ij->i", means, weighted) / 2 + np.log(self.proportions + _TINY)
        if allowed is not None:
            scores[~allowed] = -np.inf
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def removed_from(self, queries: Queries) -> Queries:
        if not self.notable:
            return queries
        offsets, steps = self.memberships(queries.plain_points) @ self.offsets, self.preprocessing
        if queries.unknown is not None:
            offsets[queries.unknown == 1] = 0
        moves = (offsets if steps.basis is None else offsets @ steps.basis.T) / steps.gain
        return queries.moved_to(steps.unshaped(steps.shaped(queries.rows) - moves))


def find_shift(
    plain_points: Points,
    catalog: Catalog,
    preprocessing: Preprocessing,
    queries: Queries,
    predict: Callable[[Queries], Prediction],
) -> BatchShift:
    centres, sizes, reference_variances, kinds = _regions(plain_points, catalog)
    floor = _LEAST_VARIANCE * reference_variances.mean() + _TINY
    shift = BatchShift(preprocessing, centres, np.zeros_like(centres), sizes / sizes.sum(), reference_variances + floor)
    known = np.arange(len(queries)) if queries.unknown is None else np.flatnonzero(queries.unknown < 1)
    if len(known) < 2:
        return shift
    sample = queries[known[_sample(len(known))]]
    squares = around_median(sample.plain_points.astype(np.float64))[1]
    sample = sample[squares <= (_WILD**2 * np.quantile(squares, _MOST_ROWS) or np.inf)]
    points, allowed = sample.plain_points.astype(np.float64), None
    if kinds is not None:
        allowed = np.asarray(predict(sample).probabilities).argmax(axis=1)[:, None] == kinds
        allowed |= ~allowed.any(axis=1, keepdims=True)
    squares, centre_noise = np.square(points).sum(axis=0), reference_variances.sum() / sizes
    for step in range(_COMMON_ROUNDS + _REGION_ROUNDS):
        weights, means = shift.memberships(points, None if step else allowed), centres + shift.offsets
        counts, sums = weights.sum(axis=0) + _TINY, weights.T @ points
        variances = np.maximum((squares - 2 * (sums * means).sum(axis=0) + counts @ means**2) / len(points), 0) + floor
        proportions, offsets = counts / len(points), np.zeros_like(centres)
        residuals = sums / counts[:, None] - centres
        offsets += _shrunk(proportions @ residuals, variances.sum() / len(points) + proportions**2 @ centre_noise)
        if step >= _COMMON_ROUNDS:
            own = _shrunk(residuals - offsets, variances.sum() / counts + centre_noise)
            offsets += own * (counts / (counts + _RIDGE_ROWS))[:, None]
        shift = replace(shift, offsets=offsets, proportions=proportions, variances=variances)
    return shift


def _regions(plain_points: Points, catalog: Catalog) -> tuple[Array, Array, Array, Array | None]:
    """Their centres and sizes, the variance within them along each axis, and their classes if they have any."""
    rows = np.flatnonzero(catalog.points >= 0)[_sample(catalog.in_graph)]
    points, labels = plain_points(catalog.points[rows]), catalog.labels
    if labels and not labels.measured and len(labels.names) <= _MOST_LABELS:
        kinds, size = labels.codes[rows], _LABELLED_ROWS
    else:
        kinds, size = np.zeros(len(rows), int), _UNLABELLED_ROWS
    homes, size = np.zeros(len(rows), int), max(size, len(rows) // _MOST_REGIONS)
    for members in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
        homes[members] = homes.max() + 1 + kmeans(points[members], max(1, len(members) // size), 0)
    _, first, homes, sizes = np.unique(homes, return_index=True, return_inverse=True, return_counts=True)
    centres = np.stack([np.bincount(homes, column) / sizes for column in points.T], axis=1)
    return centres, sizes, (points - centres[homes]).var(axis=0), kinds[first] if kinds.max() > 0 else None


def _sample(count: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(count, min(count, SAMPLE_ROWS), replace=False))


def _shrunk(offsets: Array, noise: Array | float) -> Array:
    """James and Stein's estimate: an offset whose squared length is all sampling noise becomes zero."""
    lengths = squared_norms(offsets)
    return np.asarray(offsets * (np.maximum(lengths - noise, 0) / (lengths + _TINY))[..., None])
