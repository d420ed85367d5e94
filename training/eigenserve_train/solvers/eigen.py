"""The largest eigenpairs of a sparse symmetric operator, by block iteration with checked residuals.

Single-vector Lanczos can miss a repeated eigenvalue. A block wider than the number wanted cannot.
"""

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from eigenserve_train.execution.workers import Workers
from eigenserve_train.solvers.chebyshev import LANES, ROUNDING, filtered_iteration
from eigenserve_train.solvers.operators import Operator, Spectrum, Wanted, stalled
from eigenserve_train.solvers.sparse import Matrix, row_of_each_entry

DENSE_ROWS = 600

_LEAST_GUARDS, _WANTED_PER_GUARD = 10, 4  # further columns, which keep the wanted ones apart from the rest
_DENSE_PER_COLUMN = 4  # with fewer rows than this for each column, a block is no cheaper than the whole matrix
_FACTOR_BANDWIDTH = 5000  # a sparse factorisation costs about the cube of this
_SURELY_NARROW = 0.7  # of that, for a promise that must also hold without the graph's islands
_INVERSE_ROUNDS, _INVERSE_TOLERANCE = 200, 5e-6  # rounds are cheap there; the tolerance is a share of 1 − μ


def largest_eigenpairs(operator: Operator, wanted: Wanted, seed: int, workers: Workers) -> Spectrum:
    """The largest eigenpairs beside the known ones. Spare ones that are not needed may come too."""
    count = min(wanted.count + wanted.spare, operator.available)
    guards, step = max(_LEAST_GUARDS, count // _WANTED_PER_GUARD), 2 * LANES
    width = step * -(-(count + guards) // step)
    if operator.available < max(DENSE_ROWS, _DENSE_PER_COLUMN * width):
        return _dense(operator, count)

    def may_give_up() -> bool:
        return _bandwidth(operator.matrix.matrix, symmetric=not operator.gram) <= _FACTOR_BANDWIDTH

    found = filtered_iteration(operator, wanted, width, seed, workers, may_give_up)
    return found or _shift_invert(operator, count, width, seed)


def can_factor(symmetric: Matrix) -> bool:
    """Whether even the tiniest gaps can be resolved on this graph, because factoring it is affordable."""
    return _bandwidth(symmetric, symmetric=True) <= _SURELY_NARROW * _FACTOR_BANDWIDTH


def _bandwidth(matrix: Matrix, *, symmetric: bool) -> int:
    """How far an entry lies from the diagonal, in an order that keeps that small."""
    place = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=symmetric)).astype(np.int32)
    return int(np.abs(place[row_of_each_entry(matrix)] - place[matrix.indices]).max())


def _dense(operator: Operator, count: int) -> Spectrum:
    laplacian, known = operator.explicit().toarray(), hstack([csr_array(basis) for basis in operator.known()]).toarray()
    lift = 2 * np.abs(laplacian).sum(axis=1).max() + 1  # takes the known eigenvalues past all the others
    gaps, vectors = scipy.linalg.eigh(laplacian + lift * known @ known.T, subset_by_index=(0, count - 1))
    return Spectrum(1 - gaps, vectors, float(np.linalg.norm(laplacian @ vectors - vectors * gaps, axis=0).max()))


def _shift_invert(operator: Operator, count: int, width: int, seed: int) -> Spectrum:
    """Inverse iteration, for curves and surfaces: their gaps are tiny, and their graphs cheap to factor."""
    laplacian = operator.explicit()
    shifted = (laplacian + ROUNDING * eye_array(operator.matrix.size)).tocsc()
    factor = splu(shifted, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    block = np.random.default_rng(seed).standard_normal((operator.matrix.size, width))
    for _ in range(_INVERSE_ROUNDS):
        block = scipy.linalg.qr(operator.deflated(factor.solve(operator.deflated(block))), mode="economic")[0]
        image = operator.deflated(laplacian @ block)
        gaps, rotation = scipy.linalg.eigh(block.T @ image)
        block, image = block @ rotation, image @ rotation
        residual = float(np.linalg.norm(image - block * gaps, axis=0)[:count].max())
        if residual <= max(_INVERSE_TOLERANCE * gaps[count - 1], ROUNDING):
            return Spectrum(1 - gaps[:count], block[:, :count], residual)
    raise stalled(residual)
