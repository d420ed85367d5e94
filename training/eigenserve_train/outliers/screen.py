"""Fitting the gate: a density for the data, one for its likely corruptions, and thresholds from withheld rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.gate import Gate, Screen, features
from eigenserve.search.cells import kmeans
from eigenserve_train.data.dataset import Dataset, Part
from eigenserve_train.data.pca import principal_axes
from eigenserve_train.data.points import Points, group_equal, row_hashes, sample_size
from eigenserve_train.execution.workers import Workers

_SAMPLE_ROWS, _SAMPLE_VALUES = 20_000, 2**25
FAR_RATE, FAULT_RATE = 0.003, 0.007
"""The shares of real, unseen rows that may be suspected for being far out, and for resembling a fault."""

_AXES, _REAL_CELLS, _FAULT_CELLS, _CELL_ROWS = 64, 56, 6, 40
_FOLDS, _CALIBRATION_ROWS, _FAULT_ROWS = 5, 3000, 2000


@dataclass(frozen=True)
class _Cells:
    weights: Array
    offsets: Array

    def costs(self, featured: Array) -> Array:
        return np.asarray(featured @ self.weights + self.offsets)


def fit_gate(dataset: Dataset, points: Points, spacing: Array, seed: int, workers: Workers) -> Gate:
    """A suspect belongs after all if a training row is close by, and is about as novel to the screen."""
    sample = dataset.take(dataset.sample(sample_size(dataset, workers, _SAMPLE_ROWS, _SAMPLE_VALUES), seed))
    screen = _fit_screen(sample, points.preprocessing, seed)
    tasks = [workers.submit(_novelty, part, points.preprocessing, screen) for part in dataset.parts]
    tolerance = np.clip(1.5 * np.concatenate(workers.gather(tasks))[points.first_row] + 10, 0, 1e38)
    return Gate(screen, np.minimum(1.5 * spacing, np.median(spacing)), tolerance.astype(np.float32))


def _fit_screen(rows: Array, preprocessing: Preprocessing, seed: int) -> Screen:
    """`rows` is a sample of the data as it was given."""
    random, scaled = np.random.default_rng(seed), preprocessing.standardize(rows)
    order = random.permutation(group_equal(row_hashes(scaled.astype(np.float32)))[1])
    far, faulty = np.empty(0), np.empty(0)
    for withheld in np.array_split(order, min(_FOLDS, len(order))):
        seen = order[~np.isin(order, withheld)]
        known = scaled[seen]
        axes, variances = principal_axes(known, max(1, min(_AXES, len(seen) // 8)), seed)
        floor = 1e-4 * float(np.median(variances)) + 1e-10
        real = _fit_cells(features(known, axes), _REAL_CELLS, len(axes), floor, seed)
        corrupted = _faults(rows[seen[:_FAULT_ROWS]].astype(np.float64), preprocessing, random)
        faults = [_fit_cells(features(fault, axes), _FAULT_CELLS, len(axes), floor, seed) for fault in corrupted]
        fault = _Cells(np.hstack([cells.weights for cells in faults]), np.hstack([cells.offsets for cells in faults]))
        featured = features(scaled[withheld], axes)
        cost = real.costs(featured).min(axis=1)
        far, faulty = np.append(far, cost), np.append(faulty, cost - fault.costs(featured).min(axis=1))
        if len(far) >= _CALIBRATION_ROWS:
            break
    weights = np.hstack([real.weights, fault.weights, np.zeros((len(real.weights), 1))])
    # Where faults are nothing like the data, no real row need be given up to catch them.
    margin = max(_threshold(faulty, FAULT_RATE), -4.0)
    offsets = np.hstack([real.offsets, fault.offsets + margin, _threshold(far, FAR_RATE)])
    return Screen(axes, weights, offsets, len(real.offsets))


def _novelty(part: Part, preprocessing: Preprocessing, screen: Screen) -> Array:
    rows = part.load()
    pieces = spans(part.count, max(1, 2**16 // part.width))
    return np.concatenate([screen.novelty(preprocessing.standardize(rows[piece])) for piece in pieces])


def _threshold(scores: Array, rate: float) -> float:
    """A level that about `rate` of new scores exceed. With few scores it errs high, beyond the largest."""
    level = np.sort(scores)[-max(1, int(rate * len(scores)))]
    return float(level + (level - np.median(scores)) * min(1, 40 / len(scores)))


def _faults(rows: Array, preprocessing: Preprocessing, random: np.random.Generator) -> Iterator[Array]:
    """The rows as a broken pipeline would deliver them: out of order, negated, in other units, or as noise."""
    factors = random.uniform(0, 1, (len(rows), 1))
    scaled = preprocessing.standardize(rows)
    yield random.normal(scaled.mean(axis=0), scaled.std(axis=0), rows.shape)
    for fault in random.permuted(rows, axis=1), rows[:, ::-1], -rows, rows * (2 + 4 * factors), rows * (0.4 * factors):
        usable = ~preprocessing.out_of_range(fault).any(axis=1)
        if usable.any():
            yield preprocessing.standardize(fault[usable])


def _fit_cells(featured: Array, most: int, width: int, floor: float, seed: int) -> _Cells:
    """Diagonal Gaussians by hard EM from k-means, each with an exponential law for the squared residual."""
    count = featured.shape[1] // 2
    projected = featured[:, count:-1]
    residual = np.maximum(featured[:, -1] - featured[:, :count].sum(axis=1), 0)
    freedom = min(max(width - count, 1), count) / 2  # residuals are correlated, so not every column counts
    centred = projected - projected.mean(axis=0)
    cell = kmeans(centred / (np.abs(centred).max() or 1), max(1, min(most, len(featured) // _CELL_ROWS)), seed)
    for _ in range(4):
        _, cell, sizes = np.unique(cell, return_inverse=True, return_counts=True)
        member = (cell == np.arange(len(sizes))[:, None]).astype(np.float64)
        means = member @ projected / sizes[:, None]
        deviations = (projected - means[cell]) ** 2
        # Far from the centre, expanding a square loses digits; no variance may be finer than what is left.
        coarse = floor + 1e-10 * (member @ featured[:, -1] / sizes)
        variances = (member @ deviations + 2 * deviations.mean(axis=0)) / (sizes[:, None] + 2) + coarse[:, None]
        spread = member @ residual / sizes + 10 * coarse
        price = freedom / spread
        cells = _Cells(
            np.vstack([1 / variances.T - price, -2 * (means / variances).T, price]),
            (means**2 / variances + np.log(variances)).sum(axis=1) + freedom * np.log(spread),
        )
        cell = cells.costs(featured).argmin(axis=1)
    return cells
