"""Which of the user's columns a learnt distance rests on, and whether one of them gives the label away."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import eye_array

from eigenserve.arrays import Array, squared_norms
from eigenserve.inputs.learnt import Learnt
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.matrices import Matrix
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.data.points import group_equal, row_hashes
from eigenserve_train.prediction.forms import Sample, quick_loss

_SLOPE_ROWS = 64  # at which a network's slopes are measured
_LISTED, _LEAST_SHARE = 5, 0.01
_SUSPECTS = 3  # of the columns that count most, each is tried alone
_GIVEN_AWAY = 0.02  # a column gives the label away if, alone, it leaves this share of guessing's loss
_SUSPECT_ROWS = 2000


def column_shares(dataset: Dataset, plain: Preprocessing, learnt: Learnt | None, points: Array) -> Array:
    """(the user's columns,) each one's share of the squared distance: its variance times its squared slope."""
    encoding = dataset.encoding
    if projection := encoding.projection:  # a gene counts by its covariance with the axes
        spreads, features, into = np.ones(len(projection.used)), projection.used, projection.basis * points.var(axis=0)
    else:
        spreads, features = encoding.spreads * plain.gain, encoding.features
        into = eye_array(len(spreads)) if plain.basis is None else plain.basis
    shares = np.bincount(features, spreads**2 * _squared_slopes(into, learnt, points), dataset.schema.width)
    return np.asarray(shares / (shares.sum() or 1))


def _squared_slopes(into: Matrix, learnt: Learnt | None, points: Array) -> Array:
    """Of the map by each column, which moves a plain point along that row of `into`."""
    weights = np.ones(into.shape[1]) if learnt is None else learnt.weights
    if learnt is None or learnt.linear is None:
        return np.asarray(into**2 @ weights**2)
    straight = into @ (weights[:, None] * learnt.linear)
    if learnt.hidden is None or learnt.outer is None:
        return squared_norms(straight)
    inner, rows = into @ (weights[:, None] * learnt.hidden[:-1]), points[:: 1 + len(points) // _SLOPE_ROWS]
    actives = rows * weights @ learnt.hidden[:-1] + learnt.hidden[-1] > 0
    return np.asarray(np.mean([squared_norms(straight + inner * each @ learnt.outer) for each in actives], axis=0))


def listed(dataset: Dataset, shares: Array) -> list[dict[str, Any]]:
    most = [at for at in np.argsort(-shares, kind="stable")[:_LISTED].tolist() if shares[at] >= _LEAST_SHARE]
    return [{"column": dataset.schema.name(at), "share": float(shares[at])} for at in most]


def giveaway(dataset: Dataset, plain: Preprocessing, sample: Sample, shares: Array) -> str | int | None:
    """A column that predicts nearly every label by itself."""
    if dataset.encoding.projection or dataset.schema.width < 2:
        return None
    rows = np.sort(sample.rows[:_SUSPECT_ROWS])
    scaled = plain.scale(dataset.take(rows)).astype(np.float32)
    for feature in np.argsort(-shares, kind="stable")[:_SUSPECTS].tolist():
        own = np.ascontiguousarray(scaled[:, dataset.encoding.features == feature])
        of_row, first = group_equal(row_hashes(own))
        alone = replace(sample, rows=rows, of_row=of_row, points=own[first], group_sizes=None)
        if len(first) > 1 and quick_loss(alone) <= _GIVEN_AWAY:
            return dataset.schema.name(feature)
    return None
