"""Principal axes."""

import numpy as np

from eigenserve.arrays import Array, spans

_DENSE_WIDTH = 1500  # up to it, the exact eigenvectors of the covariance cost less than a randomised SVD
_BLOCK_ROWS = 4096


def principal_axes(rows: Array, count: int, seed: int) -> tuple[Array, Array]:
    """Up to `count` axes (width, count) of the rows about their mean, and the variance along each, descending."""
    size, width = rows.shape
    mean, count = rows.mean(axis=0, dtype=np.float64), min(count, width, size)
    if width <= _DENSE_WIDTH:
        blocks = (rows[part] - mean for part in spans(size, _BLOCK_ROWS))
        covariance = sum(block.T @ block for block in blocks) / size
        variances, axes = np.linalg.eigh(covariance)  # LAPACK's solver for a few can fail where many are equal
        variances, axes = np.maximum(variances[::-1][:count], 0), axes[:, ::-1][:, :count]
    else:
        from sklearn.utils.extmath import randomized_svd

        _, singular, across = randomized_svd(rows - mean, count, random_state=seed)
        variances, axes = singular**2 / size, across.T
    return np.ascontiguousarray(axes * signs(axes)), variances


def signs(vectors: Array) -> Array:
    """The factors, ±1, that make each column's longer tail point upward."""
    skew = np.einsum("ij,ij,ij->j", vectors, vectors, vectors, dtype=np.float64)
    return np.where(skew < 0, -1, 1).astype(vectors.dtype)
