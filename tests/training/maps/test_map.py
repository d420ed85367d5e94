import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

from eigenserve import Model
from eigenserve.arrays import nrmse
from eigenserve.errors import InputError
from eigenserve_train import GraphEmbedding
from eigenserve_train.graphs import thinned
from eigenserve_train.methods import tsne
from support import close, command, fit, sheet


def test_the_map_keeps_neighbours_better_than_two_eigenvectors(model, seen):
    lost_on_the_map, lost_by_two = (1 - trustworthiness(seen, each) for each in (model.map, model.coordinates[:, :2]))
    assert lost_on_the_map < min(0.02, lost_by_two / 3)


def test_new_rows_land_among_their_kind_and_training_rows_on_their_own_place(model, digits, seen, unseen):
    voters = KNeighborsClassifier(10).fit(model.map, digits["digit"][: len(seen)])
    assert voters.score(model.neighbors(unseen).map, digits["digit"][len(seen) :]) > 0.95
    found = model.neighbors(seen)
    close(found.map, model.map, 1e-4)
    assert np.array_equal(found.cluster, model.clusters)


@pytest.mark.parametrize(("k", "space"), [(1, "input"), (40, "input"), (3, "embedding")])
def test_a_rows_place_depends_on_no_option_and_no_batch(model, unseen, k, space):
    wanted, found = model.neighbors(unseen), model.neighbors(np.tile(unseen, (2, 1)), k, space)
    close(found.map[: len(unseen)], wanted.map, 1e-3)
    assert np.array_equal(found.cluster[: len(unseen)], wanted.cluster)
    close(model.neighbors(unseen[7], k, space).map, wanted.map[7:8], 1e-5)
    assert model.neighbors([], k, space).map.shape == (0, 2)


def test_one_seed_gives_one_map(seen):
    first, again, other = (fit(seen[:200], map=True, seed=seed) for seed in (0, 0, 1))
    assert again.id == first.id
    assert not np.array_equal(first.map, other.map)


def test_large_data_lays_out_a_sample_and_places_the_rest(monkeypatch):
    monkeypatch.setattr(thinned, "WHOLE_ROWS", 500)
    monkeypatch.setattr(thinned, "SAMPLE_ROWS", 300)
    rows, kinds = make_blobs([1000, 1000, 1000, 5], 8, centers=20 * np.eye(4, 8), shuffle=False, random_state=0)
    model = fit(rows, map=True)
    assert adjusted_rand_score(kinds, model.clusters) == 1
    apart = cdist(model.map, model.map) + np.diag(np.full(len(rows), np.inf))
    assert np.array_equal(kinds[apart.argmin(axis=1)], kinds)


def test_an_aligned_refit_keeps_the_maps_look_and_the_clusters_numbers(bundle, model, digits, unseen):
    refreshed, later = digits.iloc[400:2700, :64], unseen[100:]
    wanted = model.neighbors(later)
    found = fit(refreshed, map=True, align_to=bundle, seed=1).neighbors(later)
    close(found.map, wanted.map, 0.25)
    assert np.mean(found.cluster == wanted.cluster) > 0.7
    assert nrmse(found.map[::-1], wanted.map) > 1


def test_tsne_as_the_method_is_the_map(seen, unseen):
    model = fit(seen[:300], method=tsne.Tsne(), map=True)
    assert np.array_equal(model.coordinates, model.map)
    close(model.embed(unseen).embeddings, model.neighbors(unseen).map, 1e-6)
    with pytest.raises(InputError, match="leave --dim out"):
        fit(seen[:300], method=tsne.Tsne(), dim=3)


def test_no_map_and_the_estimator_skip_the_layout(tmp_path, monkeypatch):
    monkeypatch.setattr(tsne, "optimise", None)
    np.save(tmp_path / "rows.npy", sheet(60))
    command("train", tmp_path / "rows.npy", "-o", tmp_path / "model", "--no-network", "--no-map")
    for model in Model.load(tmp_path / "model"), GraphEmbedding(2, network=False).fit(sheet(60)).model_:
        found = model.neighbors(sheet(3))
        assert (model.map, model.clusters, found.map, found.cluster) == (None,) * 4


@pytest.mark.parametrize(
    "rows",
    [sheet(4), np.arange(30.0)[:, None], np.eye(12), np.eye(600)],
    ids=["four", "a line", "all tied", "many tied"],
)
def test_awkward_data_gets_a_map(rows):
    model = fit(rows, dim=1, map=True)
    assert np.isfinite(model.map).all()
    assert len(np.unique(model.map, axis=0)) == len(rows)
