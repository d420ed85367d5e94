"""`--align-to`: a refitted embedding, answering in the old model's frame."""

from dataclasses import replace

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array, nrmse
from eigenserve.errors import InputError
from eigenserve.inputs.queries import Queries
from eigenserve_train.graphs.far_groups import FarGroups
from eigenserve_train.methods.base import Embedding, Precedent

SAMPLE_ROWS, SAMPLE_VALUES = 20_000, 2**25
"""The most rows, and values, that the old model is asked about."""

_KNOWN_SHARE = 0.1  # of the new rows must lie within the old model's data
_CHECK_EVERY = 5  # one row in so many measures the drift instead of fitting the map
_RANK_CUTOFF = 1e-6  # float32 coordinates hold nothing finer


def precedent(old: Model, rows: Queries, points: Array) -> Precedent:
    """What `old` makes of `rows`, which are the given `points`. Its outliers are left out."""
    ids, first = np.unique(points, return_index=True)
    queries = rows[first]
    answer, found = old.embed(queries, "nystrom"), old.neighbors(queries, 1)
    known = ~answer.outlier
    if known.sum() < _KNOWN_SHARE * len(ids):
        raise _too_few(f"only {known.sum()} of {len(ids)} sampled rows")
    places, clusters = (None if values is None else values[known] for values in (found.map, found.cluster))
    return Precedent(ids[known], answer.embeddings[known], old.centre, places, clusters)


def precedent_by_id(old: Model, ids: list[str], points: Array) -> Precedent:
    """For the nodes of a graph, which have these `ids` and are these `points`: where `old` has those that it knows."""
    known = np.flatnonzero(old.catalog.points >= 0)
    old_row = dict(zip(map(str, old.catalog.names(known).tolist()), known.tolist(), strict=True))
    rows = np.array([old_row.get(name, -1) for name in ids])
    shared = np.flatnonzero((rows >= 0) & (points >= 0))
    if len(shared) < _KNOWN_SHARE * len(ids):
        raise InputError(
            f"only {len(shared):,} of {len(ids):,} nodes have an id that the old model knows, too few to align to"
        )
    points, first = np.unique(points[shared], return_index=True)
    rows = rows[shared[first]]
    places, clusters = (None if values is None else values[rows] for values in (old.map, old.clusters))
    return Precedent(points, old.coordinates_of(rows), old.centre, places, clusters)


def align(embedding: Embedding, old: Precedent, far: FarGroups) -> Embedding:
    """The least-squares affine map onto the old answers, with the NRMSE that remains on rows it was not fitted on.

    Far groups were moved after the old embedding was computed, so no such map explains them.
    """
    rest = far.of_point[old.ids] < 0
    ids, targets = old.ids[rest], old.coordinates[rest].astype(np.float64)
    sources, checked = embedding.coordinates[ids], np.arange(len(ids)) % _CHECK_EVERY == 0
    if len(ids) < 2 * (sources.shape[1] + 2):
        raise _too_few(f"only {len(ids)} rows")
    matrix, shift = affine_map(sources[~checked], targets[~checked])
    drift = nrmse(sources[checked] @ matrix + shift - old.centre, targets[checked] - old.centre)
    spectrum = embedding.spectrum[: targets.shape[1]]
    return replace(embedding.mapped(matrix, shift), spectrum=spectrum, drift=drift)


def affine_map(sources: Array, targets: Array) -> tuple[Array, Array]:
    """The matrix and the shift that take one fit's coordinates nearest to another's, by least squares."""
    sources = np.column_stack([sources.astype(np.float64), np.ones(len(sources))])
    sizes = np.maximum(np.abs(sources).max(axis=0), np.finfo(np.float64).tiny)
    affine = np.linalg.lstsq(sources / sizes, targets, rcond=_RANK_CUTOFF)[0] / sizes[:, None]
    return affine[:-1], affine[-1]


def _too_few(rows: str) -> InputError:
    return InputError(
        f"{rows} lie within the old model's data, too few to align to; "
        "check the columns and units, or train without --align-to"
    )
