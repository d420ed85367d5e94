import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.spatial.distance import pdist, squareform
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigenserve.errors import InputError
from eigenserve_train import BMatchingClassifier, b_matching
from eigenserve_train.solvers.matching import solving


def on_the_complete_graph(rows, b, integral=True):
    ends, costs = np.triu_indices(len(rows), 1), pdist(rows, "sqeuclidean")
    incidence = sparse.csr_array((np.ones(2 * len(costs)), (np.hstack(ends), np.tile(np.arange(len(costs)), 2))))
    options = {"integrality": int(integral), "bounds": Bounds(0, 1), "options": {"mip_rel_gap": 0}}
    return milp(costs, constraints=LinearConstraint(incidence, b, b), **options).fun


def checked(rows, b):
    found = b_matching(rows, b)
    adjacency = found.adjacency.toarray()
    assert np.array_equal(adjacency, adjacency.T)
    assert set(adjacency.ravel()) <= {0, 1}
    assert not adjacency.diagonal().any()
    assert set(adjacency.sum(axis=1)) == {b}
    assert found.cost == pytest.approx(squareform(adjacency) @ pdist(rows, "sqeuclidean"), rel=1e-9)
    return found


def drawn(size, shape, seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(size, 3))
    if shape == "clumps":
        rows += 30 * random.normal(size=(5, 3))[random.integers(5, size=size)]
    if shape == "outliers":
        rows[:2] *= 300
    return np.rint(rows) if shape == "ties" else rows


@given(
    st.integers(2, 70), st.integers(1, 7), st.sampled_from(["cloud", "clumps", "outliers", "ties"]), st.integers(0, 99)
)
@example(200, 3, "cloud", 0)
@example(199, 4, "clumps", 0)
@example(8, 7, "cloud", 0)
def test_the_cost_is_the_complete_graphs_optimum(size, b, shape, seed):
    b = min(b, size - 1)
    rows = drawn(size + size * b % 2, shape, seed)
    found, best = checked(rows, b), on_the_complete_graph(rows, b)
    assert found.cost == pytest.approx(best, rel=1e-7, abs=1e-9)
    assert best * (1 - 1e-6) - 1e-6 <= found.lower_bound <= best * (1 + 1e-9) + 1e-12


@pytest.mark.parametrize("shape", ["cloud", "clumps", "outliers", "ties"])
@pytest.mark.parametrize("b", [1, 4, 5])
def test_without_the_milp_the_bound_is_the_lps_and_the_cost_is_near_the_optimum(monkeypatch, shape, b):
    monkeypatch.setattr(solving, "OPTIMAL_ROWS", 0)
    rows = drawn(80, shape, 1)
    found, relaxed = checked(rows, b), on_the_complete_graph(rows, b, integral=False)
    assert relaxed * (1 - 1e-3) - 1e-3 <= found.lower_bound <= relaxed * (1 + 1e-9) + 1e-12
    best = on_the_complete_graph(rows, b)
    assert best * (1 - 1e-9) <= found.cost <= 1.15 * best


def test_far_outliers_small_clumps_and_duplicates_still_solve():
    random = np.random.default_rng(0)
    rows = random.normal(size=(2000, 20))
    assert checked(rows, 6).gap < 1e-3
    rows[:3] *= 1e6
    rows[3:8] = rows[3:8] * 1e-3 + 1000
    rows[8:100] = rows[8]
    assert checked(rows, 6).gap < 1e-3
    assert checked(np.zeros((400, 2)), 3).cost == 0


@pytest.mark.parametrize(("size", "b", "message"), [(7, 3, "odd"), (6, 6, "from 1 to 5"), (6, 0, "from 1 to 5")])
def test_impossible_degrees_are_explained(size, b, message):
    with pytest.raises(InputError, match=message):
        b_matching(drawn(size, "cloud", 0), b)


@parametrize_with_checks([BMatchingClassifier()])
def test_the_classifier_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_the_classifier_beats_knn_where_hubs_mislead():
    random, labels = np.random.default_rng(0), np.arange(800) % 2
    rows = random.normal(size=(800, 200)) * (1 + 0.2 * labels[:, None]) + 0.25 * labels[:, None]
    ours, knn = (kind.fit(rows[:400], labels[:400]) for kind in (BMatchingClassifier(9), KNeighborsClassifier(9)))
    assert ours.score(rows[400:], labels[400:]) > knn.score(rows[400:], labels[400:]) + 0.1
