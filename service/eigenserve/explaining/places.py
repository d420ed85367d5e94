"""The typical row at a place: a weighted mean of the training rows around it."""

import numpy as np

from eigenserve.arrays import spans
from eigenserve.explaining.results import Typical
from eigenserve.inputs.decoding import Decoder
from eigenserve.search.index import Found

AVERAGED = 16
"""So many of the nearest points."""

_HELD_VALUES = 2**18
_MARGIN = 1.05  # of the farthest one's squared distance, so that points which all tie still count


def typical_rows(columns: Decoder, found: Found) -> Typical:
    squares = np.square(found.distances, dtype=np.float64)
    weights = 1 - squares / (_MARGIN * squares[:, -1:] + np.finfo(float).tiny)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    means = np.empty((len(weights), width := len(columns.steps.center)))
    for part in spans(len(weights), 1 + _HELD_VALUES // (found.k * width)):
        means[part] = (weights[part, None] @ columns.scaled(found.ids[part]))[:, 0]
    values = columns.values(means)
    return Typical(
        columns.spelled(values, np.arange(values.shape[1])) if columns.schema.categories else values,
        columns.schema.columns,
    )
