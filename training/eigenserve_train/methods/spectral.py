"""From eigenvectors to coordinates, on graphs with several components, islands and clumps."""

from dataclasses import dataclass, replace

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.errors import InputError
from eigenserve_train.data.pca import signs
from eigenserve_train.graphs.base import ISLAND_SHARE, members_of
from eigenserve_train.methods.base import Problem
from eigenserve_train.methods.components import contrasts, island_places, room_around
from eigenserve_train.solvers.eigen import largest_eigenpairs
from eigenserve_train.solvers.operators import Operator, Spectrum, Wanted
from eigenserve_train.solvers.sparse import Matrix, Square

CLUMPS = ((0.001, 0.8), (ISLAND_SHARE, 0.995))
"""(share of the rows, share of the weight): an eigenvector this concentrated marks one clump."""
WEAK = 0.01
"""A clump's eigenvector is skipped if 1 − μ, which is about the share of its edges that leave it, is below this.

A better joined one mixes with its neighbours in the spectrum, and would be skipped in one fit but not the next.
"""

_ROWS_PER_CLUMP, _SPARE = 80_000, (2, 24)  # a solve has room for spare eigenvectors, since a second costs more
_MOST_OPENED = 1000  # islands, the largest first. A real graph may have very many pairs
_SOLVES = 4
_FAINTEST = 0.1  # an opened component's coordinates weigh as their eigenvalues, so that its clusters show, or as this
_LEAKED = 1e-3  # of an eigenvector's weight may lie on other components than its own, from the solver's tolerance


@dataclass(frozen=True)
class Opened:
    """A component that the graph's eigenvectors leave on one point, with its own added around that point."""

    rows: Array
    place: Array  # (dim,)
    values: Array  # (dim,) its own eigenvalues


@dataclass(frozen=True)
class Coordinates:
    vectors: Array  # (n, dim) float32; before any is opened, each column has mean 0 and mean square 1 under the masses
    values: Array  # (dim,)
    residual: float
    opened: list[Opened]


def spectral_coordinates(problem: Problem, matrix: Matrix, mass: Array, *, gram: bool = False) -> Coordinates:
    """ψ = u / √mass for the leading eigenvectors u of an `Operator` whose trivial vector is √mass.

    Components come first: μ = 1 is repeated, and its coordinates tell them apart. Every further eigenvector lives on
    one component, so some may get none. Unless the textbook's answer is wanted, those are opened. So are the islands,
    which are left out of the problem and placed beside their nearest rows.
    """
    mainland, members = problem.graph.mainland, members_of(problem.graph.component)
    vectors = np.zeros((len(mainland), problem.dim), np.float32)
    values, residual, held = _solve_mainland(problem, matrix, mass, members, vectors, gram=gram)

    def opened(collapsed: list[Array], placed: Array) -> list[Opened]:
        if problem.textbook or not collapsed:
            return []
        return [
            _open(problem, matrix[rows][:, rows], mass[rows], rows, radius, vectors, gram=gram)
            for rows, radius in zip(collapsed, room_around(vectors, collapsed, placed), strict=True)
        ]

    parts, islands = opened([members[at] for at in np.flatnonzero(held < _LEAKED)], mainland), members[len(held) :]
    places = island_places(problem.corpus.vectors, islands, mainland, vectors, problem.seed)
    for island, place in zip(islands, places, strict=True):
        vectors[island] = place
    parts += opened(islands[:_MOST_OPENED], np.ones_like(mainland))
    parts += [Opened(rows, vectors[rows[0]].copy(), np.ones(problem.dim)) for rows in islands[_MOST_OPENED:]]
    return Coordinates(vectors, values, residual, parts)


def _solve_mainland(
    problem: Problem, matrix: Matrix, mass: Array, members: list[Array], vectors: Array, *, gram: bool
) -> tuple[Array, float, Array]:
    """Fills in `vectors`. Returns their eigenvalues, the residual, and how many of them each component holds."""
    graph, mainland = problem.graph, problem.graph.mainland
    if not mainland.all():
        matrix, mass = matrix[mainland][:, mainland], mass[mainland]
    rows, component = np.flatnonzero(mainland), graph.component[mainland]
    if len(rows) <= problem.dim:
        raise InputError(f"the graph joins {len(rows)} rows, too few for --dim {problem.dim}; lower --dim")
    mass = mass / mass.sum()
    shares = np.bincount(component, mass)
    places = contrasts(problem.corpus.vectors, members[: len(shares)], shares, problem.dim, problem.seed)
    apart, values = places.shape[1], np.ones(problem.dim)
    vectors[rows, :apart] = places[component]
    if apart == problem.dim:
        return values, 0.0, np.zeros(len(shares))
    operator = Operator(Square.of(matrix), gram, component, np.sqrt(mass / shares[component]))
    values[apart:], found, residual = _skipping_clumps(problem, operator, problem.dim - apart)
    held = np.bincount(component, squared_norms(found))
    found /= np.sqrt(mass)[:, None]
    vectors[rows, apart:] = found * signs(found)
    return values, residual, held


def _open(
    problem: Problem, matrix: Matrix, mass: Array, rows: Array, radius: float, vectors: Array, *, gram: bool
) -> Opened:
    """Spreads one component's `rows` of `vectors` by its own leading eigenvectors, up to `radius` from their place."""
    root, count = np.sqrt(mass / mass.sum()), min(problem.dim, len(rows) - 1)
    operator = Operator(Square.of(matrix), gram, np.zeros(len(rows), np.int32), root)
    own = largest_eigenpairs(operator, Wanted(count), problem.seed, problem.corpus.workers)
    offsets, place = own.vectors / root[:, None] * np.maximum(own.values, _FAINTEST), vectors[rows[0]].copy()
    vectors[rows] = place
    vectors[rows, :count] += offsets * signs(offsets) * (radius / np.sqrt(squared_norms(offsets).max()))
    return Opened(rows, place, np.append(own.values, np.ones(problem.dim - count)))


def _skipping_clumps(problem: Problem, operator: Operator, count: int) -> tuple[Array, Array, float]:
    """Where clumps leave too few eigenvectors, a further solve carries on below those already found."""

    def clumps(found: Spectrum) -> Array:
        weak = zip(found.vectors.T, (1 - found.values < WEAK) & (not problem.textbook), strict=True)
        return np.array([is_weak and _marks_a_clump(vector) for vector, is_weak in weak], bool)

    wanted = Wanted(count, int(np.clip(operator.matrix.size // _ROWS_PER_CLUMP, *_SPARE)), clumps)
    values, clump, residuals = np.empty(0), np.empty(0, bool), []
    for solve in range(_SOLVES):
        # A fresh start each time: the last one has nothing left of a repeated eigenvalue that it only partly found.
        more = largest_eigenpairs(operator, wanted, problem.seed + solve, problem.corpus.workers)
        clump = np.append(clump, clumps(more))
        values, vectors = np.append(values, more.values), more.vectors
        if operator.found is not None:
            vectors = np.hstack([operator.found, vectors])
        residuals.append(more.residual)
        operator, missing = replace(operator, found=vectors), count - int((~clump).sum())
        if missing <= 0 or not operator.available:
            break
        wanted = Wanted(missing, min(missing + int(clump.sum()) // 4 + _SPARE[0], _SPARE[1]), clumps)
    kept = np.sort(np.argsort(clump, kind="stable")[:count])
    if skipped := kept[-1] + 1 - count:
        problem.corpus.progress.note(f"Skipped {skipped} eigenvector(s) that each mark one small, weakly joined clump.")
    return values[kept], vectors[:, kept], max(residuals)


def _marks_a_clump(vector: Array) -> bool:
    held = np.append(0, np.cumsum(np.sort(vector**2)[::-1], dtype=np.float64))
    return any(held[int(rows * len(vector))] > weight for rows, weight in CLUMPS)
