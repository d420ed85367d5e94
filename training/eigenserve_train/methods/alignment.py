"""`--align-to`: a refitted embedding, answering in the old model's frame."""

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array, nrmse
from eigenserve.errors import InputError
from eigenserve_train.methods.base import Embedding

SPARE_DIMENSIONS = 10
"""Eigenvectors with close eigenvalues mix in a refit, across the last kept one too, so more are computed."""
SAMPLE_ROWS = 20_000


def align(embedding: Embedding, old: Model, rows: Array, points: Array) -> tuple[Embedding, float]:
    """The least-squares affine map onto the old model's answers for `rows`, which are the given `points`.

    Also returns the drift: the NRMSE that remains, on rows that the map was not fitted on.
    """
    answer = old.embed(rows, "nystrom")
    _, first = np.unique(points, return_index=True)
    known = first[~answer.outlier[first]]
    if len(known) < max(0.1 * len(first), 2 * embedding.coordinates.shape[1] + 4):
        raise InputError(
            f"only {len(known)} of {len(first)} sampled rows lie within the old model's data, too few to align to; "
            "check the columns and units, or train without --align-to"
        )
    sources = np.column_stack([embedding.coordinates[points[known]].astype(np.float64), np.ones(len(known))])
    targets, checked = answer.embeddings[known].astype(np.float64), np.arange(len(known)) % 5 == 0
    sizes = np.maximum(np.abs(sources).max(axis=0), 1e-300)
    affine = np.linalg.lstsq(sources[~checked] / sizes, targets[~checked], rcond=1e-6)[0] / sizes[:, None]
    drift = nrmse(sources[checked] @ affine - old.centre, targets[checked] - old.centre)
    return embedding.mapped(affine[:-1], affine[-1]), drift
