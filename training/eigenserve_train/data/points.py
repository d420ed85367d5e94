"""From rows to the distinct, preprocessed points that the graph joins."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.errors import InputError, quoted
from eigenserve.files import replacing
from eigenserve.inputs.columns import Columns
from eigenserve.inputs.preprocessing import Preprocessing, unit_length
from eigenserve_train.data.dataset import Dataset, Part
from eigenserve_train.data.pca import principal_axes
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers

Scale = Literal["none", "standard", "unit"]

DOMINANT_SHARE = 0.9
_SAMPLE_ROWS, _SAMPLE_VALUES = 100_000, 2**26


@dataclass(frozen=True)
class Points:
    preprocessing: Preprocessing
    of_row: Array  # (rows,) each row's point
    first_row: Array  # (points,) the first row that each point stands for

    def reordered(self, order: Array) -> "Points":
        return Points(self.preprocessing, np.argsort(order).astype(np.int32)[self.of_row], self.first_row[order])


def sample_size(dataset: Dataset, workers: Workers, rows: int, values: int) -> int:
    """How many rows this process may hold. A cluster's client takes a small share of a data set of any size."""
    if workers.remote:
        rows, values = min(rows, max(dataset.size // 4, 2000)), values // 8
    return min(rows, max(values // dataset.layout.width, 2000))


def fit_preprocessing(
    dataset: Dataset, scale: Scale, pca: int | None, seed: int, workers: Workers, progress: Progress
) -> Preprocessing:
    """Centre and scale by medians, so that one wild value cannot cost the other rows their float32 precision."""
    count = sample_size(dataset, workers, _SAMPLE_ROWS if pca else 20_000, _SAMPLE_VALUES)
    unit, rows = scale == "unit", dataset.take(dataset.sample(count, seed))
    rows = unit_length(rows) if unit else rows.astype(np.float64)
    center = np.quantile(rows[:: 1 + len(rows) // 5000], 0.5, axis=0, method="lower")
    reach = np.ones(len(center)) if unit else np.maximum(dataset.high / 2 - center / 2, center / 2 - dataset.low / 2)
    if not 1e-290 < reach.max() < 1e300 and reach.any():
        raise InputError("the values differ by over 1e300 or under 1e-290, past float64's safe range; rescale them")
    rows -= center
    rows /= np.where(reach > 0, reach, 1)  # squares now stay finite whatever the units
    spreads = np.where(rows.any(axis=0), rows.std(axis=0), 1) * reach
    if scale == "standard":
        factors = 1 / np.where(spreads > 1e-290, spreads, 1)
    else:
        factors = np.full(len(center), 1 / (reach.max() or 1))
        _note_dominant_column(spreads * rows.any(axis=0) * factors, dataset.layout.columns, progress)
    rows *= reach * factors
    lengths = np.abs(rows).max(axis=1)
    typical = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    length = typical if scale == "standard" else typical / factors[0]
    preprocessing = Preprocessing(unit, center, factors / typical, None, length)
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
) -> tuple[Points, list[Part]]:
    """Preprocess every part on the workers, and merge equal rows. Returns the preprocessed parts too."""
    parts = [
        replace(part, path=folder / f"points-{at}.npy", offset=0, width=_width(preprocessing))
        for at, part in enumerate(dataset.parts)
    ]
    tasks = [
        workers.submit(_preprocess, part, target.path, preprocessing, dataset.layout.columns)
        for part, target in zip(dataset.parts, parts, strict=True)
    ]
    return Points(preprocessing, *group_equal(np.concatenate(workers.gather(tasks)))), parts


def row_hashes(points: Array) -> Array:
    """(n, 2) 64-bit hashes of float32 rows."""
    words = (points + np.float32(0)).view(np.uint32).astype(np.uint64)  # adding 0 makes −0 equal 0
    words *= np.uint64(0x9E3779B97F4A7C15)
    words ^= words >> np.uint64(32)  # round numbers have no low bits of their own
    return np.asarray(
        words @ (np.random.default_rng(0).integers(2**64, size=(points.shape[1], 2), dtype=np.uint64) | 1)
    )


def group_equal(hashes: Array) -> tuple[Array, Array]:
    """Each row's group, numbered by first appearance, and each group's first row."""
    order = np.lexsort(hashes.T)
    opens = np.append(True, (hashes[order[1:]] != hashes[order[:-1]]).any(axis=1))
    first, group = order[opens], np.empty(len(order), np.int32)
    group[order] = np.argsort(np.argsort(first))[np.cumsum(opens) - 1]
    return group, np.sort(first)


def _width(preprocessing: Preprocessing) -> int:
    return len(preprocessing.center) if preprocessing.basis is None else int(preprocessing.basis.shape[1])


def _preprocess(part: Part, target: Path, preprocessing: Preprocessing, columns: Columns) -> Array:
    rows, points = part.load(), np.empty((part.count, _width(preprocessing)), np.float32)
    hashes = np.empty((part.count, 2), np.uint64)
    for piece in spans(part.count, max(1, 2**17 // part.width)):
        scaled = preprocessing.standardize(rows[piece], columns, part.start + piece.start)
        points[piece] = preprocessing.project(scaled)
        hashes[piece] = row_hashes(points[piece])
    with replacing(target) as draft, draft.open("wb") as file:
        np.save(file, points)
    return hashes
