import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from eigenserve.arrays import nrmse, rms
from eigenserve.errors import InputError
from eigenserve_train import GraphEmbedding, b_matching
from eigenserve_train.graphs.bmatching import BMatching
from eigenserve_train.methods import METHODS
from support import close, fit, sheet

ROWS, NEW = np.split(sheet(460), [400])
ROWS[7] = ROWS[3]
AMONG, FROM_NEW = cdist(ROWS, ROWS), cdist(NEW, ROWS)


@pytest.fixture(scope="module")
def model():
    return fit(AMONG, labels=ROWS[:, 0] > 0, input="distances", dim=2, refits=True)


@pytest.mark.parametrize("name", ["laplacian", "diffusion", "isomap", "lle", "sde", "bmatching"])
def test_euclidean_distances_give_the_embedding_of_the_rows(name):
    settings = {"graph": BMatching(), "neighbors": 10} if name == "bmatching" else {"method": METHODS[name]()}
    of_rows, given = fit(ROWS, dim=2, **settings), fit(AMONG, input="distances", dim=2, **settings)
    close(given.coordinates, of_rows.coordinates, 0.02)
    close(given.embed(FROM_NEW).embeddings, of_rows.embed(NEW).embeddings, 0.02)
    assert nrmse(given.embed(FROM_NEW[:, ::-1]).embeddings, of_rows.embed(NEW).embeddings) > 0.5


def test_islands_and_far_groups_are_laid_out_as_those_of_rows():
    rows = np.random.default_rng(0).normal(size=(1400, 10)) * [3, 2, *[1] * 8]
    rows[::130, -1] += 25
    known, new = rows[:1200], rows[1200:]
    of_rows, given = fit(known, dim=3, neighbors=8), fit(cdist(known, known), input="distances", dim=3, neighbors=8)
    assert any("set apart" in note for note in given.manifest.notes)
    close(given.embed(cdist(new, known)).embeddings, of_rows.embed(new).embeddings, 0.02)


def test_neighbours_are_those_of_brute_force_in_the_users_units(model):
    found = model.neighbors(FROM_NEW, 5)
    np.testing.assert_allclose(found.distances, np.sort(FROM_NEW)[:, :5], rtol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(FROM_NEW, found.rows, 1), found.distances, rtol=1e-5)
    assert np.mean(found.predicted == (NEW[:, 0] > 0)) > 0.85


def test_a_row_may_name_only_its_nearest(model):
    nearest = FROM_NEW.argsort()[:, :60]
    records = [dict(zip(ids.tolist(), row[ids], strict=True)) for ids, row in zip(nearest, FROM_NEW, strict=True)]
    close(model.embed(records).embeddings, model.embed(FROM_NEW).embeddings, 0.01)
    few = model.neighbors([{"5": 0.1, "9": 0.05}, {"nobody": 1}], 3)
    assert few.ids.tolist() == [[9, 5, None], [None] * 3]
    assert few.outlier.tolist() == [False, True] and few.p_value[1] == 0


def test_a_remote_row_is_an_outlier_and_error_bars_are_those_of_rows(model):
    usual, remote = model.embed(FROM_NEW), model.embed(cdist(NEW + 1, ROWS))
    assert usual.outlier.mean() < 0.1 and remote.outlier.all()
    assert 0.5 < rms(usual.expected_error) / rms(fit(ROWS, dim=2, refits=True).embed(NEW).expected_error) < 2
    assert model.shift(cdist(NEW + 0.1, ROWS)).shifted and not model.shift(FROM_NEW).shifted


def test_it_follows_scikit_learns_conventions():
    labels, embedding = ROWS[:, 0] > np.median(ROWS[:, 0]), GraphEmbedding(2, metric="precomputed")
    assert cross_val_score(make_pipeline(embedding, SVC()), AMONG[:150, :150], labels[:150], cv=2).mean() > 0.7
    sparse = make_pipeline(KNeighborsTransformer(n_neighbors=40), embedding).fit(ROWS)
    close(sparse.transform(NEW), fit(ROWS, dim=2).embed(NEW).embeddings, 0.05)


@pytest.mark.parametrize("saved", [np.triu, np.tril, csr_array, lambda full: full * 1e-30, np.float32])
def test_other_ways_to_save_a_matrix_give_the_same(saved):
    among = AMONG[10:110, 10:110]
    close(
        fit(saved(among), input="distances", dim=2).coordinates, fit(among, input="distances", dim=2).coordinates, 1e-3
    )


def test_directions_that_differ_are_averaged_and_said_to_be():
    tilt = np.triu(np.ones((100, 100)), 1) / 5
    among = AMONG[10:110, 10:110]
    tilted = fit(among * (1 + tilt - tilt.T), input="distances", dim=2)
    close(tilted.coordinates, fit(among, input="distances", dim=2).coordinates, 1e-3)
    assert "not symmetric" in tilted.manifest.notes[0]


@pytest.mark.parametrize(
    ("matrix", "kind", "cause"),
    [
        (AMONG[:, :300], "distances", "not square"),
        (AMONG - 0.5, "distances", "negative"),
        (np.corrcoef(ROWS), "affinities", "negative"),
        (np.exp(-AMONG), "distances", "similarities"),
        (np.exp(-AMONG) - np.eye(400), "distances", "similarities"),
        ((AMONG < 0.4) - np.eye(400), "distances", "zeros between rows that are not equal"),
        (AMONG[::-1], "distances", "diagonal must be 0|similarities"),
        (AMONG, "affinities", "as distances are"),
        (np.eye(20), "affinities", "no edge"),
    ],
)
def test_a_wrong_matrix_is_refused_by_its_cause(matrix, kind, cause):
    with pytest.raises(InputError, match=cause):
        fit(matrix, input=kind)


def test_what_needs_columns_is_refused(model):
    for call, cause in (lambda: model.embed(NEW), "each of its 400"), (lambda: model.match_batch(FROM_NEW), "columns"):
        with pytest.raises(InputError, match=cause):
            call()
    with pytest.raises(InputError, match="work on columns"):
        GraphEmbedding(metric="precomputed", supervised=True).fit(AMONG)


def test_a_matching_of_distances_or_weights_is_that_of_the_rows():
    rows, among = ROWS[10:70], AMONG[10:70, 10:70]
    expected = b_matching(rows, 3)
    for found in b_matching(among, 3, metric="precomputed"), b_matching(20 - among**2, 3, metric="affinity"):
        assert (found.adjacency != expected.adjacency).nnz == 0
    assert b_matching(among, 3, metric="precomputed").cost == pytest.approx(expected.cost, rel=1e-5)


def test_a_square_matrix_without_input_is_pointed_out():
    assert any("--input distances" in note for note in fit(AMONG[:40, :40], dim=2).manifest.notes)
    assert not fit(sheet(40, width=40), dim=2).manifest.notes
