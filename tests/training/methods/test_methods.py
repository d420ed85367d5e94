import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn import manifold
from sklearn.datasets import make_swiss_roll

from eigenserve_train import b_matching
from eigenserve_train.graphs.bmatching import BMatching
from eigenserve_train.methods import METHODS
from eigenserve_train.methods.diffusion import Diffusion
from eigenserve_train.methods.isomap import Isomap
from eigenserve_train.methods.lle import Lle
from eigenserve_train.methods.sde import Sde
from support import angle, close, fit, graph_of, rigid_map, sheet


def kernel_by_hand(queries, rows, k):
    """The documented kernel, by brute force."""

    def tapered(distances):
        ordered = np.sort(distances, axis=1)
        return ordered[:, [-(-k // 6)]], ordered[:, [k + 1]]

    distances, among = cdist(queries, rows), cdist(rows, rows)
    (plateau, radius), (theirs, their_radius) = tapered(distances), tapered(among)
    both = np.clip((radius - distances) / (radius - plateau), 0, 1)
    both += np.clip((their_radius.T - distances) / (their_radius - theirs).T, 0, 1)
    return both / 2 * np.minimum(1, 2 * distances / np.sort(among, axis=1)[:, 1])


@pytest.mark.parametrize("size", [300, 1500])
def test_laplacian_spans_scikit_learns_on_the_same_graph(size):
    model = fit(rows := sheet(size), dim=4, neighbors=12)
    kernel = kernel_by_hand(rows, rows, 12)
    assert np.allclose(graph_of(model), kernel, atol=1e-3)
    theirs = manifold.spectral_embedding((kernel + kernel.T) / 2, n_components=4, random_state=0)
    assert angle(model.coordinates, theirs) < 2e-3
    assert angle(np.random.default_rng(0).permutation(model.coordinates), theirs) > 1
    assert np.average(model.coordinates**2, 0, kernel.sum(1)) == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(("alpha", "time"), [(0, 0), (0.5, 3), (1, 1)])
def test_diffusion_maps_agree_with_a_dense_computation(alpha, time):
    rows, new = sheet(700), sheet(100, seed=1)
    model, kernel = fit(rows, dim=3, neighbors=15, method=Diffusion(alpha, time)), kernel_by_hand(rows, rows, 15)
    density = kernel.sum(axis=1) ** alpha
    kernel /= np.outer(density, density)
    values, vectors = scipy.linalg.eigh(kernel, np.diag(kernel.sum(axis=1)), subset_by_index=(696, 698))
    values, exact = values[::-1], vectors[:, ::-1] * np.sqrt(kernel.sum()) * values[::-1] ** time
    exact *= np.sign((exact * model.coordinates).sum(axis=0))
    close(model.coordinates, exact, 1e-3)
    step = kernel_by_hand(new, rows, 15) / density
    close(model.embed(new).embeddings, step / step.sum(axis=1, keepdims=True) @ exact / values, 1e-3)


@pytest.mark.parametrize("size", [400, 1200])
@pytest.mark.parametrize("name", ["isomap", "lle"])
def test_isomap_and_lle_agree_with_scikit_learn(name, size):
    rows, new = sheet(size), sheet(100, seed=1)
    if name == "isomap":
        method, theirs, scale = Isomap(landmarks=size), manifold.Isomap(n_neighbors=12), 1
    else:
        method, theirs, scale = Lle(), manifold.LocallyLinearEmbedding(n_neighbors=12, eigen_solver="dense"), size**0.5
    model, fitted = fit(rows, dim=2, neighbors=12, method=method), theirs.fit_transform(rows) * scale
    turned = rigid_map(model.coordinates, fitted)
    close(turned(model.coordinates), fitted, 1e-3)
    close(turned(model.embed(new).embeddings), theirs.transform(new) * scale, 1e-3)


@pytest.mark.parametrize("method", [Isomap(), Sde()], ids=["isomap", "sde"])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_swiss_roll_is_unrolled(method, seed):
    rows, turn = make_swiss_roll(2300, random_state=seed)
    flat = np.column_stack([(turn * np.hypot(1, turn) + np.arcsinh(turn)) / 2, rows[:, 1]])
    flat -= flat.mean(axis=0)
    model = fit(rows[:2000], dim=2, neighbors=12, method=method)
    turned = rigid_map(model.coordinates, flat[:2000])
    close(turned(model.coordinates), flat[:2000], 0.08)
    close(turned(model.embed(rows[2000:]).embeddings), flat[2000:], 0.08)
    assert np.linalg.norm(rigid_map(rows[:, ::2], flat)(rows[:, ::2]) - flat) > 0.5 * np.linalg.norm(flat)


def test_the_exact_sdp_pulls_a_crumpled_loop_into_a_regular_polygon():
    # 24 steps of equal length on a closed curve. Kept edge lengths allow no larger trace than the polygon's.
    turn = 2 * np.pi * np.arange(24) / 24
    rows = np.column_stack([np.cos(turn), np.sin(turn), 0.3 * np.cos(3 * turn), 0.3 * np.sin(3 * turn)])
    side = np.linalg.norm(rows[1] - rows[0])
    places = fit(rows, dim=2, neighbors=2, graph=BMatching(), method=Sde()).coordinates
    assert np.linalg.norm(places - np.roll(places, 1, 0), axis=1) == pytest.approx(side, rel=2e-3)
    assert np.linalg.norm(places, axis=1) == pytest.approx(side / 2 / np.sin(np.pi / 24), rel=2e-3)


def test_alternation_reports_each_round_and_keeps_the_best():
    rows = sheet(36) + 0.1 * np.random.default_rng(0).normal(size=(36, 6))
    model = fit(rows, dim=1, neighbors=4, graph=BMatching(), method=Sde(rounds=2))
    costs = [float(cost) for cost in model.manifest.notes[-1].split(": ")[1].split(". Kept")[0].split(", ")]
    assert len(set(costs)) > 1
    assert 1 - sum(model.manifest.graph["spectrum"]) == pytest.approx(min(costs), abs=1e-4)


def test_the_bmatching_graph_is_the_matching_and_keeps_hubs_down_out_of_sample():
    rows, new = np.random.default_rng(0).normal(size=(2, 500, 60))
    model = fit(rows, dim=3, neighbors=6, graph=BMatching())
    assert angle(model.coordinates, np.linalg.eigh(b_matching(rows, 6).adjacency.toarray())[1][:, -4:-1]) < 1e-3
    points = model.preprocessing.project(model.preprocessing.standardize(new))
    chosen = model.nystrom.rule.nearest(model.nystrom.index, points).ids
    assert np.bincount(chosen.ravel()).max() < np.bincount(model.neighbors(new, 6).rows.ravel()).max() / 3


def test_train_lets_one_row_be_short_when_the_total_is_odd():
    model = fit(sheet(101), dim=2, neighbors=5, graph=BMatching())
    assert model.manifest.graph["edges"] == 252
    assert "has 4 neighbours" in model.manifest.notes[0]


@pytest.mark.parametrize("count", [1000, 1500])
@pytest.mark.parametrize("method", ["laplacian", "diffusion", "isomap", "lle"])
def test_default_neighbours_unroll_the_textbook_swiss_roll(method, count):
    rows, along = make_swiss_roll(count, random_state=0)
    coordinates = fit(rows, dim=2, method=METHODS[method]()).coordinates
    assert max(abs(spearmanr(column, along).statistic) for column in coordinates.T) > 0.97
