"""`--align-to`: a refitted embedding, answering in the old model's frame."""

from dataclasses import replace

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array, nrmse
from eigenserve.errors import InputError
from eigenserve_train.methods.base import Embedding

SPARE_DIMENSIONS = 10
"""Eigenvectors with close eigenvalues mix in a refit, across the last kept one too, so more are computed."""
SAMPLE_ROWS, SAMPLE_VALUES = 20_000, 2**25
"""The most rows, and values, that the map is fitted on."""

_KNOWN_SHARE = 0.1  # of the new rows must lie within the old model's data
_CHECK_EVERY = 5  # one row in so many measures the drift instead of fitting the map
_RANK_CUTOFF = 1e-6  # float32 coordinates hold nothing finer


def align(embedding: Embedding, old: Model, rows: Array, points: Array) -> tuple[Embedding, float]:
    """The least-squares affine map onto the old model's answers for `rows`, which are the given `points`.

    Also returns the drift: the NRMSE that remains, on rows that the map was not fitted on.
    """
    answer = old.embed(rows, "nystrom")
    _, first = np.unique(points, return_index=True)
    known = first[~answer.outlier[first]]
    if len(known) < max(_KNOWN_SHARE * len(first), 2 * (embedding.coordinates.shape[1] + 2)):
        raise InputError(
            f"only {len(known)} of {len(first)} sampled rows lie within the old model's data, too few to align to; "
            "check the columns and units, or train without --align-to"
        )
    sources = np.column_stack([embedding.coordinates[points[known]].astype(np.float64), np.ones(len(known))])
    targets, checked = answer.embeddings[known].astype(np.float64), np.arange(len(known)) % _CHECK_EVERY == 0
    sizes = np.maximum(np.abs(sources).max(axis=0), np.finfo(np.float64).tiny)
    affine = np.linalg.lstsq(sources[~checked] / sizes, targets[~checked], rcond=_RANK_CUTOFF)[0] / sizes[:, None]
    drift = nrmse(sources[checked] @ affine - old.centre, targets[checked] - old.centre)
    return replace(embedding.mapped(affine[:-1], affine[-1]), spectrum=embedding.spectrum[: old.dim]), drift
