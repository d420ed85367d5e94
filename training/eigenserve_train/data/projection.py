"""Fitting the way from sparse rows to their principal axes, and scanpy's usual recipe for counts."""

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.projection import Normalisation, Projection, normalised
from eigenserve.matrices import Sparse, entries_where, with_values
from eigenserve_train.data.dataset import Scale
from eigenserve_train.data.pca import signs

VARIABLE_GENES = 2000
_EXPRESSION_BINS = 20  # a gene's dispersion is compared with those of genes that are about as abundant
_LEAST_CELLS = 3  # in which a gene must be seen
_CAP = 10  # standard deviations: one cell with a rare gene must not take an axis for itself


def fit_projection(sample: Sparse, scale: Scale, axes: int, seed: int) -> Projection:
    sample = entries_where(sample, (sample.data != 0) & ~np.isnan(sample.data))
    normalisation: Normalisation = "counts" if scale == "counts" else "unit" if scale == "unit" else "none"
    if normalisation != "none":
        sample = sample[np.flatnonzero(np.diff(sample.indptr))]
    rows = normalised(sample, normalisation)
    means, variances = _moments(rows)
    if scale == "counts":
        abundance, spread = _moments(rows.expm1())
        seen = np.bincount(rows.indices, minlength=len(means)) >= _LEAST_CELLS
        used = _variable_genes(abundance, spread, np.flatnonzero(seen & (variances > 0)))
    else:
        abundance, used = variances + means**2, np.flatnonzero(variances > 0)
    if min(len(used), rows.shape[0]) < 2:
        raise InputError("too few rows, or columns that vary, to find principal axes")
    rows, means, deviations = rows[:, used], means[used], np.sqrt(variances[used])
    gains = 1 / deviations if scale in ("counts", "standard") else np.ones(len(used))
    caps = means + _CAP * deviations if scale == "counts" else np.full(len(used), np.finfo(np.float64).max)
    scaled = np.minimum(rows.data, caps[rows.indices]) * gains[rows.indices]
    basis = _principal_axes(with_values(rows, scaled), axes, seed)
    return Projection(normalisation, abundance / abundance.sum(), used, means, gains, caps, basis)


def _moments(rows: Sparse) -> tuple[Array, Array]:
    """Each column's mean and variance, zeros included."""
    count, width = rows.shape
    means = np.bincount(rows.indices, rows.data, width) / max(count, 1)
    zeros = count - np.bincount(rows.indices, minlength=width)
    squares = np.bincount(rows.indices, (rows.data - means[rows.indices]) ** 2, width) + zeros * means**2
    variances = squares / max(count - 1, 1)
    return means, np.where(variances > (np.finfo(np.float32).eps * means) ** 2, variances, 0)


def _variable_genes(means: Array, variances: Array, genes: Array) -> Array:
    """Those of `genes` whose log dispersion stands highest among genes of like mean, as in Seurat's first version."""
    if len(genes) <= VARIABLE_GENES:
        return genes
    level, dispersion = np.log1p(means[genes]), np.log(variances[genes] / means[genes] + np.finfo(float).tiny)
    bins = np.digitize(level, np.linspace(level.min(), level.max(), _EXPRESSION_BINS + 1)[1:-1])
    scores = np.ones(len(genes))  # a gene that is alone in its bin counts as variable
    for members in (np.flatnonzero(bins == each) for each in np.unique(bins)):
        if np.ptp(own := dispersion[members]) > 0:
            scores[members] = (own - own.mean()) / own.std(ddof=1)
    return np.sort(genes[np.argsort(-scores, kind="stable")[:VARIABLE_GENES]])


def _principal_axes(rows: csr_array, count: int, seed: int) -> Array:
    from sklearn.decomposition import PCA  # slow to import

    count = min(count, min(rows.shape) - 1)
    axes = PCA(count, svd_solver="arpack", tol=1e-4, random_state=seed).fit(rows).components_.T
    return np.ascontiguousarray(axes * signs(axes), np.float64)
