"""t-SNE (van der Maaten and Hinton, 2008) of given affinities, by openTSNE."""

import numpy as np
from scipy.sparse import csr_matrix

from eigenserve.arrays import Array
from eigenserve_train.solvers.sparse import Matrix

_EARLY_STEPS, _EARLY_PULL = 50, 12.0  # first the clusters find their places,
_LATE_STEPS = 150  # and then they open out,
_LATE_PULL = {2000: 1.0, 50_000: 2.0}  # under a pull that keeps gaps between them, which more rows would fill
_MOMENTUM = 0.8
_FRESH_SIZE, _SETTLED_SIZE = 0.01, 15.0  # the start's RMS radius: next to nothing, or that of a finished layout
_JITTER = 1e-3  # of that radius, since rows at one spot would never part
_GRID_ROWS = 5000  # from here on, repulsion by FFT on a grid is faster than by a tree


def optimise(affinities: Matrix, start: Array, seed: int, threads: int, *, settled: bool) -> Array:
    """(n, 2). A `settled` start is an earlier layout, whose arrangement is kept."""
    from openTSNE import TSNEEmbedding  # slow to import
    from openTSNE.affinity import PrecomputedAffinities

    start = start - start.mean(axis=0, dtype=np.float64)
    start /= np.sqrt(start.var(axis=0).sum()) or 1
    start += np.random.default_rng(seed).normal(scale=_JITTER, size=start.shape)
    layout = TSNEEmbedding(
        np.ascontiguousarray(start * (_SETTLED_SIZE if settled else _FRESH_SIZE)),
        PrecomputedAffinities(csr_matrix(affinities), normalize=False),
        negative_gradient_method="fft" if len(start) >= _GRID_ROWS else "bh",
        momentum=_MOMENTUM,
        n_jobs=threads,
        random_state=seed,
    )
    if not settled:
        layout = layout.optimize(_EARLY_STEPS, exaggeration=_EARLY_PULL)
    pull = float(np.interp(np.log(len(start)), np.log(list(_LATE_PULL)), list(_LATE_PULL.values())))
    return np.array(layout.optimize(_LATE_STEPS, exaggeration=pull))
