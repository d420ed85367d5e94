"""Nyström's error bars, against refits that the model never saw."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from eigenserve.arrays import rms
from eigenserve.bundle.reading import read_bundle
from eigenserve.engines.extensions.scatter import scatter
from eigenserve_train.graphs import GRAPHS
from eigenserve_train.methods import METHODS
from eigenserve_train.output.evaluation import row_errors
from support import fit, sheet


@pytest.mark.parametrize("method", ["laplacian", "isomap"])
def test_the_error_bar_is_the_distance_from_a_refit(seen, unseen, method):
    known, settings, truths = seen[:600], {"method": METHODS[method]()}, []
    model = fit(known, refits=True, effort="normal", **settings)
    for part in np.split(unseen[:144], 12):
        exact = np.column_stack([fit(np.vstack([known, part]), dim=20, **settings).coordinates, np.ones(612)])
        truths.append(exact[600:] @ np.linalg.lstsq(exact[:600], model.coordinates)[0])
    answer = model.embed(unseen[:144])
    errors = row_errors(answer.embeddings, np.vstack(truths), model.spread)
    assert 0.6 < rms(errors) / rms(answer.expected_error) < 1.6
    assert spearmanr(errors, answer.expected_error).statistic > 0.2 or method == "isomap"


def test_each_row_has_the_error_bar_of_the_engine_that_answered(model, server, unseen):
    network, exact = (model.embed(unseen, engine).expected_error for engine in ("dnn", "nystrom"))
    assert rms(exact) < 0.7 * rms(network)
    answer = model.embed(unseen, max_error=(limit := float(np.median(network))))
    wanted = np.where(answer.engines == "dnn", network, exact)
    assert 100 < answer.count("dnn") < 300
    assert answer.expected_error == pytest.approx(wanted, rel=1e-3)
    assert server.embed(unseen, max_error=limit).json()["expected_error"] == pytest.approx(wanted, rel=1e-3)
    alone = [model.embed(row, "nystrom").expected_error.item() for row in unseen[:20]]
    assert alone == pytest.approx(exact[:20], rel=1e-3)


def test_the_error_bar_grows_to_1_away_from_the_reference():
    model, rows = fit(sheet(400), refits=True, dim=2), sheet(50, seed=1)
    near, off, far = (rms(model.embed(rows + offset).expected_error) for offset in (0, 0.1, 1000))
    assert near < 0.1 and 2 * near < off < far == 1
    assert model.embed(np.full(6, np.nan), fill_missing=True).expected_error.tolist() == [1]


def test_a_given_map_has_the_error_of_rows_placed_without_their_own_place(tmp_path):
    rows = sheet(1200)
    places = 1e4 + rows[:, :2] + 0.05 * np.random.default_rng(0).normal(size=(1200, 2))
    np.save(tmp_path / "map.npy", places[:800])
    model = fit(rows[:800], refits=True, coordinates=tmp_path / "map.npy")
    answer = model.embed(rows[800:])
    assert 0.7 < rms(row_errors(answer.embeddings, places[800:], model.spread)) / rms(answer.expected_error) < 1.4


def test_the_kernels_quick_scatter_is_the_plain_one(bundle, model, unseen):
    nystrom, points = read_bundle(bundle).nystrom, model.checked(unseen).points
    kernel, edges = nystrom.extension, nystrom.rule.attach(nystrom.index, points)
    placed, new = (
        kernel.extend(nystrom.rule, nystrom.index, points),
        ~nystrom.rule.surroundings.coincident(edges).any(1),
    )
    plain = scatter(placed.coordinates, kernel.values[edges.ids], edges.weights)
    assert placed.scatter()[new] == pytest.approx(plain[new], rel=0.01)


@pytest.mark.parametrize(("graph", "method"), [*(("knn", method) for method in METHODS), ("bmatching", "laplacian")])
def test_every_method_has_error_bars_even_on_separate_pieces(graph, method):
    rows = np.vstack([sheet(250), sheet(150, seed=2) + 50])
    model = fit(rows, refits=True, dim=2, neighbors=10, graph=GRAPHS[graph](), method=METHODS[method]())
    assert not any("cautious guess" in note for note in model.manifest.notes)
    assert 0 < np.median(model.embed(sheet(100, seed=1)).expected_error) < 0.5


def test_too_few_rows_for_a_trial_get_a_cautious_error_bar():
    model = fit(sheet(5), refits=True, dim=2)
    assert "cautious guess" in model.manifest.notes[-1]
    assert model.embed(sheet(20, seed=1)).expected_error.min() > 0.1
