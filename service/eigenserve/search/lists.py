"""The points divided into short inverted lists by k-means, so that a search need only look into the nearest few."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array, ragged_ranges, spans, squared_norms
from eigenserve.search.sketch import Sketch

SAMPLE_PER_LIST = 64
"""k-means is fitted on this many points for each centre. More hardly improve the lists."""

_ROUNDS = 8  # of Lloyd's algorithm
_FLAT_CENTRES = 48  # more centres are fitted in two levels, at about the square root of the cost
_CACHED_COSTS, _LEAST_AT_ONCE = 2**18, 256  # (point, centre) pairs, and points, that are computed at once
_FINEST_IN_FLOAT32 = 1e-3  # of a point's squared length; a finer squared distance to its centre needs float64
_LARGEST_IN_FLOAT32 = 1e30  # squared length


@dataclass(frozen=True)
class InvertedLists:
    """Each point is in the list of its nearest centre. No list is empty."""

    points: Array  # (n, width) float32
    centres: Array  # (lists, width) float64
    starts: Array  # (lists + 1,) each list's place in `members`
    members: Array | None  # (n,) the points' ids, list after list; None where the points lie in that order
    probes: int  # how many of its nearest lists a query looks into
    sketch: Sketch | None = None  # where to scan all of its codes is quicker than to scan so many lists

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def cost(self) -> int:
        """The values that a query's scan reads, on average."""
        return int(self.points.size * min(1, self.probes / len(self.centres)))

    def ids(self, lists: Array) -> Array:
        """The points of the given lists, end to end."""
        places = ragged_ranges(self.starts[lists], self.sizes[lists])
        return places if self.members is None else self.members[places]

    def totals(self, values: Array) -> Array:
        """(lists,) the sum over each list of one value for each point."""
        return np.add.reduceat(values if self.members is None else values[self.members], self.starts[:-1], dtype=float)

    def costs(self, queries: Array) -> Array:
        """(queries, lists): squared distances to the centres, less a constant for each query."""
        return _costs(queries, self.centres, self._lengths)

    @cached_property
    def _lengths(self) -> Array:
        return squared_norms(self.centres)


def nearest_centres(points: Array, centres: Array) -> Array:
    """(n,) each point's list."""
    lengths, homes = squared_norms(centres), np.empty(len(points), np.int32)
    size = max(_LEAST_AT_ONCE, _CACHED_COSTS // len(centres))
    lifted = np.ones((min(size, len(points)), points.shape[1] + 1), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # a point that float32 cannot hold is unsure
        factors = np.vstack([-2 * centres.T, lengths]).astype(np.float32)
        for part in spans(len(points), size):
            block, rows = points[part], lifted[: part.stop - part.start]
            rows[:, :-1] = block
            nearest = (rows @ factors).argmin(axis=1)
            gaps, own = squared_norms(block - centres[nearest]), squared_norms(rows)
            if (unsure := ~(gaps >= _FINEST_IN_FLOAT32 * own) | (own > _LARGEST_IN_FLOAT32)).any():
                nearest[unsure] = _costs(block[unsure], centres, lengths).argmin(axis=1)
            homes[part] = nearest
    return homes


def occupied(centres: Array, homes: Array) -> tuple[Array, Array, Array]:
    """The `centres`, `starts` and `members` of the lists that are some point's home."""
    sizes = np.bincount(homes, minlength=len(centres))
    return centres[sizes > 0], np.append(0, np.cumsum(sizes[sizes > 0])), np.argsort(homes, kind="stable")


def groups(homes: Array) -> list[Array]:
    """The positions that share each value of `homes`."""
    order = np.argsort(homes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(homes[order])) + 1)


def fit_centres(points: Array, count: int, random: np.random.Generator) -> Array:
    """At most `count` k-means centres. Those that follow each other mostly lie near each other."""
    first = count if count <= _FLAT_CENTRES else round(count**0.5)
    sample = points[random.choice(len(points), min(len(points), SAMPLE_PER_LIST * first), replace=False)]
    centres = sample[:first].astype(np.float64)
    for _ in range(_ROUNDS):
        _, starts, members = occupied(centres, nearest_centres(sample, centres))
        centres = np.add.reduceat(sample[members], starts[:-1], dtype=np.float64) / np.diff(starts)[:, None]
    if first == count or len(centres) == 1:
        return centres
    regions = groups(nearest_centres(points, centres))
    spare = count - len(regions)
    return np.vstack([fit_centres(points[ids], 1 + spare * len(ids) // len(points), random) for ids in regions])


def kmeans(points: Array, count: int, seed: int) -> Array:
    """Each point's cluster under k-means."""
    return nearest_centres(points, fit_centres(points, count, np.random.default_rng(seed)))


def _costs(points: Array, centres: Array, lengths: Array) -> Array:
    # In float32, ‖c‖² − 2 x · c would cancel to nothing within a cluster that lies far from the origin.
    costs: Array = np.multiply(points, -2, dtype=np.float64) @ centres.T
    costs += lengths
    return costs
