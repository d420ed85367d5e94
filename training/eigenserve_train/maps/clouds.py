"""Modularity cuts a small, single cloud into pieces. This puts them together again."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.graphs.base import members_of
from eigenserve_train.methods.base import Problem
from eigenserve_train.solvers.louvain import merged
from eigenserve_train.solvers.sparse import Matrix

_CLOSELY_JOINED = 0.06  # of the smaller one's edges lead to the other. Kinds of text or images have fewer between them
_APART = 3.05  # standard deviations between the halves' means: 2.65 for a Gaussian cloud, and 3.46 for an even one
_CROSSING, _KEPT_MODULARITY = 0.1, 0.6  # of the edges, and of the pieces' modularity
_MOST_JOINED = 200  # communities; more are no pieces of a few clouds
_MEASURED_ROWS = 2000  # of each of two communities


def whole_clouds(weights: Matrix, pieces: Array, problem: Problem) -> Array:
    """Each point's cloud, if the `pieces` join into a few clear ones. Otherwise they stay as they are."""
    clouds = np.unique(_joined(weights, pieces.copy(), problem), return_inverse=True)[1]
    return clouds if _stand_clear(weights, clouds, pieces) else pieces


def _joined(weights: Matrix, codes: Array, problem: Problem) -> Array:
    """Two are one if many edges join them, and they lie no further apart than a cloud's halves. Two always stay."""
    vectors, members = problem.corpus.vectors, members_of(codes)
    if vectors is None or len(members) > _MOST_JOINED:
        return codes
    between, apart = merged(weights, codes).toarray(), set[tuple[int, int]]()
    for _ in range(len(members) - 2):
        volumes = between.sum(axis=1)
        shares = np.triu(between / np.maximum(np.minimum.outer(volumes, volumes), 1), 1)
        for one, other in sorted(np.argwhere(shares > _CLOSELY_JOINED).tolist(), key=lambda at: -shares[*at]):
            if (one, other) not in apart:
                pair = (members[at][:: 1 + len(members[at]) // _MEASURED_ROWS] for at in (one, other))
                if _separation(*(vectors.points(problem.thinned.ids[rows]) for rows in pair)) < _APART:
                    break
                apart.add((one, other))
        else:
            break
        codes[members[other]], members[one] = one, np.append(members[one], members[other])
        between[one] += between[other]
        between[:, one] += between[:, other]
        between[other] = between[:, other] = 0
        apart = {pair for pair in apart if one not in pair}
    return codes


def _stand_clear(weights: Matrix, clouds: Array, pieces: Array) -> bool:
    """Whether few edges are left between the clouds, and none has swallowed the rest, as among overlapping topics."""

    def measures(codes: Array) -> tuple[float, float]:
        shares = merged(weights, codes) / weights.sum()
        return 1 - shares.trace(), shares.trace() - np.square(shares.sum(axis=1)).sum()

    crossing, modularity = measures(clouds)
    return crossing <= _CROSSING and modularity >= _KEPT_MODULARITY * measures(pieces)[1]


def _separation(one: Array, other: Array) -> float:
    """The distance between two sets' means, in their standard deviation along the line that joins those."""
    line = one.mean(axis=0, dtype=np.float64) - other.mean(axis=0, dtype=np.float64)
    return float(line @ line / (np.sqrt(((one @ line).var() + (other @ line).var()) / 2) + np.finfo(np.float32).tiny))
