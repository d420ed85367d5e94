"""The largest eigenpairs of a sparse symmetric operator, by block iteration with checked residuals.

Single-vector Lanczos can miss a repeated eigenvalue. A block wider than the number wanted cannot.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.errors import ConvergenceError
from eigenserve_train.execution.workers import Handle, Workers
from eigenserve_train.solvers.sparse import Matrix, Square, row_of_each_entry

DENSE_ROWS = 600
TOLERANCE = 5e-4
"""‖Sv − μv‖ must fall to this share of the gap between 1 and the block's last eigenvalue."""
MAX_PRODUCTS = 30_000

_NARROW_GAP = 1e-3  # below it, polynomials are slow and float32 is too coarse
_FACTOR_BANDWIDTH = 5000  # a sparse factorisation costs about the cube of this
_BLOCK_VALUES = 2**23
_LANES = 4  # scipy multiplies 20 columns half as fast again as 21
_CACHED_ROWS = 256


@dataclass(frozen=True)
class Operator:
    """S = matrix, or I − matrixᵀ matrix if `gram`. Its largest eigenvalue is 1.

    Each connected component has one known eigenvector there, `trivial` on its rows. Those are left out, and so are
    any that an earlier solve `found`.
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
        size = self.matrix.size
        trivial = csr_array((self.trivial, self.component, np.arange(size + 1)), shape=(size, self.component.max() + 1))
        return [trivial] if self.found is None else [trivial, self.found]

    def deflated(self, block: Array) -> Array:
        """`block`, with the known eigenvectors taken out of it in place."""
        for basis in self.known():
            shares = np.sum([basis[rows].T @ block[rows] for rows in spans(len(block), 2**16)], axis=0)
            for rows in spans(len(block), 2**16):
                block[rows] -= basis[rows] @ shares
        return block


@dataclass(frozen=True)
class Spectrum:
    values: Array  # (count,) descending
    vectors: Array  # (n, count) orthonormal
    residual: float  # the largest ‖Sv − μv‖


def largest_eigenpairs(operator: Operator, count: int, seed: int, workers: Workers) -> Spectrum:
    """The `count` largest eigenpairs beside the known ones."""
    width = 2 * _LANES * -(-(count + max(10, count // 4)) // (2 * _LANES))
    if operator.available < max(DENSE_ROWS, 4 * width):
        return _dense(operator, count)
    # Neighbours that are close in memory make every product about twice as fast.
    matrix = operator.matrix.matrix
    order = reverse_cuthill_mckee(matrix, symmetric_mode=not operator.gram)
    matrix = matrix[order][:, order]
    earlier = None if operator.found is None else operator.found[order]
    operator = Operator(Square.of(matrix), operator.gram, operator.component[order], operator.trivial[order], earlier)
    found = _chebyshev(operator, count, width, seed, workers, may_give_up=_is_narrow(matrix))
    found = found or _shift_invert(operator, count, width, seed)
    return Spectrum(found.values, found.vectors[np.argsort(order)], found.residual)


def can_factor(symmetric: Matrix) -> bool:
    """Whether even the tiniest gaps can be resolved on this graph, because factoring it is affordable."""
    order = reverse_cuthill_mckee(symmetric, symmetric_mode=True)
    return _is_narrow(symmetric[order][:, order], 0.7)  # a margin, since another ordering will be the one used


def _is_narrow(matrix: Matrix, share: float = 1.0) -> bool:
    return bool(np.abs(row_of_each_entry(matrix) - matrix.indices).max() <= share * _FACTOR_BANDWIDTH)


def _dense(operator: Operator, count: int) -> Spectrum:
    laplacian, known = operator.explicit().toarray(), hstack([csr_array(basis) for basis in operator.known()]).toarray()
    lift = 2 * np.abs(laplacian).sum(axis=1).max() + 1
    gaps, vectors = scipy.linalg.eigh(laplacian + lift * known @ known.T, subset_by_index=(0, count - 1))
    return Spectrum(1 - gaps, vectors, float(np.linalg.norm(laplacian @ vectors - vectors * gaps, axis=0).max()))


def _shift_invert(operator: Operator, count: int, width: int, seed: int) -> Spectrum:
    """Inverse iteration, for curves and surfaces: their gaps are tiny, and their graphs cheap to factor."""
    laplacian = operator.explicit()
    shifted = (laplacian + 1e-13 * eye_array(operator.matrix.size)).tocsc()
    factor = splu(shifted, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    block = np.random.default_rng(seed).standard_normal((operator.matrix.size, width))
    for _ in range(200):
        block = scipy.linalg.qr(operator.deflated(factor.solve(operator.deflated(block))), mode="economic")[0]
        image = operator.deflated(laplacian @ block)
        gaps, rotation = scipy.linalg.eigh(block.T @ image)
        block, image = block @ rotation, image @ rotation
        residual = float(np.linalg.norm(image - block * gaps, axis=0)[:count].max())
        if residual <= max(TOLERANCE / 100 * gaps[count - 1], 1e-13):
            return Spectrum(1 - gaps[:count], block[:, :count], residual)
    raise _stalled(residual)


def _chebyshev(
    operator: Operator, count: int, width: int, seed: int, workers: Workers, *, may_give_up: bool
) -> Spectrum | None:
    """Filter each block of columns on its own, then solve the small projected problem, block of rows by block."""
    size, shared = operator.matrix.size, workers.share(operator)
    lowest = workers.submit(_lowest_eigenvalue, shared, seed)
    pieces = max(workers.count, -(-size * width // _BLOCK_VALUES))
    stripes = list(spans(size, -(-size // pieces)))
    blocks = workers.count * max(1, min(pieces, width // 8) // workers.count)
    edges = _LANES * np.unique(np.linspace(0, width // _LANES, blocks + 1).astype(int))
    groups = [slice(*ends) for ends in pairwise(edges)]
    columns = [[workers.submit(_random, size, group, seed)] for group in groups]
    rows: list[Handle]
    floor = workers.gather([lowest])[0]
    cut, degree, products, precise = (1 + floor) / 2, 8, 0, operator.gram
    while True:
        filtered = [workers.submit(_filter, shared, floor, cut, degree, precise, *parts) for parts in columns]
        columns, rows = [], []  # the last round's blocks may go as soon as the filters have read them
        values, residuals, rows = _rayleigh_ritz(workers, filtered, stripes)
        del filtered
        products, gap, residual = products + degree, (1 - values[-1]) / (1 - floor), float(residuals[:count].max())
        goal = min(TOLERANCE * (1 - values[-1]), 1e-4)
        if residual <= max(goal, 1e-13):
            wanted = [workers.submit(_take_columns, stripe, slice(count)) for stripe in rows]
            return Spectrum(values[:count], np.vstack(workers.gather(wanted)), residual)
        if gap < _NARROW_GAP and may_give_up:
            return None
        if products >= MAX_PRODUCTS:
            raise _stalled(residual)
        # The cut stays a little below the block, or a cluster of equal eigenvalues across its edge would stall.
        cut = max(min(values[-1], values[count - 1] - 0.05 * (1 - values[-1])), floor + 0.01 * (1 - floor))
        precise = precise or goal < 2e-6
        growth = np.arccosh(1 + 2 * (np.maximum([1, values[count - 1]], cut + 1e-15) - cut) / (cut - floor))
        # No column may outgrow another by more digits than the arithmetic holds.
        safe, needed = (12 if precise else 8) / growth[0], np.log(3 * residual / max(goal, 1e-13)) / growth[1]
        degree = int(np.clip(min(safe, needed), 2, 2000))
        columns = [[workers.submit(_take_columns, stripe, group) for stripe in rows] for group in groups]


def _rayleigh_ritz(workers: Workers, filtered: list[Handle], stripes: list[slice]) -> tuple[Array, Array, list[Handle]]:
    """Ritz values (descending), their residuals, and the Ritz vectors by stripe of rows."""
    tiles = [[workers.submit(_take_rows, block, stripe) for block in filtered] for stripe in stripes]
    overlap, projected = np.sum(workers.gather([workers.submit(_grams, *row) for row in tiles]), axis=0)
    lengths = np.sqrt(overlap.diagonal())
    sizes, axes = np.linalg.eigh(overlap / np.outer(lengths, lengths))
    orthonormal = axes / np.sqrt(np.maximum(sizes, 1e-15)) / lengths[:, None]
    values, rotation = np.linalg.eigh(orthonormal.T @ projected @ orthonormal)
    values, rotation = values[::-1], orthonormal @ rotation[:, ::-1]
    rotated = [workers.submit(_rotate, rotation, values, *row) for row in tiles]
    squares = workers.gather([workers.submit(_residual_squares, stripe) for stripe in rotated])
    return values, np.sqrt(np.sum(squares, axis=0)), rotated


def _lowest_eigenvalue(operator: Operator, seed: int) -> float:
    """A lower bound on the spectrum. A tight one shortens every filter."""
    size, matrix = operator.matrix.size, operator.matrix.matrix.astype(np.float64)
    start = np.random.default_rng(seed).standard_normal(size)
    shifted = LinearOperator(
        (size, size), lambda v: matrix.T @ (matrix @ v) if operator.gram else v - matrix @ v, dtype=np.float64
    )
    spread = eigsh(shifted, 1, which="LA", v0=start, ncv=16, tol=1e-2, return_eigenvectors=False)[0]
    return float(1 - 1.04 * spread)


def _random(size: int, group: slice, seed: int) -> Array:
    """Seeded by column, so that the result does not depend on how many workers there are."""
    streams = (np.random.default_rng([seed, column]) for column in range(group.start, group.stop))
    return np.stack([stream.standard_normal(size, np.float32) for stream in streams], axis=1)


def _filter(
    operator: Operator, floor: float, cut: float, degree: int, precise: bool, *parts: Array
) -> tuple[Array, Array]:
    """(Y, SY), with Y = T_degree(S) · block for the Chebyshev polynomial that stays within ±1 on [floor, cut]."""
    kind = np.float64 if precise else np.float32
    middle, half = float(cut + floor) / 2, float(cut - floor) / 2
    matrix = operator.matrix.matrix
    if operator.gram:
        back = (matrix.T * (-2 / half)).tocsr()
    else:
        matrix = matrix - middle * eye_array(matrix.shape[0], dtype=matrix.dtype, format="csr")
        matrix = csr_array(
            (np.multiply(matrix.data, 2 / half, dtype=kind), matrix.indices, matrix.indptr), matrix.shape
        )

    def doubled(block: Array) -> Array:
        """2 (S − middle) / half · block."""
        if not operator.gram:
            return np.asarray(matrix @ block)
        image: Array = back @ (matrix @ block)
        image += 2 * (1 - middle) / half * block
        return image

    previous = operator.deflated(np.vstack(parts, dtype=kind))
    current = doubled(previous) / 2
    for _ in range(degree - 1):
        following = doubled(current)
        following -= previous
        previous, current = current, following
    image = doubled(operator.deflated(current))
    image *= half / 2
    image += middle * current
    # Found eigenvectors are only as exact as the tolerance, and their error must not count as this block's.
    return current, image if operator.found is None else operator.deflated(image)


def _take_rows(pair: tuple[Array, Array], stripe: slice) -> tuple[Array, Array]:
    return pair[0][stripe], pair[1][stripe]


def _take_columns(rotated: tuple[Array, Array], group: slice) -> Array:
    return np.ascontiguousarray(rotated[0][:, group])


def _residual_squares(rotated: tuple[Array, Array]) -> Array:
    return rotated[1]


def _side_by_side(tiles: tuple[tuple[Array, Array], ...], rows: slice) -> list[Array]:
    return [np.hstack([tile[side][rows] for tile in tiles], dtype=np.float64) for side in (0, 1)]


def _grams(*tiles: tuple[Array, Array]) -> Array:
    """YᵀY and YᵀSY over one stripe."""
    pairs = (_side_by_side(tiles, rows) for rows in spans(len(tiles[0][0]), _CACHED_ROWS))
    return np.asarray(sum(np.stack([block.T @ block, block.T @ image]) for block, image in pairs))


def _rotate(rotation: Array, values: Array, *tiles: tuple[Array, Array]) -> tuple[Array, Array]:
    """One stripe of the Ritz vectors, and its share of their squared residuals."""
    vectors, squares = np.empty((len(tiles[0][0]), len(values)), tiles[0][0].dtype), np.zeros(len(values))
    for rows in spans(len(vectors), _CACHED_ROWS):
        block, image = (side @ rotation for side in _side_by_side(tiles, rows))
        vectors[rows] = block
        squares += squared_norms((image - block * values).T)
    return vectors, squares


def _stalled(residual: float) -> ConvergenceError:
    return ConvergenceError(
        f"the eigenvectors did not converge (residual {residual:.1e}): the graph's leading eigenvalues are too "
        "close together. Raise --neighbors, reduce the data with --pca, or choose another --method"
    )
