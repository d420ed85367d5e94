"""From encoded rows to the distinct, preprocessed points that the graph joins."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.bundle.catalog import BLANK, SKIPPED
from eigenserve.errors import InputError, quoted
from eigenserve.files import replacing
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.schema.names import Columns
from eigenserve_train.data.dataset import OF_UNIT_LENGTH, Dataset, Partition
from eigenserve_train.data.pca import principal_axes
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.schema.scaling import units

DOMINANT_SHARE = 0.9
"""A column with more of the variance than this gets a note."""

_SCALE_ROWS, _AXES_ROWS, _MEDIAN_ROWS = 20_000, 100_000, 5000  # sampled for the spreads, for --pca, and for the centre
_SAMPLE_VALUES, _LEAST_SAMPLE = 2**26, 2000
_CLIENT_ROWS, _CLIENT_VALUES = 4, 8  # a cluster's client takes at most a quarter of the rows, and an eighth the values
_SMALLEST, _LARGEST = 1e-290, 1e300  # differences whose inverses and sums are still safe in float64
_PIECE_VALUES = 2**17  # preprocessed at once, which fits in the cache
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio: an odd multiplier that mixes bits well


@dataclass(frozen=True)
class Points:
    preprocessing: Preprocessing
    of_row: Array  # (rows,) each row's point, or BLANK or SKIPPED, which are negative
    first_row: Array  # (points,) the first row that each point stands for

    def reordered(self, order: Array) -> "Points":
        of_row = np.where(self.of_row < 0, self.of_row, np.argsort(order)[self.of_row]).astype(np.int32)
        return Points(self.preprocessing, of_row, self.first_row[order])


def sample_size(dataset: Dataset, workers: Workers, rows: int, values: int) -> int:
    """How many rows this process may hold. A cluster's client takes a small share of a data set of any size."""
    if workers.remote:
        rows, values = min(rows, max(dataset.size // _CLIENT_ROWS, _LEAST_SAMPLE)), values // _CLIENT_VALUES
    return min(rows, max(values // dataset.width, _LEAST_SAMPLE))


def fit_preprocessing(dataset: Dataset, seed: int, workers: Workers, progress: Progress) -> Preprocessing:
    """Centre and scale by medians, so that one wild value cannot cost the other rows their float32 precision."""
    scale, pca = ("none", None) if dataset.encoding.projection else (dataset.scale, dataset.pca)
    count = sample_size(dataset, workers, _AXES_ROWS if pca else _SCALE_ROWS, _SAMPLE_VALUES)
    unit = scale in OF_UNIT_LENGTH
    shaping = Preprocessing(unit, np.zeros(dataset.width), np.ones(dataset.width), None, 1.0, warp=dataset.warp)
    rows = shaping.shaped(dataset.take(dataset.sample(count, seed))).astype(np.float64)
    center = np.quantile(rows[:: 1 + len(rows) // _MEDIAN_ROWS], 0.5, axis=0, method="lower")
    # Half the distance to each column's farthest value. Halving first keeps the difference finite.
    reach = np.ones(len(center))
    if not unit:
        low, high = shaping.shaped(np.stack([dataset.low, dataset.high]))
        reach = np.maximum(high / 2 - center / 2, center / 2 - low / 2)
    if not _SMALLEST < reach.max() < _LARGEST and reach.any():
        raise InputError("the values differ by over 1e300 or under 1e-290, past float64's safe range; rescale them")
    rows -= center
    rows /= np.where(reach > 0, reach, 1)  # squares now stay finite whatever the units
    varies = rows.any(axis=0)
    spreads = np.where(varies, rows.std(axis=0), 1) * reach
    by_column = scale in ("standard", "auto")
    if by_column:
        divisors = units(dataset.schema, spreads)
        divisors[len(dataset.encoding.numbers) :] *= dataset.encoding.indicator
        factors = 1 / np.where(divisors > _SMALLEST, divisors, 1)
    else:
        factors = np.full(len(center), 1 / (reach.max() or 1))
        if not dataset.encoding.projection:
            _note_dominant_column(spreads * varies * factors, dataset.names, progress)
    rows *= reach * factors
    # Points are scaled so that a typical row's largest coordinate is 1.
    largest = np.abs(rows).max(axis=1)
    typical = float(np.median(largest[largest > 0])) if largest.any() else 1.0
    length = typical if by_column else typical / factors[0]
    preprocessing = replace(shaping, center=center, gain=factors / typical, length=length)
    if pca is None:
        return preprocessing
    if pca >= len(center):
        progress.note(f"--pca {pca} is not below the data's {len(center)} columns, so it changes nothing.")
        return preprocessing
    return replace(preprocessing, basis=principal_axes(rows, pca, seed)[0])


def _note_dominant_column(spreads: Array, columns: Columns, progress: Progress) -> None:
    column, total = int(spreads.argmax()), squared_norms(spreads)
    if np.count_nonzero(spreads) > 1 and spreads[column] ** 2 > DOMINANT_SHARE * total:
        progress.note(
            f"Column {quoted(columns[column]) if columns else column} carries {spreads[column] ** 2 / total:.1%} of "
            "the variance, so it alone decides the neighbours. If the columns' units differ, use --scale standard; "
            "if it is an id, name it with --id."
        )


def prepare(
    dataset: Dataset, preprocessing: Preprocessing, folder: Path, workers: Workers
) -> tuple[Points, list[Partition]]:
    """Preprocess every part on the workers, and merge equal rows. Returns the preprocessed parts too."""
    parts = [
        replace(part, path=folder / f"points-{at}.npy", width=_width(preprocessing))
        for at, part in enumerate(dataset.parts)
    ]
    tasks = [
        workers.submit(_preprocess, part, target.path, preprocessing, dataset.names)
        for part, target in zip(dataset.parts, parts, strict=True)
    ]
    hashes, of_row = np.concatenate(workers.gather(tasks)), np.zeros(dataset.size, np.int32)
    of_row[dataset.blank], of_row[dataset.skipped] = BLANK, SKIPPED
    in_graph = np.flatnonzero(of_row == 0)
    of_row[in_graph], first = group_equal(hashes[in_graph])
    return Points(preprocessing, of_row, in_graph[first]), parts


def row_hashes(points: Array) -> Array:
    """(n, 2) 64-bit hashes of float32 rows."""
    words = (points + np.float32(0)).view(np.uint32).astype(np.uint64)  # adding 0 makes −0 equal 0
    words *= _GOLDEN
    words ^= words >> np.uint64(32)  # round numbers have no low bits of their own
    odd_weights = np.random.default_rng(0).integers(2**64, size=(points.shape[1], 2), dtype=np.uint64) | 1
    return np.asarray(words @ odd_weights)


def group_equal(hashes: Array) -> tuple[Array, Array]:
    """Each row's group, numbered by first appearance, and each group's first row."""
    order = np.lexsort(hashes.T)
    opens_a_group = np.append(True, (hashes[order[1:]] != hashes[order[:-1]]).any(axis=1))
    first, group = order[opens_a_group], np.empty(len(order), np.int32)
    rank_of_first = np.argsort(np.argsort(first))
    group[order] = rank_of_first[np.cumsum(opens_a_group) - 1]
    return group, np.sort(first)


def _width(preprocessing: Preprocessing) -> int:
    if preprocessing.learnt:
        return preprocessing.learnt.axes
    return len(preprocessing.center) if preprocessing.basis is None else int(preprocessing.basis.shape[1])


def _preprocess(part: Partition, target: Path, preprocessing: Preprocessing, columns: Columns) -> Array:
    rows, points = part.load(), np.empty((part.count, _width(preprocessing)), np.float32)
    hashes = np.empty((part.count, 2), np.uint64)
    for piece in spans(part.count, max(1, _PIECE_VALUES // part.width)):
        scaled = preprocessing.standardize(rows[piece], columns, part.start + piece.start)
        points[piece] = preprocessing.project(scaled)
        hashes[piece] = row_hashes(points[piece])
    with replacing(target) as draft, draft.open("wb") as file:
        np.save(file, points)
    return hashes
