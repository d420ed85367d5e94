"""Comparing many queries with many points at once, by matrix products."""

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms

_BLOCK_POINTS = 8192  # compared at once
_FOLDS = 8


def best_among(points: Array, pool: Array, queries: Array, count: int, origin: Array, bonus: Array | None) -> Array:
    """(queries, count), in no order: the ids in `pool` with the least ‖query − point‖² − bonus.

    The square is expanded about `origin`, in its precision. So the scores are only good to that precision's share
    of the queries' squared distances from `origin`.
    """
    left = np.ones((len(queries), len(origin) + 1), origin.dtype)
    left[:, :-1] = 2 * (origin - queries)
    scores, ids = [], []
    for block in np.array_split(pool, -(-len(pool) // _BLOCK_POINTS)):
        offsets = points.take(block, axis=0) - origin
        lengths = squared_norms(offsets) if bonus is None else squared_norms(offsets) - bonus.take(block)
        block_scores = left @ np.column_stack([offsets, lengths]).T
        columns = _least(block_scores, count)
        scores.append(along(block_scores, columns))
        ids.append(block.take(columns))
    return ids[0] if len(ids) == 1 else along(np.hstack(ids), _least(np.hstack(scores), count))


def exhaustive(points: Array, queries: Array, k: int, block: int = 128) -> Array:
    """(queries, k), in no order: the truly nearest points."""
    pool, origin = np.arange(len(points)), np.zeros(points.shape[1])
    return np.vstack([best_among(points, pool, queries[part], k, origin, None) for part in spans(len(queries), block)])


def along(values: Array, columns: Array) -> Array:
    """`np.take_along_axis` for rows, at a fraction of its cost."""
    return values.take(columns + np.arange(0, values.size, values.shape[1])[:, None])


def _least(scores: Array, count: int) -> Array:
    """The columns of each row's `count` least scores.

    Selecting costs far more for each score than a minimum does. So the columns are dealt into sets of `_FOLDS`, and
    only the `count` sets with the least minima are looked into: they hold the `count` least scores.
    """
    rows, width = scores.shape
    sets = width // _FOLDS
    if sets < 2 * count:
        return scores.argpartition(min(count, width) - 1, axis=1)[:, :count]
    minima = scores[:, : sets * _FOLDS].reshape(rows, _FOLDS, sets).min(axis=1)
    chosen = minima.argpartition(count - 1, axis=1)[:, :count]
    left_over = np.tile(np.arange(sets * _FOLDS, width), (rows, 1))
    columns = np.hstack([*(chosen + fold * sets for fold in range(_FOLDS)), left_over])
    return along(columns, along(scores, columns).argpartition(count - 1, axis=1)[:, :count])
