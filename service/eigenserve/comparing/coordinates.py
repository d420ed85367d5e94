"""How far apart two sets of coordinates are."""

from typing import cast

import numpy as np

from eigenserve.arrays import Array, nrmse, spans, squared_norms
from eigenserve.inputs.preprocessing import unit_length
from eigenserve.results import Answer, Compared, Embedded, Metric, Timed

_HELD_VALUES = 2**20  # differences, at once


def compared(answer: Answer, centre: Array) -> Compared:
    """From an answer that is `embedded` by the network, and also `by_engine`."""
    timed = cast(dict[str, Timed], answer.by_engine)
    network, dnn, nystrom = cast(Embedded, answer.embedded), timed["dnn"], timed["nystrom"]
    return Compared(
        dnn,
        nystrom,
        distance=np.linalg.norm(dnn.embeddings.astype(np.float64) - nystrom.embeddings, axis=1),
        cosine=np.clip((unit_length(dnn.embeddings) * unit_length(nystrom.embeddings)).sum(axis=1), -1, 1),
        outlier=network.outlier,
        nrmse=nrmse(dnn.embeddings - centre, nystrom.embeddings - centre),
        speedup=nystrom.seconds / max(dnn.seconds, 1e-9),
        p_value=network.p_value,
    )


def pairwise(left: Array, right: Array, metric: Metric) -> Array:
    left, right = left.astype(np.float64), right.astype(np.float64)
    if metric == "cosine":
        return np.asarray(np.clip(unit_length(left) @ unit_length(right).T, -1, 1))
    found = np.empty((len(left), len(right)))
    for part in spans(len(left), max(1, _HELD_VALUES // max(right.size, 1))):
        found[part] = np.sqrt(squared_norms(left[part, None] - right))
    return found
