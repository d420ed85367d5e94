"""Fitting the way from sparse rows to their principal axes, and scanpy's usual recipe for counts."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.projection import Normalisation, Projection, normalised
from eigenserve.inputs.sparse import Sparse
from eigenserve_train.data.dataset import Scale
from eigenserve_train.data.pca import principal_axes

VARIABLE_GENES = 2000
_EXPRESSION_BINS = 20  # a gene's dispersion is compared with those of genes that are about as abundant
_LEAST_CELLS = 3  # in which a gene must be seen
_CAP = 10  # standard deviations: one cell with a rare gene must not take an axis for itself


def fit_projection(sample: Sparse, scale: Scale, axes: int, seed: int) -> Projection:
    sample = sample.where((sample.values != 0) & ~np.isnan(sample.values))
    normalisation: Normalisation = "counts" if scale == "counts" else "unit" if scale == "unit" else "none"
    if normalisation != "none":
        sample = sample[np.flatnonzero(np.diff(sample.starts))]
    whole = scale == "counts" and np.array_equal(sample.values, np.rint(sample.values))
    rows = normalised(sample, normalisation)
    means, variances = _moments(rows)
    if scale == "counts":
        abundance, spread = _moments(replace(rows, values=np.expm1(rows.values)))
        seen = np.bincount(rows.columns, minlength=rows.width) >= _LEAST_CELLS
        used = _variable_genes(abundance, spread, np.flatnonzero(seen & (variances > 0)))
    else:
        abundance, used = variances + means**2, np.flatnonzero(variances > 0)
    if min(len(used), len(rows)) < 2:
        raise InputError("too few rows, or columns that vary, to find principal axes")
    rows, means, deviations = rows.select(used), means[used], np.sqrt(variances[used])
    gains = 1 / deviations if scale in ("counts", "standard") else np.ones(len(used))
    caps = means + _CAP * deviations if scale == "counts" else np.full(len(used), np.finfo(np.float64).max)
    scaled = np.minimum(rows.values, caps[rows.columns]) * gains[rows.columns]
    basis, _ = principal_axes(csr_array((scaled, rows.columns, rows.starts), (len(rows), len(used))), axes, seed)
    return Projection(normalisation, abundance / abundance.sum(), used, means, gains, caps, basis, bool(whole))


def _moments(rows: Sparse) -> tuple[Array, Array]:
    """Each column's mean and variance, zeros included."""
    means = np.bincount(rows.columns, rows.values, rows.width) / max(len(rows), 1)
    zeros = len(rows) - np.bincount(rows.columns, minlength=rows.width)
    squares = np.bincount(rows.columns, (rows.values - means[rows.columns]) ** 2, rows.width) + zeros * means**2
    variances = squares / max(len(rows) - 1, 1)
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
