"""Comparing many queries with many points at once, by matrix products.

‖query − point‖² is expanded about an origin. The result is only good to the precision's share of their squared
distances from that origin, so it is chosen near the queries.
"""

import numpy as np

from eigenserve.arrays import Array, along, spans, squared_norms
from eigenserve.search.lists import InvertedLists, groups
from eigenserve.search.scanner import distances

_BLOCK_POINTS, _BLOCK_VALUES = 8192, 2**20  # compared at once
_GROUP_ROWS = 256  # queries of one list that are compared with the centres at once
_CENTRES_PER_PROBE = 32  # a query's lists are sought among so many of those nearest to its home
_FOLDS = 8  # see `_least`
_FIRST_PER_CANDIDATE, _FIRST_SHARE = 8, 1 / 6
"""A query's first pool has this many points for each candidate, or this share of all that it will scan if that is more.
About six times its candidates can then beat the pool's best, even where nearness to a centre says nothing."""


def best_among(points: Array, pool: Array, queries: Array, count: int, origin: Array, bonus: Array | None) -> Array:
    """(queries, count), in no order: the ids in `pool` with the least ‖query − point‖² − bonus."""
    scores, ids = [], []
    for part in spans(len(pool), min(_BLOCK_POINTS, _BLOCK_VALUES // len(origin) + 1)):
        block = pool[part]
        block_scores = _scores(queries - origin, points.take(block, axis=0) - origin, _of(bonus, block))
        columns = _least(block_scores, count)
        scores.append(along(block_scores, columns))
        ids.append(block.take(columns))
    return ids[0] if len(ids) == 1 else along(np.hstack(ids), _least(np.hstack(scores), count))


def exhaustive(points: Array, queries: Array, k: int) -> Array:
    """(queries, k), in no order: the truly nearest points, in float64."""
    pool, origin = np.arange(len(points)), np.zeros(points.shape[1])
    parts = spans(len(queries), _GROUP_ROWS)
    return np.vstack([best_among(points, pool, queries[part], k, origin, None) for part in parts])


def nominate(lists: InvertedLists, queries: Array, homes: Array, count: int, probes: int, bonus: Array | None) -> Array:
    """(queries, count), best first: the points with the least d² − bonus in each query's `probes` nearest lists.

    First the queries of each home list are compared with the few lists around it, which gives each one a score to
    beat. Then each other list is compared with all the queries that probe it, and only what beats that score is kept.
    """
    centres, ids = lists.centres.astype(np.float32), np.empty((len(queries), count), np.int64)
    list_bonus = None if bonus is None else lists.totals(bonus) / lists.sizes
    first_points = max(_FIRST_PER_CANDIDATE * count, _FIRST_SHARE * probes * lists.sizes.mean())
    visitors, visited = [], []
    for rows in (group[part] for group in groups(homes) for part in spans(len(group), _GROUP_ROWS)):
        origin = centres[homes[rows[0]]]
        near = lists.costs(origin[None])[0].argsort()
        first = enough(near, lists.sizes, first_points)
        near = near[: max(_CENTRES_PER_PROBE * probes, len(first))]
        ids[rows] = best_among(lists.points, lists.ids(first), queries[rows], count, origin, bonus)
        costs = _scores(queries[rows] - origin, centres[near] - origin, _of(list_bonus, near))
        probed = costs <= np.partition(costs, probes - 1)[:, probes - 1, None]
        probed[:, : len(first)] = False
        row, number = np.divmod(np.flatnonzero(probed), len(near))
        visitors.append(rows[row])
        visited.append(near[number])
    return _improved(lists, queries, ids, np.concatenate(visitors), np.concatenate(visited), bonus)


def enough(order: Array, sizes: Array, points: float) -> Array:
    """The first of the lists in `order` that hold so many points between them."""
    return order[: 1 + np.searchsorted(np.cumsum(sizes[order]), points)]


def _improved(
    lists: InvertedLists, queries: Array, ids: Array, visitors: Array, visited: Array, bonus: Array | None
) -> Array:
    """The best of `ids` and of the points in the lists that each query visits."""
    held = distances(lists.points, queries, ids) ** 2 - _of(bonus, ids)
    to_beat, count = held.max(axis=1), ids.shape[1]
    rows, found = [np.repeat(np.arange(len(ids)), count)], [ids.ravel()]
    leads = [(to_beat[:, None] - held).ravel()]
    for visits in groups(visited) if len(visited) else []:
        home, asking = visited[visits[:1]], visitors[visits]
        origin, members = lists.centres[home].astype(np.float32), lists.ids(home)
        offsets = queries.take(asking, axis=0) - origin
        handicap = squared_norms(offsets) - to_beat[asking]
        scores = _scores(offsets, lists.points.take(members, axis=0) - origin, _of(bonus, members), handicap)
        better = np.flatnonzero(scores < 0)
        row, member = np.divmod(better, len(members))
        rows.append(asking[row])
        found.append(members[member])
        leads.append(-scores.take(better))
    # One sort puts each query's candidates together, best first: the bits of floats from 0 up sort as they do.
    owners = np.concatenate(rows)
    order = ((owners << 32) - np.concatenate(leads).view(np.int32)).argsort()
    sizes = np.bincount(owners)
    best: Array = np.concatenate(found)[order[(np.cumsum(sizes) - sizes)[:, None] + np.arange(count)]]
    return best


def _scores(queries: Array, points: Array, bonus: Array | float, handicap: Array | float = 0.0) -> Array:
    """(queries, points): ‖point‖² − 2 query · point − bonus + handicap, all in one product."""
    left, right = (np.ones((len(side), side.shape[1] + 2), side.dtype) for side in (queries, points))
    left[:, :-2], left[:, -1] = queries, handicap
    np.multiply(points, -2, out=right[:, :-2])
    right[:, -2] = squared_norms(points) - bonus
    return left @ right.T


def _of(bonus: Array | None, ids: Array) -> Array | float:
    return 0.0 if bonus is None else bonus.take(ids)


def _least(scores: Array, count: int) -> Array:
    """The columns of each row's `count` least scores.

    Selecting costs far more for each score than a minimum does. So the columns are dealt into sets of `_FOLDS`, and
    only the `count` sets with the least minima are looked into: they hold the `count` least scores.
    """
    rows, width = scores.shape
    sets = width // _FOLDS
    if sets < 4 * count:
        return scores.argpartition(min(count, width) - 1, axis=1)[:, :count]
    minima = scores[:, : sets * _FOLDS].reshape(rows, _FOLDS, sets).min(axis=1)
    chosen = minima.argpartition(count - 1, axis=1)[:, :count]
    left_over = np.tile(np.arange(sets * _FOLDS, width), (rows, 1))
    columns = np.hstack([*(chosen + fold * sets for fold in range(_FOLDS)), left_over])
    return along(columns, along(scores, columns).argpartition(count - 1, axis=1)[:, :count])
