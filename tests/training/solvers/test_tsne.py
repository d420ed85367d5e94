import numpy as np
import pytest
from scipy.sparse import csr_array, triu
from scipy.spatial.distance import squareform
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE
from sklearn.manifold._t_sne import _joint_probabilities, _kl_divergence
from sklearn.metrics import pairwise_distances

from eigenserve_train.solvers.repulsion import Repulsion
from eigenserve_train.solvers.tsne import attraction, optimise

ROWS = load_digits().data


def affinities(count):
    return _joint_probabilities(pairwise_distances(ROWS[:count], squared=True), min(10, count / 2), 0)


def exact(p, layout):
    """scikit-learn's divergence, and its gradient as a force on complex places."""
    divergence, gradient = _kl_divergence(layout.astype(float).ravel(), p, 1, len(layout), 2)
    return divergence, -gradient.view(complex) / 4


def error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize("count", [4, 300, 700])
@pytest.mark.parametrize(("size", "tolerance"), [(0.01, 0.005), (1, 0.005), (20, 0.08)])
def test_the_forces_are_the_exact_gradient(count, size, tolerance):
    p, layout = affinities(count), np.random.default_rng(0).normal(7, size, (count, 2)).astype(np.float32)
    places, push = layout.view(np.complex64)[:, 0], exact(np.zeros_like(p), layout)[1]
    edges = csr_array(triu(squareform(p)), dtype=np.float32)
    assert error(attraction(edges, places), exact(p, layout)[1] - push) < 1e-5
    assert error(Repulsion()(places), push) < tolerance
    assert error(Repulsion()(places.conj()), push) > 0.5


def test_the_layout_comes_near_exact_tsne_in_half_the_steps():
    p, start = affinities(300), np.random.default_rng(0).normal(size=(300, 2))
    theirs = TSNE(perplexity=10, method="exact", init=1e-4 * start, max_iter=500).fit_transform(ROWS[:300])
    ours = optimise(csr_array(squareform(p)), start, 0, settled=False)
    assert exact(p, ours)[0] < 1.1 * exact(p, theirs)[0] < exact(p, ours[::-1])[0] / 3


def test_a_kept_grid_follows_a_layout_that_grows_shrinks_and_moves():
    repulsion, layout = Repulsion(), np.random.default_rng(0).normal(size=(700, 2)).astype(np.float32)
    for size, shift in (1, 0), (1.05, 3), (4, 0), (0.01, 0):
        moved = size * layout + shift
        assert error(repulsion(moved.view(np.complex64)[:, 0]), exact(np.zeros(700 * 699 // 2), moved)[1]) < 0.02


def test_a_remote_row_in_the_start_does_not_stretch_the_layout():
    start = np.random.default_rng(0).normal(size=(700, 2))
    start[0] = 1e9
    p = squareform(affinities(700))
    p[0] = p[:, 0] = 0
    assert np.ptp(optimise(csr_array(p / p.sum()), start, 0, settled=True)) < 250
