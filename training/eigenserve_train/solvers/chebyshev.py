"""Block iteration with Chebyshev filters, on the workers.

Each round multiplies the block by a polynomial of S that stays small below a cut and grows fast above it. That needs no
communication, so each worker takes some columns. Rayleigh–Ritz then needs whole rows, so each takes a stripe of those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve_train.execution.workers import Handle, Workers
from eigenserve_train.solvers.operators import Operator, Spectrum, Wanted, stalled
from eigenserve_train.solvers.sparse import scaled_rows

TOLERANCE, LARGE_TOLERANCE = 5e-4, 2.5e-3
"""‖Sv − μv‖ must fall to this share of the gap between 1 and the block's last eigenvalue.

The second holds from `LARGE_ROWS` on, where the time counts. What it leaves is a sixth of what a refit would change.
"""
LARGE_ROWS = 30_000
MAX_PRODUCTS = 30_000
LANES = 4
"""Columns go to a worker in multiples of this: scipy multiplies 20 columns half as fast again as 21."""
ROUNDING = 1e-13
"""The least residual that float64 can promise."""

_WORST_RESIDUAL = 1e-4  # however wide the gap
_FINEST_IN_FLOAT32 = 2e-6  # residual
_NARROW_GAP = 1e-3  # as a share of the spectrum. Below it, polynomials are slow and float32 is too coarse.
_FIRST_DEGREE, _DEGREES = 8, (2, 2000)
_SAFE_GROWTH = {False: 8, True: 12}  # the logarithm of how far one column may outgrow another, by `precise`
_OVERSHOOT = 3  # a filter aims this far below the goal, since a further round costs more than a few products
_CUT_MARGIN, _LEAST_DAMPED = 0.05, 0.01  # shares of the gap and of the spectrum; see `_next_filter`
_FLOOR_MARGIN, _FLOOR_TOLERANCE, _FLOOR_VECTORS = 1.04, 1e-2, 16  # for the rough Lanczos run that bounds the spectrum
_DEPENDENT = 1e-15  # the squared length under which a direction of the block is only rounding
_BLOCK_VALUES = 2**23  # of the block in one task
_WIDE_GROUP = 6 * LANES  # columns; scipy multiplies each of so many twice as fast as each of eight
_CACHED_ROWS, _STRIPE_ROWS = 512, 2048  # worked on at once in dense products, and in sparse ones


@dataclass(frozen=True)
class Filter:
    """The Chebyshev polynomial of this degree that stays within ±1 on [floor, cut]."""

    floor: float
    cut: float
    degree: int
    precise: bool  # in float64


def filtered_iteration(
    operator: Operator, wanted: Wanted, width: int, seed: int, workers: Workers, may_give_up: Callable[[], bool]
) -> Spectrum | None:
    """The largest eigenpairs, from a block of `width` columns. None if the gaps are tiny and it may give up."""
    size, shared, may_give_up = operator.matrix.size, workers.share(operator), cache(may_give_up)
    tolerance = TOLERANCE if size < LARGE_ROWS else LARGE_TOLERANCE
    stripes, groups = _layout(size, width, workers.count)
    lowest = workers.submit(_lowest_eigenvalue, shared, seed)
    columns = [[workers.submit(_random, size, group, seed)] for group in groups]
    floor = workers.gather([lowest])[0]
    polynomial, products = Filter(floor, (1 + floor) / 2, _FIRST_DEGREE, operator.gram), 0
    count = wanted.count
    rows: list[Handle]
    while True:
        filtered = [workers.submit(_filter, shared, polynomial, *parts) for parts in columns]
        columns, rows = [], []  # the last round's blocks may go as soon as the filters have read them
        values, residuals, rows = _rayleigh_ritz(workers, filtered, stripes)
        del filtered
        products += polynomial.degree
        gap = 1 - values[-1]
        goal = float(np.clip(tolerance * gap, ROUNDING, _WORST_RESIDUAL))
        while (residual := float(residuals[:count].max())) <= goal:
            leading = [workers.submit(_take_columns, stripe, slice(count)) for stripe in rows]
            found = Spectrum(values[:count], np.vstack(workers.gather(leading)), residual)
            if (needed := wanted.needed(found)) <= count:
                return found
            count = needed
            del found, leading
        if gap < _NARROW_GAP * (1 - floor) and may_give_up():
            return None
        if products >= MAX_PRODUCTS:
            raise stalled(residual)
        polynomial = _next_filter(polynomial, values[count - 1], values[-1], residual, goal)
        columns = [[workers.submit(_take_columns, stripe, group) for stripe in rows] for group in groups]


def _layout(size: int, width: int, workers: int) -> tuple[list[slice], list[slice]]:
    """The block's stripes of rows and groups of columns: one for each worker, or more where they would be too large."""
    pieces = max(workers, -(-size * width // _BLOCK_VALUES))
    groups_each = max(1, min(pieces, width // _WIDE_GROUP) // workers)
    edges = LANES * np.unique(np.linspace(0, width // LANES, workers * groups_each + 1).astype(int))
    return list(spans(size, -(-size // pieces))), [slice(*ends) for ends in pairwise(edges)]


def _next_filter(last: Filter, least_wanted: float, least: float, residual: float, goal: float) -> Filter:
    """A filter that damps all below the block, of the degree that should bring `residual` to `goal`."""
    # The cut stays a little below the wanted values, or a cluster of equal ones across the block's edge would stall.
    cut = min(least, least_wanted - _CUT_MARGIN * (1 - least))
    cut = max(cut, last.floor + _LEAST_DAMPED * (1 - last.floor))
    precise = last.precise or goal < _FINEST_IN_FLOAT32

    def growth(value: float) -> float:
        """The logarithm of what each degree multiplies an eigenvector of this value by."""
        return float(np.arccosh(1 + 2 * max(value - cut, _DEPENDENT) / (cut - last.floor)))

    needed = np.log(_OVERSHOOT * residual / goal) / growth(least_wanted)
    safe = _SAFE_GROWTH[precise] / growth(1.0)
    return Filter(last.floor, float(cut), int(np.clip(min(needed, safe), *_DEGREES)), precise)


def _rayleigh_ritz(workers: Workers, filtered: list[Handle], stripes: list[slice]) -> tuple[Array, Array, list[Handle]]:
    """Ritz values (descending), their residuals, and the Ritz vectors by stripe of rows."""
    tiles = [[workers.submit(_take_rows, block, stripe) for block in filtered] for stripe in stripes]
    overlap, projected = np.sum(workers.gather([workers.submit(_grams, *row) for row in tiles]), axis=0)
    lengths = np.sqrt(overlap.diagonal())
    sizes, axes = np.linalg.eigh(overlap / np.outer(lengths, lengths))
    orthonormal = axes / np.sqrt(np.maximum(sizes, _DEPENDENT)) / lengths[:, None]
    values, rotation = np.linalg.eigh(orthonormal.T @ projected @ orthonormal)
    values, rotation = values[::-1], orthonormal @ rotation[:, ::-1]
    rotated = [workers.submit(_rotate, rotation, values, *row) for row in tiles]
    squares = workers.gather([workers.submit(_residual_squares, stripe) for stripe in rotated])
    return values, np.sqrt(np.sum(squares, axis=0)), rotated


def _lowest_eigenvalue(operator: Operator, seed: int) -> float:
    """A lower bound on the spectrum. A tight one shortens every filter."""
    size, matrix = operator.matrix.size, operator.matrix.matrix.astype(np.float64, copy=False)
    start = np.random.default_rng(seed).standard_normal(size)
    shifted = LinearOperator(
        (size, size), lambda v: matrix.T @ (matrix @ v) if operator.gram else v - matrix @ v, dtype=np.float64
    )
    options = {"ncv": _FLOOR_VECTORS, "tol": _FLOOR_TOLERANCE, "return_eigenvectors": False}
    return float(1 - _FLOOR_MARGIN * eigsh(shifted, 1, which="LA", v0=start, **options)[0])


def _random(size: int, group: slice, seed: int) -> Array:
    """Seeded by column, so that the result does not depend on how many workers there are.

    A start from a coarse version of the graph saves no products: it lacks the eigenvectors that mark small groups.
    """
    streams = (np.random.default_rng([seed, column]) for column in range(group.start, group.stop))
    return np.stack([stream.standard_normal(size, np.float32) for stream in streams], axis=1)


def _filter(operator: Operator, polynomial: Filter, *parts: Array) -> tuple[Array, Array]:
    """(Y, SY), with Y = polynomial(S) · block, by the recurrence Tₙ₊₁(x) = 2 x Tₙ(x) − Tₙ₋₁(x)."""
    kind = np.float64 if polynomial.precise else np.float32
    middle, half = (polynomial.cut + polynomial.floor) / 2, (polynomial.cut - polynomial.floor) / 2
    step = _recurrence(operator, middle, half, kind)
    previous = operator.deflated(np.vstack(parts, dtype=kind))
    current = step(previous, np.zeros_like(previous))
    current /= 2
    for _ in range(polynomial.degree - 1):
        previous, current = current, step(current, previous)
    np.multiply(operator.deflated(current), -2 * middle / half, out=previous)
    image = step(current, previous)
    image *= half / 2
    # Found eigenvectors are only as exact as the tolerance, and their error must not count as this block's.
    return current, image if operator.found is None else operator.deflated(image)


def _recurrence(operator: Operator, middle: float, half: float, kind: type) -> Callable[[Array, Array], Array]:
    """The function that overwrites `other` with 2 (S − middle) / half · block − other.

    It goes by stripes of rows, whose products stay in the cache and need no third block.
    """
    matrix, sign = operator.matrix.matrix, -1 if operator.gram else 1
    outer, shift = matrix.T.tocsr() if operator.gram else matrix, 2 * (operator.gram - middle) / half
    stripes = [(rows, scaled_rows(outer, rows, sign * 2 / half, kind)) for rows in spans(outer.shape[0], _STRIPE_ROWS)]

    def step(block: Array, other: Array) -> Array:
        source = matrix @ block if operator.gram else block
        for rows, stripe in stripes:
            image = stripe @ source
            image += shift * block[rows]
            np.subtract(image, other[rows], out=other[rows])
        return other

    return step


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
