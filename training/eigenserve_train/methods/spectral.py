"""From eigenvectors to coordinates, on graphs with several components, islands and clumps."""

from dataclasses import dataclass, replace

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve_train.data.pca import signs
from eigenserve_train.graphs.base import ISLAND_SHARE
from eigenserve_train.methods.base import Problem
from eigenserve_train.solvers.eigen import largest_eigenpairs
from eigenserve_train.solvers.operators import Operator
from eigenserve_train.solvers.sparse import Matrix, Square

CLUMPS = ((0.001, 0.8), (ISLAND_SHARE, 0.995))
"""(share of the rows, share of the weight): an eigenvector this concentrated marks one clump."""
WEAK = 0.01
"""A clump's eigenvector is skipped if 1 − μ, which is about the share of its edges that leave it, is below this.

A better joined one mixes with its neighbours in the spectrum, and would be skipped in one fit but not the next.
"""

_ROWS_PER_CLUMP = 80_000  # spare eigenvectors are computed at this rate, since a second solve costs more
_SOLVES = 4
_CENTROID_SAMPLE = 2000


@dataclass(frozen=True)
class Coordinates:
    vectors: Array  # (n, dim) float32; each column has mean 0 and mean square 1 under the masses
    values: Array  # (dim,)
    residual: float


def spectral_coordinates(problem: Problem, matrix: Matrix, mass: Array, *, gram: bool = False) -> Coordinates:
    """ψ = u / √mass for the leading eigenvectors u of an `Operator` whose trivial vector is √mass.

    Components come first: μ = 1 is repeated, and its coordinates tell them apart. Islands are left out of the
    problem and placed beside their nearest rows.
    """
    graph, mainland = problem.graph, problem.graph.mainland
    if not mainland.all():
        matrix, mass = matrix[mainland][:, mainland], mass[mainland]
    rows, component = np.flatnonzero(mainland), graph.component[mainland]
    if len(rows) <= problem.dim:
        raise InputError(f"the graph joins {len(rows)} rows, too few for --dim {problem.dim}; lower --dim")
    mass = mass / mass.sum()
    shares = np.bincount(component, mass)
    contrasts = _contrasts(problem, rows, component, shares)[:, : problem.dim]
    vectors = np.empty((len(mainland), problem.dim), np.float32)
    apart = contrasts.shape[1]
    vectors[rows, :apart], values, residual = contrasts[component], np.ones(problem.dim), 0.0
    if apart < problem.dim:
        operator = Operator(Square.of(matrix), gram, component, np.sqrt(mass / shares[component]))
        values[apart:], found, residual = _skipping_clumps(problem, operator, problem.dim - apart)
        found /= np.sqrt(mass)[:, None]
        vectors[rows, apart:] = found * signs(found)
    if not mainland.all():
        _place_islands(problem, vectors)
    return Coordinates(vectors, values, residual)


def _contrasts(problem: Problem, rows: Array, component: Array, shares: Array) -> Array:
    """(components, components − 1): an orthonormal basis for μ = 1.

    Any basis is exact. This one starts with the principal axes of the components' centres, so that even a few
    coordinates lay many components out as they lie in the input.
    """
    if len(shares) == 1:
        return np.empty((1, 0))
    members = np.split(rows[np.argsort(component, kind="stable")], np.cumsum(np.bincount(component))[:-1])
    index, root = problem.corpus.index, np.sqrt(shares)[:, None]
    centres = np.stack([index.points(ids[:: 1 + len(ids) // _CENTROID_SAMPLE]).mean(0, np.float64) for ids in members])
    axes = np.linalg.svd(root * (centres - shares @ centres), full_matrices=False)[0]
    filler = np.random.default_rng(problem.seed).standard_normal((len(shares), problem.dim))
    basis: Array = np.linalg.qr(np.hstack([root, axes[:, : problem.dim], filler]))[0][:, 1:] / root
    return np.asarray(basis * signs(basis))


def _skipping_clumps(problem: Problem, operator: Operator, count: int) -> tuple[Array, Array, float]:
    """Where clumps leave too few eigenvectors, a further solve carries on below those already found."""
    asked = count + int(np.clip(operator.matrix.size // _ROWS_PER_CLUMP, 2, 24))
    values, clump, residuals = np.empty(0), np.empty(0, bool), []
    for solve in range(_SOLVES):
        # A fresh start each time: the last one has nothing left of a repeated eigenvalue that it only partly found.
        more = largest_eigenpairs(
            operator, min(asked, operator.available), problem.seed + solve, problem.corpus.workers
        )
        weak = zip(more.vectors.T, 1 - more.values < WEAK, strict=True)
        clump = np.append(clump, [is_weak and _marks_a_clump(vector) for vector, is_weak in weak])
        values, vectors = np.append(values, more.values), more.vectors
        if operator.found is not None:
            vectors = np.hstack([operator.found, vectors])
        residuals.append(more.residual)
        operator, missing = replace(operator, found=vectors), count - int((~clump).sum())
        if missing <= 0 or not operator.available:
            break
        asked = min(2 * missing + int(clump.sum()) // 4 + 2, count + 24)
    kept = np.sort(np.argsort(clump, kind="stable")[:count])
    if skipped := kept[-1] + 1 - count:
        problem.corpus.progress.note(f"Skipped {skipped} eigenvector(s) that each mark one small, weakly joined clump.")
    return values[kept], vectors[:, kept], max(residuals)


def _marks_a_clump(vector: Array) -> bool:
    held = np.append(0, np.cumsum(np.sort(vector**2)[::-1], dtype=np.float64))
    return any(held[int(rows * len(vector))] > weight for rows, weight in CLUMPS)


def _place_islands(problem: Problem, vectors: Array) -> None:
    """Each island takes the mean coordinates of the mainland rows nearest to its centre."""
    index, component, mainland = problem.corpus.index, problem.graph.component, problem.graph.mainland
    stranded = np.flatnonzero(~mainland)
    for label in np.unique(component[stranded]):
        island = stranded[component[stranded] == label]
        centre, k = index.points(island).mean(axis=0, keepdims=True), len(island) + 10
        while not mainland[near := index.search(centre, k).ids[0]].any():
            k *= 4
        vectors[island] = vectors[near[mainland[near]][:10]].mean(axis=0)
