"""Flagged rows that belong together: those with one cause, and those that are near each other, as a new topic's are."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.explaining.results import Explanation

GROUPED_ROWS = 2000
"""The most flagged rows that are compared with each other."""

_LEAST_ROWS, _MOST_GROUPS, _LISTED = 3, 5, 3


@dataclass(frozen=True)
class OutlierGroup:
    rows: Array  # positions among the flagged rows, the most central first
    column: str | int | None  # that comes first in each one's reason, if they have one
    reason: str  # the first one's
    nearest: list[str | int]  # the training rows that are most often the nearest to them


def group_outliers(explained: Explanation, points: Array | None, gaps: Array) -> list[OutlierGroup]:
    """The largest groups. `gaps` are the `points`' distances to their nearest training points."""
    causes = [each[0].column if each else None for each in explained.columns]
    groups = [np.flatnonzero([each == cause for each in causes]) for cause in set(causes) - {None}]
    if points is not None and len(rest := np.flatnonzero([each is None for each in causes])):
        groups += [rest[members] for members in _near_each_other(points[rest].astype(np.float64), gaps[rest])]
    found = []
    for rows in sorted(groups, key=lambda rows: (-len(rows), rows[0]))[:_MOST_GROUPS]:
        if len(rows) >= _LEAST_ROWS:
            nearest = Counter(explained.nearest[rows, 0].tolist()).most_common(_LISTED)
            found.append(OutlierGroup(rows, causes[rows[0]], explained.reason[rows[0]], [name for name, _ in nearest]))
    return found


def _near_each_other(points: Array, gaps: Array) -> list[Array]:
    """Two rows are joined if they are nearer to each other than either is to a training row."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    lengths = squared_norms(points)
    joined = lengths[:, None] + lengths - 2 * points @ points.T < np.minimum.outer(gaps, gaps).astype(np.float64) ** 2
    count, component = connected_components(joined, directed=False)
    central = np.argsort(-joined.sum(axis=1), kind="stable")
    return [central[component[central] == at] for at in range(count)]
