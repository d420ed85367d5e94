import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis.strategies import integers
from scipy.sparse import block_diag, csr_array, csr_matrix
from scipy.spatial.distance import cdist
from sklearn.manifold import SpectralEmbedding
from sklearn.metrics import adjusted_rand_score

from eigenserve.arrays import rms
from eigenserve.errors import InputError
from eigenserve_train import GraphEmbedding
from eigenserve_train.graphs import thinned
from eigenserve_train.graphs.bmatching import BMatching
from eigenserve_train.methods import METHODS
from graphs import communities, edge_frame
from support import angle, close, fit, sheet

WHOLE, KIND = communities(750, inside=0.08, across=0.002)
KNOWN, NEW = WHOLE[:600][:, :600], WHOLE[600:][:, :600]


@pytest.fixture(scope="module")
def model():
    return fit(KNOWN, labels=KIND[:600], input="affinities", dim=2, map=True, refits=True)


@pytest.mark.parametrize("weights", [KNOWN, np.exp(-cdist(*[sheet(200)] * 2, "sqeuclidean"))], ids=["sparse", "dense"])
def test_the_textbooks_embedding_is_scikit_learns(weights):
    ours = GraphEmbedding(2, metric="affinity", textbook=True).fit_transform(weights)
    theirs = SpectralEmbedding(2, affinity="precomputed", random_state=0).fit_transform(csr_matrix(weights))
    assert angle(ours, theirs) < 0.01 < 1 < angle(ours, theirs[::-1] ** 2)


def test_a_new_node_is_placed_by_equation_one(model):
    expected = NEW @ model.coordinates / NEW.sum(axis=1)[:, None] / model.manifest.graph["spectrum"]
    close(model.embed(NEW).embeddings, expected, 1e-5)
    close(model.embed(KNOWN).embeddings, model.coordinates, 1e-3)


@settings(max_examples=10)
@given(integers(0, 140), integers(1, 9))
def test_a_nodes_answer_is_the_same_in_any_form_and_any_batch(model, start, count):
    rows, whole = NEW[start : start + count], model.neighbors(NEW, 3)
    records = [{str(at): row[at] for at in np.flatnonzero(row)} for row in rows.toarray()]
    for form in rows, rows.toarray(), records:
        found = model.neighbors(form, 3)
        assert found.ids.tolist() == whole.ids[start : start + count].tolist()
        np.testing.assert_allclose(found.p_value, whole.p_value[start : start + count], rtol=1e-6)


def test_new_nodes_get_their_community_and_a_place_in_it(model):
    found = model.neighbors(NEW, 3)
    assert np.mean(found.predicted == KIND[600:]) > 0.9
    assert adjusted_rand_score(found.cluster, KIND[600:]) > 0.9
    assert np.mean(KIND[cdist(found.map, model.map).argmin(axis=1)] == KIND[600:]) > 0.9
    np.testing.assert_allclose(found.distances[:, 0], 1 / NEW.max(axis=1).toarray(), rtol=1e-5)


def test_random_edges_and_none_are_outliers_and_real_ones_seldom(model):
    random = np.random.default_rng(1)
    assert model.embed(NEW).outlier.mean() < 0.07
    assert np.median(model.embed([dict.fromkeys(random.choice(600, 20).tolist(), 2) for _ in range(50)]).p_value) < 0.03
    alone, found = model.embed([{}, {"stranger": 1}]), model.neighbors({})
    assert alone.outlier.all() and (alone.expected_error == 1).all() and (alone.embeddings == model.centre).all()
    assert (found.predicted[0], found.cluster[0]) == (None, -1)


def test_error_bars_are_near_what_a_refit_shows(model):
    refit = np.column_stack([fit(WHOLE[:640][:, :640], input="affinities", dim=4).coordinates, np.ones(640)])
    truth, placed = refit[600:] @ np.linalg.lstsq(refit[:600], model.coordinates)[0], model.embed(NEW[:40])
    assert 0.3 < rms(np.linalg.norm(placed.embeddings - truth, axis=1) / model.spread) / rms(placed.expected_error) < 3


@pytest.mark.parametrize("name", ["diffusion", "isomap", "sde", "tsne", "bmatching", "knn"])
def test_every_method_that_has_a_meaning_keeps_the_communities(name):
    chosen = {"method": METHODS[name]()} if name in METHODS else {"neighbors": 5}
    chosen |= {"graph": BMatching()} if name == "bmatching" else {}
    weights, kind = communities(330, inside=0.2, across=0.002)
    model = fit(weights[:270][:, :270], input="affinities", dim=2, refits=name == "isomap", **chosen)
    placed = model.embed(weights[270:][:, :270]).embeddings
    assert np.mean(kind[cdist(placed, model.coordinates).argmin(axis=1)] == kind[270:]) > 0.85
    assert name != "bmatching" or model.manifest.graph["largest_degree"] == 5


def test_lle_and_a_cluster_are_refused():
    with pytest.raises(InputError, match="distance between every two rows"):
        fit(KNOWN, input="affinities", method=METHODS["lle"]())
    with pytest.raises(InputError, match="--scheduler covers only rows"):
        GraphEmbedding(metric="affinity")._settings().require_distributed(edges=False)


def test_isolated_nodes_islands_and_loops_leave_the_rest_as_it_was(model):
    star = csr_array(np.pad(np.ones((1, 3)), ((0, 3), (1, 0))))
    odd = block_diag([KNOWN, star + star.T, np.ones((2, 2)), np.zeros((1, 1))], "csr")
    with_them = fit(odd, input="affinities", dim=2)
    assert angle(with_them.coordinates[:600], model.coordinates) < 0.01
    assert np.isfinite(with_them.coordinates).all() and with_them.embed({606: 1}).outlier[0]
    assert all(word in " ".join(with_them.manifest.notes) for word in ("self-loop", "isolated", "islands"))


def test_a_refit_keeps_the_frame_by_ids(tmp_path):
    old = fit(edge_frame(KNOWN), tmp_path / "old", input="edges", dim=2, map=True)
    new = fit(edge_frame(WHOLE)[::-1], input="edges", align_to=tmp_path / "old", map=True)
    by_id = [
        pd.DataFrame(np.c_[it.coordinates, it.clusters], it.catalog.names(np.arange(it.width))) for it in (old, new)
    ]
    close(by_id[1].loc[by_id[0].index, :1], by_id[0].loc[:, :1], 0.15)
    assert np.mean(by_id[1].loc[by_id[0].index, 2] == by_id[0][2]) > 0.95


def test_a_large_graphs_map_is_of_a_sample(monkeypatch):
    monkeypatch.setattr(thinned, "WHOLE_ROWS", 400)
    monkeypatch.setattr(thinned, "SAMPLE_ROWS", 300)
    apart = cdist(*[fit(KNOWN, input="affinities", dim=2, map=True).map] * 2) + np.diag(np.full(600, np.inf))
    assert np.mean(KIND[apart.argmin(axis=1)] == KIND[:600]) > 0.95


def test_the_network_learns_the_users_graph_from_the_columns():
    """The first column, which would decide a graph of the rows, has nothing to do with this one."""
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(0, 4, 750), np.eye(3)[KIND] + random.normal(0, 0.2, (750, 3))])
    fitted = GraphEmbedding(2, scale="none").fit(rows[:600], edges=KNOWN)
    of_graph, placed = fit(KNOWN, input="affinities", dim=2), fitted.model_.embed(rows[600:])
    close(fitted.embedding_, of_graph.coordinates, 1e-4)
    errors = np.linalg.norm(placed.embeddings - of_graph.embed(NEW).embeddings, axis=1) / of_graph.spread
    assert rms(errors) < 0.5 and 0.5 < rms(errors) / rms(placed.expected_error) < 2
    assert placed.count("dnn") > 135
