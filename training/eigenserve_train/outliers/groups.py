"""Which rows must be withheld together, if the withheld ones are to be as new as real new rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError
from eigenserve.search.space import Space
from eigenserve_train.data.dataset import Dataset

LARGEST_GIVEN = 2 / 3
"""A given group with more of the rows than this cannot be withheld: too little would be left to learn from."""

ONE_BY_ONE = "Rows were tested one by one."

_LEAST_GROUPS = 32  # no group that is found holds more than one part in this many of the rows
_PROBES = 512  # rows that are looked at to decide whether there is anything to find
_BLOCK_VALUES = 2**20

_COPIED_SHARE = 0.02  # of the rows; fewer near copies than this cannot move a calibration
_GAP = 1.5  # a row's next neighbour is at least this many times as far as its copies,
_GAP_CHANCE = 1e-3  # and independent rows would leave such a gap at most this often

_STRETCHES = 32  # places in the file from which the probes for runs are taken
_RELATED, _UNRELATED = 0.1, 0.02  # rows this often nearer than any from elsewhere start a run, and end it
_SORTED = 0.9  # share of probes whose nearest row from elsewhere lies just past what was hidden
_LAGS_FROM = 4  # the fourth row on must be within the longest lag
_DRIFT = 0.9  # in a series, the next row is at most this share as far as the fourth
_MOSTLY = 0.6  # of the probes; a file sorted by name has blocks of like rows too, but fewer
_RUNS, _RUN_REACHES = 256, (4, 32)  # with rows to spare runs are longer, as a recording is alike beyond its reach


@dataclass(frozen=True)
class Groups:
    """Points on a line, where each `run` positions are a group, and points up to `reach` apart are related."""

    position: Array  # (points,) shared by near copies, and by the members of a given group
    run: int
    reach: int
    copies: float  # points for each position, where those are near copies
    summary: str
    given: bool = False  # the user named them; otherwise new rows may as well come from the same groups

    @property
    def number(self) -> Array:
        """(points,) each point's group."""
        return self.position // self.run

    @property
    def sizes(self) -> Array | None:
        """(points,) how many share each one's position, as near copies or members of a given group. None if none do."""
        sizes = np.bincount(self.position)[self.position]
        return sizes.astype(np.int32) if sizes.max() > 1 else None

    def of(self, ids: Array) -> "Groups":
        """Of some of the points, or of them in another order."""
        return replace(self, position=self.position[ids])

    def folds(self, count: int, seed: int) -> list[Array]:
        """Up to `count` disjoint masks of whole groups, of about one size, that cover the points."""
        number = self.number
        sizes = np.bincount(number)
        order = np.random.default_rng(seed).permutation(len(sizes))
        middles = np.cumsum(sizes[order]) - sizes[order] / 2
        fold = np.empty(len(sizes), np.int32)
        fold[order] = middles * count // len(number)
        return [(fold == at)[number] for at in np.unique(fold[number])]

    def apart(self, ids: Array) -> Iterator[tuple[Array, Array]]:
        """A few of the `ids` at a time, as a mask of them, with the mask of the points that they must not see."""
        number = self.number
        numbers, turn = np.unique(number[ids], return_inverse=True)
        turn %= int(np.ceil(self.related(np.isin(number, numbers)).mean() * _LEAST_GROUPS))
        for here in (turn == at for at in np.unique(turn)):
            yield here, self.related(np.isin(number, number[ids[here]]))

    def one_of_each_copy(self, ids: Array) -> Array:
        """A mask of `ids` without those that are near copies of an earlier one."""
        first = np.unique(self.position[ids], return_index=True)[1]
        return np.isin(np.arange(len(ids)), first) | self.given

    def related(self, chosen: Array) -> Array:
        """The mask of the chosen points, and of all that would give them away."""
        marked = np.zeros(self.position.max() + 1, np.uint8)
        marked[self.position[chosen]] = 1
        return np.asarray(maximum_filter1d(marked, 2 * self.reach + 1)[self.position] > 0)


def choose_groups(
    dataset: Dataset, first_row: Array, index: Space, neighbors: Array, component: Array, seed: int
) -> Groups:
    """The groups that were given, or else those found. The arrays have a row for each point of the graph."""
    if dataset.groups is not None:
        return given_groups(np.array(dataset.groups, object)[first_row])
    labels = None if dataset.labels is None or dataset.labels.measured else dataset.labels.codes[first_row]
    return find_groups(index, neighbors, component, first_row, labels, seed)


def given_groups(names: Array) -> Groups:
    """From each point's group name, where an empty one stands alone."""
    position = np.unique(names, return_inverse=True)[1]
    alone = names == ""
    position[alone] = len(names) + np.arange(np.count_nonzero(alone))
    _, position, sizes = np.unique(position, return_inverse=True, return_counts=True)
    if sizes.max() > LARGEST_GIVEN * len(names):
        raise InputError(
            f"one group holds {sizes.max() / len(names):.0%} of the distinct rows, so it cannot be withheld; "
            "name finer groups, or leave --group out and they are found from the data"
        )
    return Groups(
        position, 1, 0, 1.0, f"Each of the {len(sizes):,} groups that you named was tested as a whole.", given=True
    )


def find_groups(
    index: Space, neighbors: Array, component: Array, first_row: Array, labels: Array | None, seed: int
) -> Groups:
    """Clusters of near copies, and runs of consecutive rows."""
    cluster = _near_copies(index, neighbors, component, seed)
    in_order = np.argsort(first_row)
    firsts = np.unique(cluster[in_order], return_index=True)[1]
    position, leaders = np.argsort(np.argsort(firsts))[cluster], in_order[np.sort(firsts)]
    reach = _reach(index, position, leaders, labels)
    run = int(np.clip(len(leaders) // _RUNS, _RUN_REACHES[0] * reach, _RUN_REACHES[1] * reach))
    run = max(1, min(run, len(leaders) // _LEAST_GROUPS))

    found = []
    if reach:
        found.append(f"Rows that follow each other are alike, so they were tested in runs of {run:,}.")
    if len(leaders) < index.size:
        found.append(
            "Rows that are nearly the same were tested together, so that a row's twin could not give its answer away."
        )
    summary = " ".join(found) or ONE_BY_ONE
    return Groups(position, run, reach, index.size / len(leaders), summary)


def _near_copies(index: Space, neighbors: Array, component: Array, seed: int) -> Array:
    """(points,) each point's cluster, numbered from 0."""
    size, largest = index.size, max(2, index.size // _LEAST_GROUPS)
    probes = np.random.default_rng(seed).choice(size, min(size, _PROBES), replace=False)
    distances = np.sort(_distances(index, probes, neighbors[probes]))
    # In D dimensions, the k-th neighbour is 2^(1/D) times as far as the one half-way down the list.
    doubling = np.median(np.log(distances[:, -1] / distances[:, (distances.shape[1] - 1) // 2]))
    dimension = float(np.clip(np.log(2) / (doubling or np.inf), 1, index.width))

    def linked_within(limit: float, gaps: bool) -> Array:
        # More copies than neighbours leave no gap in the lists. They are a small component of the graph instead.
        radius = np.where(np.bincount(component)[component] <= largest, np.inf, 0)
        ids, linked = np.flatnonzero((radius > 0) | gaps), np.zeros(neighbors.shape, bool)
        for part in spans(len(ids), max(1, _BLOCK_VALUES // max(neighbors.shape[1], index.width))):
            own = _distances(index, rows := ids[part], neighbors[rows])
            reach = np.maximum(radius[rows], gaps * _copy_radius(np.sort(own), dimension))
            linked[rows] = own <= np.minimum(reach, limit)[:, None]
        return _clusters(neighbors, linked, largest)

    gaps = bool(np.mean(_copy_radius(distances, dimension) > 0) >= _COPIED_SHARE)
    cluster = linked_within(np.inf, gaps)
    if cluster.max() + 1 == size:
        return cluster
    # A gap also surrounds a rare kind of row. Copies are nearer to each other than rows usually are to a stranger.
    strangers = [
        index.hiding(hidden).search(index.points(probes[here]), 1).distances
        for here, hidden in Groups(cluster, 1, 0, 1.0, "").apart(probes)
    ]
    cluster = linked_within(float(np.median(np.vstack(strangers))) / _GAP, gaps)
    return cluster if np.mean(np.bincount(cluster)[cluster] > 1) >= _COPIED_SHARE else np.arange(size)


def _clusters(neighbors: Array, linked: Array, largest: int) -> Array:
    """Rows that are `linked` to their neighbours, numbered from 0. A cluster that is too large falls apart."""
    size, (starts, columns) = len(neighbors), np.nonzero(linked)
    links = coo_array((np.ones(len(starts), bool), (starts, neighbors[starts, columns])), shape=(size, size))
    cluster = connected_components(links, directed=False)[1]
    too_large = np.bincount(cluster)[cluster] > largest
    return np.unique(np.where(too_large, size + np.arange(size), cluster), return_inverse=True)[1]


def _distances(index: Space, ids: Array, others: Array) -> Array:
    """(len(ids), k) from each point to its k `others`."""
    distances = index.between(ids, others).astype(np.float64)
    return np.asarray(np.maximum(distances, np.finfo(np.float32).tiny))


def _copy_radius(distances: Array, dimension: float) -> Array:
    """How far each point's copies lie, from its sorted distances, or 0 if it has none.

    Among independent rows, neighbour j + 1 is r times as far as neighbour j with probability r^(−j · dimension).
    """
    gaps = np.diff(np.log(distances), axis=1)
    surprise = np.where(gaps > np.log(_GAP), gaps * dimension * np.arange(1, distances.shape[1]), 0)
    radius = np.take_along_axis(distances, surprise.argmax(axis=1)[:, None], axis=1)[:, 0]
    return np.where(surprise.max(axis=1) > -np.log(_GAP_CHANCE), radius, 0)


def _reach(index: Space, position: Array, leaders: Array, labels: Array | None) -> int:
    """How many positions apart two rows must be, before they are no more alike than rows from elsewhere in the file.

    `leaders` holds a point for each position.
    """
    count = len(leaders)
    farthest = count // _LEAST_GROUPS
    if farthest < _LAGS_FROM:
        return 0
    width = farthest // 2
    middles = np.linspace(farthest + width, count - 1 - farthest - width, _STRETCHES).astype(int)
    probes = middles[:, None] + np.linspace(-width, width, _PROBES // _STRETCHES).astype(int)
    found = [
        index.hiding(np.abs(position - middle) <= farthest + width).search(index.points(leaders[stretch]), 1)
        for middle, stretch in zip(middles, probes, strict=True)
    ]
    probes, strangers = probes.ravel(), np.concatenate([each.ids[:, 0] for each in found])
    stranger_distance = np.concatenate([each.distances for each in found])

    lags = 2 ** np.arange(farthest.bit_length())
    lagged = _distances(index, leaders[probes], leaders[probes[:, None] + np.hstack([lags, -lags])])
    nearer = lagged < stranger_distance
    by_lag = nearer.mean(axis=0).reshape(2, -1).mean(axis=0)

    drifting = np.median(lagged[:, 0]) < _DRIFT * np.median(lagged[:, 2]) and by_lag[0] > _RELATED
    in_blocks = nearer.any(axis=1).mean() > _MOSTLY
    # Rows in the order of a column or of their labels are alike too, but new rows will fall among them.
    by_column = np.mean(np.abs(position[strangers] - probes) <= 3 * farthest) > _SORTED
    by_label = labels is not None and np.mean(labels[strangers] != labels[leaders[probes]]) > _MOSTLY
    if by_column or not (drifting or (in_blocks and not by_label)):
        return 0
    return int(lags[by_lag < _UNRELATED].min(initial=farthest))
