"""Clusters of the graph: its communities, or exactly as many as were asked for."""

from dataclasses import replace
from statistics import mode

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.extensions.median import commonest
from eigenserve.errors import InputError
from eigenserve_train.execution.progress import Progress
from eigenserve_train.methods.base import Problem
from eigenserve_train.methods.laplacian import Laplacian
from eigenserve_train.solvers.louvain import communities, merged, refined

RESOLUTIONS = 0.3, 0.2, 0.45, 0.14, 0.7, 0.1, 1.0
"""Of modularity. Real clusters last over many of them, and the pieces of one blob do not. The first wins a tie."""

_MOST_AXES = 40  # eigenvectors for k-means, however many clusters there are
_RESTARTS = 10  # of k-means
_JITTER = 1e-4  # an island's rows share their coordinates, and k-means needs as many distinct rows as clusters


def find_clusters(problem: Problem, count: int | None) -> Array:
    """(points,) numbered from the largest or, in an aligned refit, as the old model's were."""
    codes = _communities(problem) if count is None else _spectral(problem, count)
    _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    codes = np.argsort(np.argsort(-sizes, kind="stable"))[codes]
    if (old := problem.precedent) and old.clusters is not None:
        codes = _renumbering(codes[old.ids], old.clusters, len(sizes))[codes]
    return np.asarray(codes, np.int32)


def _communities(problem: Problem) -> Array:
    """Louvain's finest communities, merged to the count that is found most often."""
    thinned = problem.thinned
    fine = communities(thinned.affinities, max(RESOLUTIONS), problem.seed)
    between = merged(thinned.affinities, fine)
    mergers = [communities(between, resolution, problem.seed) for resolution in RESOLUTIONS]
    counts = [int(merger.max()) + 1 for merger in mergers]
    chosen = counts.index(mode([count for count in counts if count > 1] or counts))
    codes = refined(thinned.affinities, mergers[chosen][fine], RESOLUTIONS[chosen], problem.seed)
    return thinned.completed(codes, lambda found: commonest(codes, found))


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
