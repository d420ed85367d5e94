"""Clusters of the graph: its communities, or exactly as many as were asked for."""

from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.extensions.median import commonest
from eigenserve.errors import InputError
from eigenserve_train.execution.progress import Progress
from eigenserve_train.graphs.thinned import nearest_of
from eigenserve_train.maps.clouds import whole_clouds
from eigenserve_train.methods.base import Precedent, Problem
from eigenserve_train.methods.laplacian import Laplacian
from eigenserve_train.solvers.louvain import communities, refined
from eigenserve_train.solvers.sparse import Matrix

RESOLUTION = 1.0
"""Of modularity, as in most tools."""

_NEW_SHARE = 1 / 3
"""In a refit, a community is new if the old model knows under this share as many of its rows as of the others'."""
_MOST_AXES = 40  # eigenvectors for k-means, however many clusters there are
_RESTARTS = 10  # of k-means
_JITTER = 1e-4  # an island's rows share their coordinates, and k-means needs as many distinct rows as clusters


def find_clusters(problem: Problem, count: int | None) -> Array:
    """(points,) numbered from the largest or, in an aligned refit, as the old model's were."""
    old = problem.precedent if problem.precedent and problem.precedent.clusters is not None else None
    if count is None:
        thinned = problem.thinned
        # A graph of rows is taken without its weights, which would split it more finely than the usual tools do.
        weights = thinned.affinities if problem.graph.given else (thinned.affinities > 0).astype(float)
        found = _by_size(whole_clouds(weights, _communities(weights, problem.seed), problem))
        if old:
            found = _as_before(found, problem, old)
        codes = thinned.completed(found, lambda nearest: commonest(found, nearest))
        return np.asarray(codes if old else _by_size(codes), np.int32)
    codes = _by_size(_spectral(problem, count))
    if old and old.clusters is not None:
        codes = _renumbering(codes[old.ids], old.clusters, int(codes.max()) + 1)[codes]
    return np.asarray(codes, np.int32)


def _by_size(codes: Array) -> Array:
    _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    return np.asarray(np.argsort(np.argsort(-sizes, kind="stable"))[codes])


def _communities(weights: Matrix, seed: int) -> Array:
    return _by_size(refined(weights, communities(weights, RESOLUTION, seed), RESOLUTION, seed))


def _as_before(fresh: Array, problem: Problem, old: Precedent) -> Array:
    """The old clusters, with a number after theirs for each `fresh` one whose rows the old model did not know.

    Finding them anew would not do: the least change to a graph gives other communities, which are as good.
    """
    assert old.clusters is not None
    ids = problem.thinned.ids
    known, codes = np.isin(ids, old.ids), old.clusters[nearest_of(problem.corpus, old.ids)[ids]]
    new = np.bincount(fresh, known) < _NEW_SHARE * known.mean() * np.bincount(fresh)
    return np.where(new[fresh] & ~known, old.clusters.max() + np.cumsum(new)[fresh], codes)


def _spectral(problem: Problem, count: int) -> Array:
    """k-means on the first count − 1 Laplacian eigenvectors (Shi and Malik, 2000). Later ones split clusters."""
    from sklearn.cluster import KMeans  # slow to import

    fitted = problem.thinned.ids
    if count > len(fitted):
        raise InputError(f"--clusters may be at most {len(fitted):,} on this data; lower it")
    axes = int(np.clip(count - 1, 1, min(_MOST_AXES, problem.graph.mainland.sum() - 2)))
    quiet = replace(problem.corpus, progress=Progress(quiet=True))  # its notes would be taken for the embedding's
    vectors = Laplacian().embed(replace(problem, corpus=quiet, dim=axes)).coordinates
    vectors = vectors + np.random.default_rng(problem.seed).normal(scale=_JITTER, size=vectors.shape)
    return np.asarray(KMeans(count, n_init=_RESTARTS, random_state=problem.seed).fit(vectors[fitted]).predict(vectors))


def _renumbering(new: Array, old: Array, count: int) -> Array:
    """The permutation of range(count) under which most rows keep their number."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    shared = np.zeros((count, count))
    np.add.at(shared, (new[old < count], old[old < count]), 1)
    return np.asarray(linear_sum_assignment(shared, maximize=True)[1])
