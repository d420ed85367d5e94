"""The steps of a matching: relax, round, and on few rows close the gap."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve_train.solvers.matching.costs import Costs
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
    cost: float  # the squared lengths, each edge counted once
    lower_bound: float  # no b-matching of the complete graph costs less
    prices: Array  # (n,) duals: an edge is worth having where d²(i, j) < prices[i] + prices[j]

    @property
    def gap(self) -> float:
        """The most, as a share of the cost, that a better matching could save."""
        return 1 - self.lower_bound / self.cost if self.cost else 0.0


def match(every: Costs, b: int) -> Matching:
    """Where n × b is odd, the most remote row gets b − 1."""
    size = len(every)
    if size > MAX_ROWS:
        raise InputError(f"b-matching takes up to {MAX_ROWS:,} rows, not {size:,}; use a sample or --graph knn")
    near, degrees = every.nearest(_FIRST_CANDIDATES * (b + 1) + 1), np.full(size, b)
    degrees[every.between(np.arange(size), near[:, b]).argmax()] -= size * b % 2

    relaxed = relax(every, degrees, Pairs.of_lists(every, near))
    chosen, bound = round_halves(every, relaxed), relaxed.bound
    if size <= OPTIMAL_ROWS:
        chosen, bound = optimum(every, degrees, relaxed, chosen)
    starts, ends = chosen.both_ways()
    adjacency = csr_array((np.ones(len(starts)), (starts, ends)), shape=(size, size))
    cost, unit = float(chosen.costs.sum()), every.unit
    return Matching(adjacency, cost * unit, float(np.clip(bound, 0, cost) * unit), relaxed.prices * unit)
