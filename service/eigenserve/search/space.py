"""What a distance is. Rules, extensions, votes and methods see only this.

`Index` measures distances between vectors, and `Given` looks up those that the user gave.
"""

from typing import Protocol

import numpy as np

from eigenserve.arrays import Array
from eigenserve.search.index import Found

NOWHERE = np.float32(1e18)
"""The distance of an unused place: beyond any query, and still finite when squared.

Where a query has fewer known distances than a search asks for, the other places have this, and repeat its nearest id.
"""


class Space(Protocol):
    """The training rows as points with ids. `queries` have one entry for each new row, in the space's own form."""

    size: int
    width: int  # about how many values a query has
    hidden: Array | None

    @property
    def usual_probes(self) -> int: ...

    def search(self, queries: Array, k: int) -> Found:
        """The k nearest points, nearest first."""

    def candidates(self, queries: Array, count: int, probes: int | None = None, *, plain: bool = False) -> Found:
        """In no order: the nearest points, and those that have the query within their own radius."""

    def distances(self, queries: Array, ids: Array) -> Array:
        """(queries, k) from each query to its own k points."""

    def gram(self, queries: Array, ids: Array) -> Array:
        """(queries, k, k) the inner products of the offsets from each query to its own k points."""

    def points(self, ids: Array) -> Array:
        """Those points as queries."""

    def between(self, starts: Array, ends: Array) -> Array:
        """(starts, k) from each of some points to its own k others."""

    def hiding(self, hidden: Array) -> "Space":
        """The same space, which never finds the points where the (n,) mask is true."""

    def reaching(self, radii: Array | None) -> "Space":
        """The same space, with each point's radius for `candidates`."""


def up_to_known(ascending: Array) -> Array:
    """Sorted distances, with each row's last known one in its unused places."""
    if not np.count_nonzero(ascending[:, -1] >= NOWHERE):
        return ascending
    known = np.where(ascending < NOWHERE, ascending, 0)
    return np.asarray(np.maximum.accumulate(known, axis=1))
