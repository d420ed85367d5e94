"""Principal axes."""

import numpy as np
from scipy.sparse import csr_array

from eigenserve.arrays import Array, spans

_DENSE_WIDTH = 1500  # up to it, the exact eigenvectors of the covariance cost less than a randomised SVD
_BLOCK_ROWS = 4096
_TOLERANCE = 1e-4  # of ARPACK's singular values; the randomised solver has none


def principal_axes(rows: Array | csr_array, count: int, seed: int) -> tuple[Array, Array]:
    """Up to `count` axes (width, count) of the rows about their mean, and the variance along each, descending."""
    size, width = rows.shape
    if isinstance(rows, csr_array):
        axes, variances = _iterated(rows, min(count, width - 1, size - 1), "arpack", seed)
    elif width > _DENSE_WIDTH:
        axes, variances = _iterated(rows.astype(np.float64), min(count, width, size), "randomized", seed)
    else:
        axes, variances = _exact(rows, min(count, width, size))
    return np.ascontiguousarray(axes * signs(axes), np.float64), variances


def _exact(rows: Array, count: int) -> tuple[Array, Array]:
    # Every training comes here. scikit-learn would add a second for its import, and it centres only after its float32
    # product, which loses the axes of rows that lie far from the origin.
    size, mean = len(rows), rows.mean(axis=0, dtype=np.float64)
    blocks = (rows[part] - mean for part in spans(size, _BLOCK_ROWS))
    covariance = sum(block.T @ block for block in blocks) / size
    variances, axes = np.linalg.eigh(covariance)  # LAPACK's solver for a few can fail where many are equal
    return axes[:, ::-1][:, :count], np.maximum(variances[::-1][:count], 0)


def _iterated(rows: Array | csr_array, count: int, solver: str, seed: int) -> tuple[Array, Array]:
    """Dense `rows` are overwritten."""
    from sklearn.decomposition import PCA  # slow to import

    fitted = PCA(count, copy=False, svd_solver=solver, tol=_TOLERANCE, random_state=seed).fit(rows)
    return fitted.components_.T, fitted.explained_variance_ * (1 - 1 / rows.shape[0])


def signs(vectors: Array) -> Array:
    """The factors, ±1, that make each column's longer tail point upward."""
    skew = np.einsum("ij,ij,ij->j", vectors, vectors, vectors, dtype=np.float64)
    return np.where(skew < 0, -1, 1).astype(vectors.dtype)
