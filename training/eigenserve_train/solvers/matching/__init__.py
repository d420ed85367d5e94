"""Minimum-cost b-matching: the symmetric, binary graph of least total squared length with every degree b."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array
from eigenserve.cpus import available_cpus
from eigenserve.errors import InputError
from eigenserve.inputs.rows import as_rows
from eigenserve.search.blocks import search_in_bulk
from eigenserve.search.building import build_index
from eigenserve_train.solvers.matching.exact import OPTIMAL_ROWS, optimum
from eigenserve_train.solvers.matching.pairs import Pairs
from eigenserve_train.solvers.matching.relaxation import relax
from eigenserve_train.solvers.matching.rounding import round_halves
from eigenserve_train.solvers.sparse import Matrix

MAX_ROWS = 500_000
"""Certifying the bound visits every pair, so time grows with the square of the rows."""

_FIRST_CANDIDATES = 3  # nearest rows for each of a row's places; the relaxation adds any others that it needs


@dataclass(frozen=True)
class Matching:
    adjacency: Matrix  # (n, n) of 0 and 1
    cost: float  # squared Euclidean length, each edge counted once
    lower_bound: float  # no b-matching of the complete graph costs less
    prices: Array  # (n,) duals: an edge is worth having where d²(i, j) < prices[i] + prices[j]

    @property
    def gap(self) -> float:
        """The most, as a share of the cost, that a better matching could save."""
        return 1 - self.lower_bound / self.cost if self.cost else 0.0


def b_matching(X: Any, b: int = 5) -> Matching:
    """Match the rows of the (n, d) array X. Up to `OPTIMAL_ROWS` rows the result is optimal; see `gap` above that."""
    rows = as_rows(X)
    if not isinstance(b, Integral) or not 1 <= b < len(rows):
        raise InputError(f"b must be a whole number from 1 to {len(rows) - 1}, one less than the rows; it is {b}")
    if len(rows) * b % 2:
        raise InputError(
            f"{len(rows)} rows of degree {b} is an odd total, and every edge adds 2; change b or the rows by one"
        )
    return match(rows, int(b))


def match(rows: Array, b: int) -> Matching:
    """As `b_matching`, but where n × b is odd the most remote row gets b − 1."""
    if len(rows) > MAX_ROWS:
        raise InputError(f"b-matching takes up to {MAX_ROWS:,} rows, not {len(rows):,}; use a sample or --graph knn")
    points = rows.astype(np.float64)
    points -= np.median(points, axis=0)
    unit = 2.0 ** np.floor(np.log2(np.abs(points).max() or 1.0))
    points /= unit
    coarse = points.astype(np.float32, order="C")
    near = search_in_bulk(build_index(coarse), coarse, _FIRST_CANDIDATES * (b + 1) + 1, available_cpus())
    degrees = np.full(len(points), b)
    degrees[near.distances[:, b].argmax()] -= len(points) * b % 2

    relaxed = relax(points, degrees, Pairs.of_lists(points, near.ids))
    chosen, bound = round_halves(points, relaxed), relaxed.bound
    if len(points) <= OPTIMAL_ROWS:
        chosen, bound = optimum(points, degrees, relaxed, chosen)
    starts, ends = chosen.both_ways()
    adjacency = csr_array((np.ones(len(starts)), (starts, ends)), shape=(len(points), len(points)))
    cost = float(chosen.costs.sum())
    return Matching(adjacency, cost * unit**2, float(np.clip(bound, 0, cost) * unit**2), relaxed.prices * unit**2)
