"""The eigenproblem that the solvers are given, and their answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, eye_array

from eigenserve.arrays import Array, spans
from eigenserve.errors import ConvergenceError
from eigenserve_train.solvers.sparse import Matrix, Square

_CACHED_ROWS = 4096


@dataclass(frozen=True)
class Operator:
    """S = matrix, or I − matrixᵀ matrix if `gram`. Its largest eigenvalue is 1.

    Each connected component has one known eigenvector there, `trivial` on its rows. Those are left out, and so are
    any that an earlier solve `found`. Rows that follow each other should lie near each other, as points in the order
    of their lists do: a solve is then several times as fast.
    """

    matrix: Square
    gram: bool
    component: Array  # (n,)
    trivial: Array  # (n,) of unit length on each component
    found: Array | None = None  # (n, m) orthonormal

    @property
    def available(self) -> int:
        """How many eigenvectors are not left out."""
        return self.matrix.size - sum(basis.shape[1] for basis in self.known())

    def explicit(self) -> Matrix:
        """I − S in float64, which keeps the digits of the small eigenvalues."""
        matrix = self.matrix.matrix.astype(np.float64)
        return matrix.T @ matrix if self.gram else eye_array(self.matrix.size) - matrix

    def known(self) -> list[Matrix]:
        """The eigenvectors that are left out, as the columns of sparse or dense matrices."""
        size, count = self.matrix.size, self.component.max() + 1
        if count == 1:
            trivial = self.trivial[:, None]
        else:
            trivial = csr_array((self.trivial, self.component, np.arange(size + 1)), shape=(size, count))
        return [trivial] if self.found is None else [trivial, self.found]

    def deflated(self, block: Array) -> Array:
        """`block`, with the known eigenvectors taken out of it in place."""
        for basis in self.known():
            pieces = [
                (basis[rows].astype(block.dtype, copy=False), block[rows]) for rows in spans(len(block), _CACHED_ROWS)
            ]
            shares = np.sum([known.T @ piece for known, piece in pieces], axis=0)
            for known, piece in pieces:
                piece -= known @ shares
        return block


@dataclass(frozen=True)
class Spectrum:
    values: Array  # (count,) descending
    vectors: Array  # (n, count) orthonormal
    residual: float  # the largest ‖Sv − μv‖


@dataclass(frozen=True)
class Wanted:
    """The `count` leading eigenpairs, and up to `spare` more in place of those that `passed_over` marks."""

    count: int
    spare: int = 0
    passed_over: Callable[[Spectrum], Array] | None = None

    def needed(self, found: Spectrum) -> int:
        return self.count + (min(self.spare, int(self.passed_over(found).sum())) if self.passed_over else 0)


def stalled(residual: float) -> ConvergenceError:
    return ConvergenceError(
        f"the eigenvectors did not converge (residual {residual:.1e}): the graph's leading eigenvalues are too "
        "close together. Raise --neighbors, reduce the data with --pca, or choose another --method"
    )
