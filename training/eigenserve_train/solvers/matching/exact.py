"""Closing the gap on small inputs, with a MILP on the edges that the prices leave in doubt."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from eigenserve.arrays import Array
from eigenserve_train.solvers.matching.costs import Costs
from eigenserve_train.solvers.matching.pairs import Pairs
from eigenserve_train.solvers.matching.relaxation import Relaxed

OPTIMAL_ROWS = 300
_SECONDS = 120
_CLOSED = 1e-9  # of a typical edge's cost: a smaller gap is only rounding
_TYPICAL_UNITS, _GAP_SHARE = 100, 1e-6
"""The solver's tolerances are absolute, so a typical edge costs this many units, or this share of a larger gap does."""


def optimum(every: Costs, degrees: Array, relaxed: Relaxed, known: Pairs) -> tuple[Pairs, float]:
    """The best matching and its bound, given a `known` one. If time runs out, the bound says what is left."""
    pairs = Pairs.of(every, *np.triu_indices(len(every), 1))
    reduced = pairs.reduced(relaxed.prices)
    # A matching costs L(β) plus the |reduced cost| of each edge on which it disagrees with that cost's sign.
    floor = degrees @ relaxed.prices + np.minimum(reduced, 0).sum()
    gap = np.abs(reduced[pairs.among(known) != (reduced < 0)]).sum()
    if gap <= _CLOSED * relaxed.typical or not known.costs.any():
        return known, float(floor)
    settled, doubtful = pairs.where(reduced < -gap), np.abs(reduced) <= gap
    pairs, reduced = pairs.where(doubtful), reduced[doubtful]
    scale = max(relaxed.typical, gap * _GAP_SHARE) / _TYPICAL_UNITS
    needed = degrees - np.bincount(settled.both_ways()[0], minlength=len(every))
    edges = np.tile(np.arange(len(pairs)), 2)
    incidence = csr_array((np.ones(len(edges)), (pairs.both_ways()[0], edges)), shape=(len(every), len(pairs)))
    result = milp(
        reduced / scale,
        constraints=LinearConstraint(incidence, needed, needed),
        integrality=np.ones(len(pairs)),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0, "time_limit": _SECONDS},
    )
    if result.x is None:
        return known, float(floor)
    best = min(known, settled.plus(pairs.where(result.x > 0.5)), key=lambda matching: matching.costs.sum())
    return best, float(floor + result.mip_dual_bound * scale - np.minimum(reduced, 0).sum())
