"""Communities by Louvain's method (Blondel et al., 2008), moving a batch of nodes at a time.

It raises the modularity Σ_c (w_c − resolution · k_c²), where w_c is the share of all weight that lies within
community c, and k_c is the share of all weight that its nodes have.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array

from eigenserve.arrays import Array
from eigenserve_train.solvers.sparse import Matrix, from_lists, row_of_each_entry

_GAIN = 1e-3  # the sweeps over the nodes stop when one raises modularity by less
_BATCHES = 8  # in a sweep. Nodes that move together cannot see each other do so, and few of these are neighbours


def communities(weights: Matrix, resolution: float, seed: int) -> Array:
    """(n,) numbered from 0 with none left out, for symmetric `weights`."""
    random, codes = np.random.default_rng(seed), np.arange(weights.shape[0])
    weights = csr_array(weights / weights.sum())
    while True:
        found, moved = np.unique(_moved(weights, np.arange(weights.shape[0]), resolution, random), return_inverse=True)
        if len(found) == len(moved):
            return codes
        codes, weights = moved[codes], merged(weights, moved)


def refined(weights: Matrix, codes: Array, resolution: float, seed: int) -> Array:
    """`codes` after single nodes have moved again. A merger of communities leaves some on the wrong side."""
    return _moved(csr_array(weights / weights.sum()), codes, resolution, np.random.default_rng(seed))


def merged(weights: Matrix, codes: Array) -> Matrix:
    """The weights between communities, with those within each on the diagonal."""
    members = _members(codes)[:, : codes.max() + 1]
    return members.T.tocsr() @ (weights @ members)


def _moved(weights: Matrix, start: Array, resolution: float, random: np.random.Generator) -> Array:
    """Nodes move while that pays. After the first sweep, only those that saw a neighbour go elsewhere choose again."""
    count, degrees = weights.shape[0], weights.sum(axis=1)
    # A node's loop goes wherever it does. A tiny one is left, so that its own community is always among its choices.
    edges = weights - diags_array(weights.diagonal()) + diags_array(np.full(count, np.finfo(float).tiny))
    members, ends = _members(start), row_of_each_entry(edges)
    codes = members.indices  # a view: a new code changes `members` too

    def modularity(together: Array) -> float:
        return float((edges.data * together).sum() - resolution * np.square(np.bincount(codes, degrees)).sum())

    waiting, reached = np.arange(count), modularity(codes.take(ends) == codes.take(edges.indices))
    while len(waiting):
        before = codes.copy()
        for batch in np.array_split(random.permutation(waiting), min(_BATCHES, len(waiting))):
            totals = np.bincount(codes, degrees, count)
            codes[batch] = _choices(edges[batch] @ members, codes[batch], degrees[batch], totals, resolution)
        together = codes.take(ends) == codes.take(edges.indices)
        gain = modularity(together) - reached
        if gain < _GAIN:
            return np.asarray(codes if gain > 0 else before)
        reached += gain
        waiting = np.flatnonzero(
            np.logical_or.reduceat((codes != before).take(edges.indices) & ~together, edges.indptr[:-1])
        )
    return np.asarray(codes)


def _choices(links: Matrix, codes: Array, degrees: Array, totals: Array, resolution: float) -> Array:
    """The community that each node adds most modularity to, of those that it has `links` to. On a tie it stays."""
    lengths = np.diff(links.indptr)
    own = np.flatnonzero(links.indices == codes.repeat(lengths))
    worth = links.data - (resolution * degrees).repeat(lengths) * totals.take(links.indices)
    worth[own] += resolution * degrees**2  # its own community is taken without it
    most = np.maximum.reduceat(worth, links.indptr[:-1])
    best = np.flatnonzero(worth == most.repeat(lengths))
    return np.where(most > worth[own], links.indices[best[best.searchsorted(links.indptr[:-1])]], codes)


def _members(codes: Array) -> Matrix:
    return from_lists(codes[:, None], np.ones(len(codes)))
