"""From the relaxation's half edges to a true matching."""

from collections import defaultdict

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from eigenserve.arrays import Array
from eigenserve_train.solvers.matching.costs import Costs
from eigenserve_train.solvers.matching.pairs import Pairs
from eigenserve_train.solvers.matching.relaxation import Relaxed

_TRIES = 4  # for each short row, where its cheapest walk uses an edge twice
_PARTNERS = 6  # the nearest short rows, itself included, to which a short row gets a candidate edge
_LIMITS = 2.0 ** np.arange(-8, 3)  # on a path's cost, in typical edges, tried in turn
_NO_LIMIT = 1e300  # but finite, since infinity marks the moves that are closed
_LEAST_STEP = 1e-6  # of a typical edge's cost, so that the shorter of two free paths wins
_EDGES_PER_FORCED = 50_000  # joining so few rows directly costs next to nothing, and saves the widest searches


def round_halves(every: Costs, relaxed: Relaxed) -> Pairs:
    """The chosen edges. Even circuits of halves round for free; odd ones are joined by cheap alternating paths."""
    chosen, short = _alternate(relaxed.pairs, relaxed.halves)
    if len(short):
        partners = every.nearest(_PARTNERS, short)
        pairs = relaxed.pairs.plus(Pairs.of(every, np.repeat(short, partners.shape[1]), short[partners].ravel()))
        taken, left, reduced = pairs.among(chosen), set(short.tolist()), pairs.reduced(relaxed.prices)
        # Cheap paths first. They can use only cheap edges, so most searches see a small part of the graph.
        for limit in (*(relaxed.typical * _LIMITS), _NO_LIMIT):
            if len(left) > len(chosen) // _EDGES_PER_FORCED and (cheap := np.abs(reduced) <= limit).any():
                taken[cheap] = _augment(pairs.where(cheap), taken[cheap], left, relaxed, limit)
        chosen = pairs.where(taken)
        while left:
            chosen = _force(every, chosen, left)
    return chosen


def _alternate(pairs: Pairs, halves: Array) -> tuple[Pairs, Array]:
    """Take every other edge of each Euler circuit of halves. An odd circuit leaves its first row one edge short."""
    taken, short = halves == 2, []
    waiting: dict[int, dict[int, int]] = defaultdict(dict)
    for edge in np.flatnonzero(halves == 1).tolist():
        low, high = int(pairs.low[edge]), int(pairs.high[edge])
        waiting[low][high] = waiting[high][low] = edge
    for first in list(waiting):
        path, circuit = [(first, -1)], []
        while path:
            if waiting[row := path[-1][0]]:
                path.append(waiting[row].popitem())
                del waiting[path[-1][0]][row]
            else:
                circuit.append(path.pop()[1])
        taken[circuit[1:-1:2]] = True
        if len(circuit) % 2 == 0:  # the circuit's edges, and the −1 that began it
            short.append(first)
    return pairs.where(taken), np.array(short, int)


def _augment(pairs: Pairs, taken: Array, short: set[int], relaxed: Relaxed, limit: float) -> Array:
    """Join `short` rows in twos by paths within the limit, and remove them from it. Returns the edges then taken.

    Node i adds an edge at row i, and node n + i drops one. Either costs the edge's |reduced cost|.
    """
    size, (tails, heads) = pairs.size, pairs.both_ways()
    order = np.argsort(tails, kind="stable")
    slots, arcs, reduced = np.argsort(order).reshape(2, -1), len(order), pairs.reduced(relaxed.prices)
    counts = np.tile(np.bincount(tails, minlength=size), 2)
    targets, starts = np.append(heads[order] + size, heads[order]), np.append(0, np.cumsum(counts))
    moves = csr_array((np.ones(2 * arcs), targets.astype(np.int32), starts.astype(np.int32)), (2 * size, 2 * size))

    def update(edges: Array) -> None:
        step = _LEAST_STEP * relaxed.typical
        moves.data[slots[:, edges]] = np.where(taken[edges], np.inf, np.maximum(reduced[edges], 0) + step)
        moves.data[slots[:, edges] + arcs] = np.where(taken[edges], np.maximum(-reduced[edges], 0) + step, np.inf)

    update(np.arange(len(pairs)))
    stuck: set[int] = set()
    for start in np.repeat(sorted(short), _TRIES).tolist():
        if start not in short or start in stuck:
            continue
        costs, previous = dijkstra(moves, indices=start, return_predecessors=True, limit=limit)
        end = min(short - {start}, key=lambda row: (costs[size + row], row))
        if costs[size + end] == np.inf:
            stuck.add(start)
            continue
        path = [size + end]
        while path[-1] != start:
            path.append(previous[path[-1]])
        rows = np.array(path) % size
        edges = pairs.position(rows[:-1], rows[1:])
        distinct, uses = np.unique(edges, return_counts=True)
        if uses.max() > 1:  # the walk went round an odd cycle and came back the same way; close that way and retry
            twice = slots[:, distinct[uses > 1]]
            moves.data[twice[0]] = moves.data[twice[0] + arcs] = np.inf
            continue
        taken[edges] = ~taken[edges]
        update(edges)
        short -= {start, end}
    return taken


def _force(every: Costs, chosen: Pairs, short: set[int]) -> Pairs:
    """Join two short rows on the complete graph: directly or, if they are joined already, by splitting an edge."""
    start, (tails, heads) = min(short), chosen.both_ways()

    def costs_from(row: int) -> Array:
        costs = every.between(np.full(len(every), row), np.arange(len(every)))
        costs[np.append(heads[tails == row], row)] = np.inf
        return costs

    first = costs_from(start)
    end = min(short - {start}, key=lambda row: (first[row], row))
    short -= {start, end}
    if first[end] < np.inf:
        return chosen.plus(Pairs.of(every, np.array([start]), np.array([end])))
    arc = (first[tails] + costs_from(end)[heads] - np.tile(chosen.costs, 2)).argmin()
    added = Pairs.of(every, np.array([start, end]), np.array([tails[arc], heads[arc]]))
    return chosen.where(np.arange(len(chosen)) != arc % len(chosen)).plus(added)
