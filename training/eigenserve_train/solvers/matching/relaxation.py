"""The matching's linear relaxation on the complete graph: min-cost flow on candidates that grow by pricing.

For any prices β, L(β) = Σᵢ bᵢβᵢ + Σ_{i<j} min(0, d²ᵢⱼ − βᵢ − βⱼ) is a lower bound. The flow's duals maximise it on
the candidates, and a pass over all pairs finds the missing edges whose term is negative.
"""

from dataclasses import dataclass

import numpy as np
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow
from threadpoolctl import threadpool_limits

from eigenserve.arrays import Array, ragged_ranges, squared_norms
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.errors import ConvergenceError
from eigenserve_train.solvers.matching.costs import Costs
from eigenserve_train.solvers.matching.pairs import Pairs

_RESOLUTION = 1e-5  # the flow solver takes integers: this share of a typical edge's cost is 1
_SLACK = 5e-4  # pricing stops once missing edges could save no more than this share of the typical total
_ROUNDS = 100
_LARGEST_PRODUCT = 2**55  # the solver multiplies costs by the node count, in 64 bits
_FINER_PER_ROUND = 1e4  # the unit may shrink this much in a round, as the prices take over the large costs
_PRICED_PER_PLACE, _PRICED_BEYOND = 4, 8  # the most edges that a round adds at a row
_DEAR = 1 / 6  # of a typical edge's cost: an unused candidate with a higher reduced cost is dropped after round one
_FREE_COST = 1e-12  # stands for a typical cost where every edge is free
_CENTRING_ROUNDS, _CENTRING_STEP = 30, 0.9  # all rows move at once, so a whole step would swing for ever
_TILE_ROWS, _TILE_COLUMNS = 256, 2048  # of all pairs, priced at once


@dataclass(frozen=True)
class Relaxed:
    pairs: Pairs
    halves: Array  # 0, 1 or 2 for each pair: twice its value in the LP's solution
    prices: Array
    bound: float
    typical: float  # a chosen edge's cost


def relax(every: Costs, degrees: Array, near: Pairs) -> Relaxed:
    b, prices = int(degrees.max()), np.zeros(len(every))
    pairs = near.plus(_ring(every, b))
    largest = _LARGEST_PRODUCT // len(every)
    unit = max(pairs.costs.max() / largest, _RESOLUTION * _typical(near.costs) / 4)
    for done in range(_ROUNDS):
        # With every degree fixed, subtracting prices changes no optimum, and keeps a far outlier's costs small.
        costs = np.clip(np.rint(pairs.reduced(prices) / unit), -largest, largest).astype(np.int64)
        used = _flow(pairs, np.tile(costs, 2), degrees)
        halves = used.reshape(2, -1).sum(axis=0)
        prices = _centred(pairs, halves, prices + unit * _duals(pairs, np.tile(costs, 2), used))
        typical = _typical(pairs.costs[halves > 0])
        safe = prices - unit
        cheap, complete = _underpriced(every, safe, _PRICED_PER_PLACE * b + _PRICED_BEYOND)
        missing = cheap.where(~cheap.among(pairs))
        saving = -np.minimum(missing.reduced(safe), 0).sum()
        if complete and unit <= _RESOLUTION * typical and saving <= _SLACK * typical * degrees.sum() / 2:
            bound = degrees @ (safe - _round_off(every, safe)) + np.minimum(pairs.reduced(safe), 0).sum() - saving
            return Relaxed(pairs, halves, prices, float(bound), typical)
        if not done and complete:  # most first candidates are now plainly too dear, and pricing can bring any back
            idle = (degrees[pairs.low] == 0) | (degrees[pairs.high] == 0)  # a row of degree 0 still needs a price
            pairs = pairs.where((halves > 0) | (pairs.reduced(prices) < _DEAR * typical) | idle)
        pairs, unit = pairs.plus(missing), max(_RESOLUTION * typical / 2, unit / _FINER_PER_ROUND)
    raise ConvergenceError("b-matching did not settle; remove rows that are extremely far out, or use --graph knn")


def _typical(costs: Array) -> float:
    positive = costs[costs > 0]
    return float(min(np.median(positive), positive.mean())) if len(positive) else _FREE_COST


def _ring(every: Costs, b: int) -> Pairs:
    """Edges that make the problem feasible whatever the neighbours are."""
    points = every.points
    order = np.argsort(points[:, points.var(axis=0).argmax()], kind="stable") if points.size else np.arange(len(every))
    steps = range(1, (b + 1) // 2 + 2)
    return Pairs.of(every, np.tile(order, len(steps)), np.concatenate([np.roll(order, step) for step in steps]))


def _flow(pairs: Pairs, costs: Array, degrees: Array) -> Array:
    """Which arcs the bipartite problem uses. Its average with its own transpose solves the symmetric LP."""
    tails, heads = pairs.both_ways()
    solver = SimpleMinCostFlow()
    arcs = solver.add_arcs_with_capacity_and_unit_cost(tails, heads + pairs.size, np.ones_like(costs), costs)
    solver.set_nodes_supplies(np.arange(2 * pairs.size), np.concatenate([degrees, -degrees]))
    if (status := solver.solve()) != solver.OPTIMAL:
        raise ConvergenceError(f"the flow solver stopped with {status.name}; use --graph knn")
    return np.asarray(solver.flows(arcs) > 0)


def _duals(pairs: Pairs, costs: Array, used: Array) -> Array:
    """The solver does not return its potentials, so Bellman-Ford finds them again on the residual graph."""
    left, right = pairs.both_ways()
    right += pairs.size
    tails = np.where(used, right, left)
    order = np.argsort(tails, kind="stable")
    heads, costs = np.where(used, left, right)[order], np.where(used, -costs, costs)[order]
    counts = np.bincount(tails, minlength=2 * pairs.size)
    starts, potentials, moved = np.cumsum(counts) - counts, np.zeros(len(counts), np.int64), np.arange(len(counts))
    while len(moved):
        arcs, before = ragged_ranges(starts[moved], counts[moved]), potentials.copy()
        np.minimum.at(potentials, heads[arcs], np.repeat(potentials[moved], counts[moved]) + costs[arcs])
        moved = np.flatnonzero(potentials < before)
    return np.asarray((potentials[pairs.size :] - potentials[: pairs.size]) / 2)


def _centred(pairs: Pairs, halves: Array, prices: Array) -> Array:
    """Equally optimal prices, midway between each row's worst chosen edge and its best other one.

    Duals at a vertex leave many edges tied. Centred ones tell the chosen edges apart, which new rows rely on.
    """
    tails, heads = pairs.both_ways()
    order = np.argsort(tails, kind="stable")
    heads, costs, halves = heads[order], np.tile(pairs.costs, 2)[order], np.tile(halves, 2)[order]
    starts = np.searchsorted(tails[order], np.arange(pairs.size))
    chosen, spare = np.where(halves > 0, costs, -np.inf), np.where(halves < 2, costs, np.inf)
    for _ in range(_CENTRING_ROUNDS):
        theirs = prices[heads]
        low, high = np.maximum.reduceat(chosen - theirs, starts), np.minimum.reduceat(spare - theirs, starts)
        low, high = np.where(np.isfinite(low), low, prices), np.where(np.isfinite(high), high, prices)
        prices = prices + ((low + high) / 2 - prices) * _CENTRING_STEP
    return prices


def _round_off(every: Costs, prices: Array) -> Array:
    """Each row's share of the most that float64 can misjudge a reduced cost by in `_underpriced`."""
    return np.asarray(4 * (every.points.shape[1] + 2) * np.finfo(float).eps * (every.magnitudes + np.abs(prices)))


def _underpriced(every: Costs, prices: Array, most: int) -> tuple[Pairs, bool]:
    """The pairs with d² < βᵢ + βⱼ, up to `most` for each row, and whether that is all of them."""
    points = every.points
    lifted = squared_norms(points) + every.base / 2 - prices + _round_off(every, prices) / 2
    ones = np.ones(len(every))
    left, right = np.column_stack([-2 * points, lifted, ones]), np.column_stack([points, ones, lifted])

    def scan(rows: slice) -> tuple[Array, Array, bool]:
        one, other, values, complete = np.empty(0, int), np.empty(0, int), np.empty(0), True
        for start in range(rows.start, len(every), _TILE_COLUMNS):
            tile = left[rows] @ right[columns := slice(start, start + _TILE_COLUMNS)].T
            if (listed := every.tile(rows, columns)) is not None:
                tile += listed
            row, column = np.divmod(hits := np.flatnonzero(tile < 0), tile.shape[1])
            one, other = np.append(one, row + rows.start), np.append(other, column + start)
            values = np.append(values, tile.ravel()[hits])
            if len(one) > most * len(tile):
                order = np.lexsort((values, one))
                order = order[np.arange(len(order)) - np.searchsorted(one[order], one[order]) < most]
                one, other, values, complete = one[order], other[order], values[order], False
        return one, other, complete

    with threadpool_limits(1):
        tiles = in_chunks(scan, len(every), _TILE_ROWS, available_cpus())
    ones_found, others_found, whole = zip(*tiles, strict=True)
    return Pairs.of(every, np.concatenate(ones_found), np.concatenate(others_found)), all(whole)
