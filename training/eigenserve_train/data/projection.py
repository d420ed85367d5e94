"""Fitting the way from sparse rows to their principal axes, and the recipe for counts.

Genes are not standardised. That would give the noise of barely expressed ones as much say as the types' markers.
"""

from typing import cast, get_args

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError
from eigenserve.inputs.panel import Factors
from eigenserve.inputs.projection import Normalisation, Projection, normalised
from eigenserve.matrices import Sparse, entries_where, with_values
from eigenserve_train.choices import Scale
from eigenserve_train.data.pca import principal_axes

VARIABLE_GENES = 2000
_EXPRESSION_BINS = 20  # a gene's dispersion is compared with those of genes that are about as abundant
_LEAST_CELLS = 3  # in which a gene must be seen
_CAP = 10  # standard deviations: one count of a rare gene must not place a panel by itself
_KEPT_CELLS = 1000  # for placing panels; 500 did nearly as well
_LEAST_NOISE = 0.05  # of a gene's variance, so that no gene that the axes happen to fit decides alone
_BLOCK_ROWS, _BLOCK_VALUES = 512, 2**18  # worked on at once


def fit_projection(sample: Sparse, scale: Scale, axes: int, seed: int) -> Projection:
    sample = entries_where(sample, (sample.data != 0) & ~np.isnan(sample.data))
    normalisation = cast(Normalisation, scale if scale in get_args(Normalisation) else "none")
    if normalisation != "none" and not np.diff(sample.indptr).all():
        sample = sample[np.flatnonzero(np.diff(sample.indptr))]
    rows = normalised(sample, normalisation)
    means, variances = _moments(rows)
    if scale == "counts":
        abundance, spread = _moments(with_values(rows, np.expm1(rows.data)))
        seen = np.flatnonzero((np.bincount(rows.indices, minlength=len(means)) >= _LEAST_CELLS) & (variances > 0))
        used = _variable_genes(abundance, spread, seen)
    else:
        abundance, used = variances + means**2, np.flatnonzero(variances > 0)
    if min(len(used), rows.shape[0]) < 2:
        raise InputError("too few rows, or columns that vary, to find principal axes")
    deviations = np.sqrt(np.where(variances > 0, variances, 1))
    gains = 1 / deviations if scale == "standard" else np.ones(len(means))
    caps = np.full(len(means), np.finfo(np.float64).max)
    chosen = _scaled(rows[:, used], caps[used], gains[used])
    basis, factors = principal_axes(chosen, axes, seed)[0], None
    if scale == "counts":
        factors = _fit_factors(
            rows, chosen @ basis - means[used] @ basis, seen, means, 1 / deviations, means + _CAP * deviations
        )
    shares = abundance / abundance.sum()
    return Projection(normalisation, shares, used, means[used], gains[used], caps[used], basis, factors)


def _scaled(rows: Sparse, caps: Array, gains: Array) -> Sparse:
    return with_values(rows, np.minimum(rows.data, caps[rows.indices]) * gains[rows.indices])


def _fit_factors(rows: Sparse, axes: Array, genes: Array, means: Array, gains: Array, caps: Array) -> Factors:
    """Each of the `genes` is regressed on the rows' `axes`, which are uncorrelated."""
    (count, width), centred = rows.shape, axes - axes.mean(axis=0)
    variances = np.maximum(centred.var(axis=0), np.finfo(np.float32).eps)
    products, single = np.zeros((width, axes.shape[1]), np.float32), centred.astype(np.float32)
    for part in spans(count, _BLOCK_ROWS):
        products += _scaled(rows[part], caps, gains).astype(np.float32).T @ single[part]
    loadings = products[genes] / (count * variances)
    noise = np.maximum(1 - loadings**2 @ variances, _LEAST_NOISE)
    cells = axes[np.linspace(0, count - 1, min(count, _KEPT_CELLS)).astype(int)]
    means, gains, caps, noise, cells = (
        each.astype(np.float32) for each in (means[genes], gains[genes], caps[genes], noise, cells)
    )
    return Factors(genes.astype(np.int32), means, gains, caps, loadings.astype(np.float16), noise, variances, cells)


def _moments(rows: Sparse) -> tuple[Array, Array]:
    """Each column's mean and variance, zeros included."""
    count, width = rows.shape
    means = rows.T @ np.ones(count) / max(count, 1)
    squares = (count - np.bincount(rows.indices, minlength=width)) * means**2
    for part in spans(rows.size, _BLOCK_VALUES):
        columns = rows.indices[part].astype(np.intp)
        squares += np.bincount(columns, (rows.data[part] - means[columns]) ** 2, width)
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
