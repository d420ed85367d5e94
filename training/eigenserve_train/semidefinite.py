"""The semidefinite programs of SDE, solved by SCS. Each returns Y with K = Y Yᵀ, widest column first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.errors import ConvergenceError

STIFFNESS = 100.0
"""In a basis, edge lengths are kept by a penalty. A uniform stretch of about 1 / (2 × this) is what it allows."""

_GUARDED_EDGES = 200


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
    factor = _solve({"c": -gain / size}, kept, links.squares, "z", size, 1e-5)
    return np.asarray(factor - factor.mean(axis=0))


def unfold_in_basis(links: Links, basis: Array) -> Array:
    """The same with K = Q Z Qᵀ on a few smooth, centred functions Q. Those cannot keep every length exactly."""
    weights = 1 / (links.squares + np.median(links.squares))
    parts = list(spans(len(weights), 4096))

    def steps(edges: Array | slice) -> Array:
        return np.asarray((basis[links.low[edges]] - basis[links.high[edges]]) * np.sqrt(weights[edges, None]))

    # Rescaled so that each function costs the same edge length and none is correlated with another.
    energies, axes = np.linalg.eigh(sum(steps(part).T @ steps(part) for part in parts) / len(weights))
    basis = basis @ (axes / np.sqrt(np.maximum(energies, 1e-14 * energies[-1])))
    rows, columns, scale = _triangle(basis.shape[1])

    def lengths(edges: Array | slice) -> Array:
        """The linear map from Z to these edges' weighted squared lengths."""
        step = steps(edges)
        return np.asarray(step[:, rows] * step[:, columns] * scale)

    targets = links.squares * weights
    curvature, pull = np.zeros((len(rows), len(rows))), np.zeros(len(rows))
    for part in parts:
        block = lengths(part)
        curvature += block.T @ block
        pull += targets[part] @ block
    spread, penalty = basis.T @ basis, 2 / (targets @ targets)
    gain = spread[rows, columns] * scale / (np.linalg.eigvalsh(spread)[-1] * targets.mean() * STIFFNESS)
    # A penalty hardly feels one edge, so those that alone hold parts of the graph together may not stretch at all.
    guarded = np.argsort(np.concatenate([squared_norms(steps(part)) for part in parts]))[-_GUARDED_EDGES:]
    limits = lengths(guarded)
    norms = np.linalg.norm(limits, axis=1)
    objective = {"P": sparse.csc_matrix(np.triu(penalty * curvature)), "c": -gain - penalty * pull}
    factor = _solve(objective, limits / norms[:, None], targets[guarded] / norms, "l", basis.shape[1], 1e-6)
    placed = basis @ factor
    return np.asarray(placed @ np.linalg.eigh(placed.T @ placed)[1][:, ::-1])


def _triangle(size: int) -> tuple[Array, Array, Array]:
    """SCS packs a symmetric matrix as its lower triangle by columns, with √2 off the diagonal."""
    rows, columns = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1, np.sqrt(2))


def _solve(objective: dict[str, Any], constraints: Any, bounds: Array, kind: str, size: int, accuracy: float) -> Array:
    import scs

    rows, columns, scale = _triangle(size)
    matrix = sparse.csc_matrix(sparse.vstack([sparse.csr_array(constraints), -sparse.eye_array(len(rows))]))
    data = {**objective, "A": matrix, "b": np.append(bounds, np.zeros(len(rows)))}
    cones = {kind: len(bounds), "s": [size]}
    solution = scs.SCS(data, cones, eps_abs=accuracy, eps_rel=accuracy, max_iters=8000, verbose=False).solve()
    if solution["info"]["status_val"] not in (scs.SOLVED, scs.SOLVED_INACCURATE):
        raise ConvergenceError(
            f"the semidefinite program ended as '{solution['info']['status']}'; change --neighbors or --method"
        )
    gram = np.zeros((size, size))
    gram[rows, columns] = solution["s"][len(bounds) :] / scale
    values, vectors = np.linalg.eigh(gram, UPLO="U")
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1])
