"""The semidefinite programs of SDE, solved by SCS. Each returns Y with K = Y Yᵀ, widest column first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # loads scipy.optimize, which is slow to import, on first use
from scipy import sparse

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.errors import ConvergenceError

BASIS_STIFFNESS, STIFFNESS = 10.0, 300.0
"""On large inputs a penalty keeps the edge lengths: loosely within the basis, and firmly in the refinement."""

_SPARE = 2  # dimensions beyond those asked for, through which the refinement can untwist the rows
_REFINEMENT = {"maxiter": 600, "maxcor": 5, "ftol": 1e-10, "gtol": 0}  # L-BFGS's options
_HELD = 0.02  # the RMS error of the squared lengths, as a share of them, under which they count as kept
_EXACT_ACCURACY, _BASIS_ACCURACY, _SCS_ITERATIONS = 1e-5, 1e-6, 8000
_FLATTEST = 1e-14  # of the largest energy: a basis function with less is constant but for rounding
_BLOCK_EDGES = 4096


@dataclass(frozen=True)
class Links:
    low: Array
    high: Array
    squares: Array  # squared lengths, scaled to a mean of about 1


def unfold_exactly(links: Links, size: int) -> Array:
    """Maximise tr(K) over centred K ⪰ 0 with Kᵢᵢ − 2Kᵢⱼ + Kⱼⱼ = d²ᵢⱼ on every edge."""
    rows, columns, scale = _triangle(size)
    slot = np.zeros((size, size), int)
    slot[rows, columns] = np.arange(len(rows))
    slots = np.stack([slot[links.low, links.low], slot[links.high, links.high], slot[links.low, links.high]], axis=1)
    values = np.tile([1, 1, -np.sqrt(2)], len(slots))
    kept = sparse.csr_array((values, slots.ravel(), 3 * np.arange(len(slots) + 1)), shape=(len(slots), len(rows)))
    # Any shift off centre is charged more than it gains. A constraint would leave the cone no interior.
    gain = ((rows == columns) - 2 / size) * scale
    factor = _solve({"c": -gain / size}, kept, links.squares, size, _EXACT_ACCURACY)
    return np.asarray(factor - factor.mean(axis=0))


def unfold_in_basis(links: Links, basis: Array, dim: int) -> Array:
    """The same with K = Q Z Qᵀ on a few smooth functions Q, then refined row by row (Weinberger et al., 2006)."""
    count, ends = len(links.low), np.column_stack([links.low, links.high]).ravel()
    roots = np.repeat((links.squares + np.median(links.squares)) ** -0.5, 2) * np.tile([1, -1], count)
    # Differences along the edges, scaled so that long edges and short ones count about alike.
    steps = sparse.csr_array((roots, ends, 2 * np.arange(count + 1)), shape=(count, len(basis)))
    targets, parts = links.squares * roots[::2] ** 2, list(spans(count, _BLOCK_EDGES))
    energies, axes = np.linalg.eigh(basis.T @ (steps.T @ steps @ basis) / count)
    basis = basis @ (axes / np.sqrt(np.maximum(energies, _FLATTEST * energies[-1])))
    # An edge that alone holds parts of the graph together would stretch at little cost, so it weighs more.
    weights = 1 + np.concatenate([squared_norms(steps[part] @ basis) for part in parts]) / basis.shape[1]
    weights /= weights @ targets**2

    rows, columns, scale = _triangle(basis.shape[1])
    curvature, pull = np.zeros((len(rows), len(rows))), np.zeros(len(rows))
    for part in parts:
        step = steps[part] @ basis * weights[part, None] ** 0.25
        lengths = step[:, rows] * step[:, columns] * scale
        curvature += lengths.T @ lengths
        pull += (targets[part] * np.sqrt(weights[part])) @ lengths
    spread = basis.T @ basis
    gain = spread[rows, columns] * scale / (np.linalg.eigvalsh(spread)[-1] * targets.mean() * BASIS_STIFFNESS)
    objective = {"P": sparse.csc_matrix(np.triu(2 * curvature)), "c": -gain - 2 * pull}
    factor = _solve(objective, np.empty((0, len(rows))), np.empty(0), basis.shape[1], _BASIS_ACCURACY)
    placed = _principal(basis @ factor)
    refined = _refined(placed[:, : dim + _SPARE], basis, steps, targets, weights)
    # Where so few dimensions cannot hold the lengths, refinement only fills the coordinates with noise.
    strain = np.sqrt(weights @ (squared_norms(steps @ refined) - targets) ** 2)
    return _principal(refined) if strain < _HELD else placed


def _refined(start: Array, basis: Array, steps: Any, targets: Array, weights: Array) -> Array:
    """Ascend log tr(K) − STIFFNESS · Σ (an edge's error)², with every row free to move."""
    size, back = len(start), steps.T.tocsr()
    stride = np.sqrt(size / 2 / np.mean(steps.data**2))

    def placed(moves: Array) -> Array:
        # Moves along the basis are redundant, but without them the smooth changes would take thousands of steps.
        moves = moves.reshape(-1, start.shape[1])
        return np.asarray(start + stride * moves[:size] + basis @ moves[size:])

    def loss(moves: Array) -> tuple[float, Array]:
        points = placed(moves)
        points -= points.mean(axis=0)
        along, trace = steps @ points, np.vdot(points, points)
        excess = squared_norms(along) - targets
        along *= (4 * STIFFNESS * weights * excess)[:, None]
        slope = back @ along - 2 * points / trace
        return STIFFNESS * weights @ excess**2 - np.log(trace), np.append(stride * slope, basis.T @ slope)

    moves = np.zeros((size + basis.shape[1]) * start.shape[1])
    return placed(scipy.optimize.minimize(loss, moves, jac=True, method="L-BFGS-B", options=_REFINEMENT).x)


def _principal(points: Array) -> Array:
    points = points - points.mean(axis=0)
    return np.asarray(points @ np.linalg.eigh(points.T @ points)[1][:, ::-1])


def _triangle(size: int) -> tuple[Array, Array, Array]:
    """SCS packs a symmetric matrix as its lower triangle by columns, with √2 off the diagonal."""
    rows, columns = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1, np.sqrt(2))


def _solve(objective: dict[str, Any], constraints: Any, bounds: Array, size: int, accuracy: float) -> Array:
    import scs

    rows, columns, scale = _triangle(size)
    matrix = sparse.csc_matrix(sparse.vstack([sparse.csr_array(constraints), -sparse.eye_array(len(rows))]))
    data = {**objective, "A": matrix, "b": np.append(bounds, np.zeros(len(rows)))}
    cones = {"z": len(bounds), "s": [size]}
    solver = scs.SCS(data, cones, eps_abs=accuracy, eps_rel=accuracy, max_iters=_SCS_ITERATIONS, verbose=False)
    solution = solver.solve()
    if solution["info"]["status_val"] not in (scs.SOLVED, scs.SOLVED_INACCURATE):
        raise ConvergenceError(
            f"the semidefinite program ended as '{solution['info']['status']}'; change --neighbors or --method"
        )
    gram = np.zeros((size, size))
    gram[rows, columns] = solution["s"][len(bounds) :] / scale
    values, vectors = np.linalg.eigh(gram, UPLO="U")
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1])
