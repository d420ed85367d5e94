"""Fitting the gate: a screen on a sample of the rows, and its thresholds from groups that it was not shown."""

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.inputs.checking import Encoder
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.gate import Gate, Ranks
from eigenserve.outliers.screen import Screen
from eigenserve.results import FALSE_ALARMS
from eigenserve_train.data.dataset import Dataset, Partition
from eigenserve_train.data.points import Points, sample_size
from eigenserve_train.execution.workers import Workers
from eigenserve_train.outliers.covering import Covering, cover
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.outliers.profile import fit_profile
from eigenserve_train.outliers.ranking import fit_ranks

_SAMPLE_ROWS, _SAMPLE_VALUES = 20_000, 2**24
_BLOCK_VALUES = 2**17
_FOLDS = 8
_SCORED_ROWS, _SCORED_VALUES = (4000, 20_000), 2**20  # folds are left out once this much has been scored

_FAULT_ALARMS = 0.2 * FALSE_ALARMS  # spent on rows that resemble a fault; distance has the rest
_FAULT_SAY = 2 * FALSE_ALARMS  # only this share of genuine rows, the most like a fault, may be ranked by that
_LEAST_MARGIN = -4.0  # in −2 log density; where faults are nothing like the data, no real row need be given up
_FAULT_UNITS = 1.0, 20.0  # how much of it may make a novelty of 1
_LEAST_LIMIT = 1e-12  # of the farthest centre's squared length; a finer squared distance is lost in rounding

_CLEARANCE = 1e-4  # of a row's distance to its nearest: room for rounding, and so little that few suspects are searched
_TOLERANCE = 0.02  # for the rounding of a novelty in float32, both outright and in proportion
_LOST = 10.0  # a novelty of about three times the limit's distance


def fit_gate(dataset: Dataset, points: Points, groups: Groups, spacing: Array, seed: int, workers: Workers) -> Gate:
    count = sample_size(dataset, workers, _SAMPLE_ROWS, _SAMPLE_VALUES)
    sampled = np.random.default_rng(seed).choice(len(spacing), min(count, len(spacing)), replace=False)
    rows, projected = _rows(dataset, points, sampled), dataset.encoding.projection is not None
    screen, ranks = _calibrated(rows, sampled, points.preprocessing, groups, seed, projected)

    tasks = [workers.submit(_novelty, part, points.preprocessing, screen) for part in dataset.parts]
    novelty = np.concatenate(workers.gather(tasks))
    own = novelty[points.first_row]
    tolerance = np.minimum(own + _TOLERANCE * (1 + own), np.finfo(np.float32).max).astype(np.float32)
    clearance = _CLEARANCE * np.minimum(spacing, np.median(spacing))

    numbers = dataset.sample(count, seed)  # equal rows count here, as they will among new rows
    scaled = points.preprocessing.scale(dataset.take(numbers))
    profile = fit_profile(scaled, ranks.p_value(novelty[numbers]), points.of_row[numbers], groups)
    return Gate(screen, clearance, tolerance, _LOST, ranks, profile, _usual_gaps(dataset, points.preprocessing))


def _usual_gaps(dataset: Dataset, preprocessing: Preprocessing) -> float | None:
    """The share of the variance that lies in a row's gaps, at most, for all but the false alarms and empty rows."""
    if dataset.with_gaps is None:
        return None
    unknown = Encoder(dataset.schema, dataset.encoding, preprocessing).encode(dataset.with_gaps).unknown
    if unknown is None or not (partial := ~np.isclose(unknown, 1)).any():
        return None
    return float(np.quantile(unknown[partial], 1 - FALSE_ALARMS, method="higher"))


def _rows(dataset: Dataset, points: Points, ids: Array) -> Array:
    """The rows that the points stand for, in the order of `ids`."""
    numbers, order = np.unique(points.first_row[ids], return_inverse=True)
    return dataset.take(numbers)[order]


def _calibrated(
    rows: Array, ids: Array, preprocessing: Preprocessing, groups: Groups, seed: int, projected: bool
) -> tuple[Screen, Ranks]:
    """A screen of all the `rows`, which are the points `ids`. Those that lack a fold each set its thresholds."""
    wanted = np.clip(_SCORED_VALUES // rows.shape[1], *_SCORED_ROWS)
    # A cluster of near copies is one piece of evidence, or a single remote one could set the limit for all rows.
    counted = groups.one_of_each_copy(ids)
    folds = [(fold[ids] & counted, ~groups.related(fold)[ids]) for fold in groups.folds(_FOLDS, seed)]
    folds = [(tested, known) for tested, known in folds if tested.any() and known.any()]
    folds = folds[: int(np.ceil(_FOLDS * wanted / counted.sum()))]
    shown = [np.ones(len(rows), bool), *(known for _, known in folds)]

    def fit(which: slice) -> Covering:
        return cover(rows[shown[which.start]], preprocessing, len(rows), seed, projected=projected)

    whole, *partial = in_chunks(fit, len(shown), 1, available_cpus())
    scores = [each.scores(preprocessing.scale(rows[tested])) for each, (tested, _) in zip(partial, folds, strict=True)]
    distance, faulty = np.hstack(scores)

    fault_ranks = fit_ranks(faulty)
    # This score's tail can be far heavier than the ranks assume, as where a column is nearly always 0.
    margin = max(fault_ranks.level(_FAULT_ALARMS), float(np.quantile(faulty, 1 - _FAULT_ALARMS)), _LEAST_MARGIN)
    steepness = 1 / float(np.clip(margin - fault_ranks.level(_FAULT_SAY), *_FAULT_UNITS))
    spent = min(float(np.mean(faulty > margin)), _FAULT_ALARMS)
    limit = max(fit_ranks(distance).level(FALSE_ALARMS - spent), _LEAST_LIMIT * squared_norms(whole.centres).max())
    ranks = fit_ranks(np.maximum(distance / limit - 1, steepness * (faulty - margin)))
    # The two thresholds together come near the default share. What is left over puts it exactly at a novelty of 0.
    zero = ranks.level(FALSE_ALARMS)
    return whole.screen(limit, margin, steepness, zero), Ranks(ranks.novelty - zero, ranks.shares)


def _novelty(part: Partition, preprocessing: Preprocessing, screen: Screen) -> Array:
    rows = part.load()
    pieces = spans(part.count, max(1, _BLOCK_VALUES // part.width))
    return np.concatenate([screen.novelty(preprocessing.scale(rows[piece])) for piece in pieces])
