from contextlib import closing

import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from eigenserve.errors import ConvergenceError
from eigenserve_train.execution.workers import Threads
from eigenserve_train.graphs.base import components
from eigenserve_train.solvers import chebyshev, eigen
from eigenserve_train.solvers.operators import Operator, Wanted
from eigenserve_train.solvers.sparse import Square, scaled
from support import angle


def solve(adjacency, count, threads=2, found=None, **spare):
    adjacency = sparse.csr_array(adjacency, dtype=float, copy=True)
    degrees, component = adjacency.sum(axis=1), components(adjacency)
    matrix, trivial = scaled(adjacency, degrees**-0.5), np.sqrt(degrees / np.bincount(component, degrees)[component])
    with closing(Threads(threads)) as workers:
        return eigen.largest_eigenpairs(
            Operator(Square.of(matrix), False, component, trivial, found), Wanted(count, **spare), 0, workers
        ), matrix


def ring(size):
    step = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size)
    return step + step.T


def cloud(size, seed):
    joined = kneighbors_graph(np.random.default_rng(seed).normal(size=(size, 5)) * [3, 2, 2, 1, 1], 10)
    return joined + joined.T


@pytest.mark.parametrize("sizes", [[200], [1200], [500, 400, 300]])
def test_agrees_with_a_dense_solver(sizes):
    found, matrix = solve(sparse.block_diag([cloud(size, seed) for seed, size in enumerate(sizes)]), 8)
    values, vectors = np.linalg.eigh(matrix.toarray())
    values, vectors = values[::-1][len(sizes) :], vectors[:, ::-1][:, len(sizes) :]
    assert np.allclose(found.values, values[:8], atol=1e-6)
    assert angle(found.vectors, vectors[:, :8]) < 5e-3
    assert angle(found.vectors, vectors[:, 1:9]) > 1
    residuals = np.linalg.norm(matrix @ found.vectors - found.vectors * found.values, axis=0)
    assert residuals.max() == pytest.approx(found.residual, abs=1e-6)


@pytest.mark.parametrize(("marked", "returned"), [([], 5), ([1, 5], 7), ([0, 1, 2, 3, 4], 8)])
def test_spare_eigenvectors_are_found_only_in_place_of_those_passed_over(marked, returned):
    found, matrix = solve(
        cloud(1200, 0), 5, spare=3, passed_over=lambda found: np.isin(np.arange(len(found.values)), marked)
    )
    values, vectors = np.linalg.eigh(matrix.toarray())
    assert np.allclose(found.values, values[::-1][1 : 1 + returned], atol=1e-6)
    assert angle(found.vectors, vectors[:, ::-1][:, 1 : 1 + returned]) < 5e-3


def test_no_repeated_eigenvalue_of_a_regular_graph_is_missed():
    side, turn = 12, np.cos(2 * np.pi * np.arange(12) / 12)
    torus = sparse.kronsum(sparse.kronsum(ring(side), ring(side)), ring(side))
    exact = np.sort((turn[:, None, None] + turn[:, None] + turn).ravel() / 3)[::-1]
    for count in 4, 10, 20:  # the eigenvalues come 6, 12 and 8 times
        assert np.allclose(solve(torus, count)[0].values, exact[1 : count + 1], atol=1e-6)


def test_a_long_curve_converges_despite_its_tiny_gaps():
    found, _ = solve(ring(20_000), 6)
    assert np.allclose(
        1 - found.values, 1 - np.cos(2 * np.pi * np.array([1, 1, 2, 2, 3, 3]) / 20_000), rtol=1e-5, atol=0
    )


def test_the_number_of_threads_does_not_matter():
    one, three = (solve(cloud(1500, 0), 6, threads)[0] for threads in (1, 3))
    assert np.allclose(np.abs(one.vectors.T @ three.vectors), np.eye(6), atol=1e-4)


def test_a_spent_budget_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(chebyshev, "MAX_PRODUCTS", 9)
    with pytest.raises(ConvergenceError, match="--neighbors"):
        solve(cloud(1500, 0), 6)


@pytest.mark.parametrize(
    "adjacency", [cloud(200, 0), cloud(1500, 0), ring(1500)], ids=["dense", "filtered", "inverted"]
)
def test_a_second_solve_carries_on_below_the_first(adjacency):
    first, matrix = solve(adjacency, 6)
    second, _ = solve(adjacency, 8, found=first.vectors)
    values, vectors = (part[..., -2::-1] for part in np.linalg.eigh(matrix.toarray()))
    assert np.allclose(second.values, values[6:14], atol=1e-6)
    assert angle(second.vectors, vectors[:, 6:14]) < 5e-3
    assert angle(second.vectors, vectors[:, :8]) > 1
    assert np.abs(first.vectors.T @ second.vectors).max() < 1e-4
