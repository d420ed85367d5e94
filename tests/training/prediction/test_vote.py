"""The one predictor, with no learnt distance."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import confusion_matrix, precision_score, recall_score
from sklearn.model_selection import cross_val_score

from eigenserve import Model
from eigenserve.bundle.catalog import Labels, Texts
from eigenserve.errors import InputError
from eigenserve.prediction.vote import Kernel, OwnVotes, Said
from eigenserve.search.index import Found
from eigenserve_train import GraphEmbedding
from eigenserve_train.prediction.scores import scores_of
from support import command, fit, sheet


def blobs(count, seed):
    random = np.random.default_rng(seed)
    kinds = random.integers(3, size=count)
    return random.normal(size=(count, 5)) + 6 * np.eye(5)[kinds], kinds


@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([1, 2, 4]), st.booleans(), st.booleans())
def test_a_poll_is_the_weighted_mean_of_the_other_rows(seed, breadth, power, measured, copies):
    random = np.random.default_rng(seed)
    points, of_row = random.normal(size=(30, 2)), np.append(np.arange(30), random.integers(30, size=40 * copies))
    labels = Labels(Texts.of("abc"), random.integers(3, size=len(of_row)), np.array([1.0, 2, 7]) if measured else None)
    tally, own = labels.tally(np.arange(len(of_row)), of_row, 30, None), labels.of_rows(np.arange(len(of_row)))
    distances = cdist(points[:1], points)
    found = Found(distances.argsort(), np.sort(distances))
    poll = Kernel(breadth, power).poll(tally, found, OwnVotes(of_row[:1], own[:1]))
    squares = distances[0, of_row[1:]] ** 2
    edge = squares[squares > np.sort(squares)[breadth - 1]].min()
    weights = np.maximum(1 - squares / (1.05 * edge), 0) ** power * (squares <= found.distances[0, breadth + 1] ** 2)
    np.testing.assert_allclose(poll.means[0], weights @ tally.vectors(own[1:]) / weights.sum(), atol=1e-9)


@pytest.mark.parametrize("share", [0.1, 0.7])
def test_only_labelled_rows_vote(share):
    (rows, kinds), (new, truth) = blobs(2500, 0), blobs(300, 1)
    labels = np.where(np.random.default_rng(0).random(2500) < share, kinds, np.nan)
    said = fit(rows, labels=labels, dim=2).predict(new, false_alarms=0)
    assert np.mean(said.predicted == truth) > 0.99 and said.confidence.mean() > 0.97


def test_equal_rows_all_count_in_any_order():
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.choice(list("abc"), 2000) for name in "xyz"})
    saved = random.random(2000) < np.where(table.x == "a", 0.8, 0.2)
    order = np.argsort(saved)
    shuffled, by_label = (fit(table.iloc[at], labels=saved[at], dim=2).predict(table) for at in (slice(None), order))
    assert np.array_equal(by_label.predicted, table.x == "a")
    assert by_label.confidence.mean() == pytest.approx(0.8, abs=0.03)
    np.testing.assert_allclose(by_label.probabilities, shuffled.probabilities, atol=0.05)


def test_a_small_class_far_away_is_not_outvoted():
    rows, kinds = blobs(1000, 0)
    rows[:4, 4], kinds[:4] = rows[:4, 4] + 30, 9
    new = blobs(100, 1)[0] + [0, 0, 0, 0, 30]
    assert set(fit(rows, labels=kinds, dim=2, scale="none").predict(new, false_alarms=0).predicted) == {9}


def test_probabilities_are_near_the_true_ones():
    random = np.random.default_rng(0)
    rows, new = random.normal(size=(3000, 3)), random.normal(size=(1000, 3))
    said = fit(rows, labels=random.random(3000) < expit(2 * rows[:, 0]), dim=2).predict(new)
    assert said.classes.tolist() == [False, True]
    np.testing.assert_allclose(said.probabilities.sum(axis=1), 1)
    assert np.abs(said.probabilities[:, 1] - expit(2 * new[:, 0])).mean() < 0.06  # ten equal votes: 0.10
    assert np.array_equal(said.confidence, said.probabilities.max(axis=1) * ~said.outlier)


def test_intervals_hold_their_share_and_follow_the_noise():
    def prices(seed):
        rows = (random := np.random.default_rng(seed)).random((2000, 2))
        return rows, 1e6 * (rows[:, 0] + random.normal(size=2000) * np.where(rows[:, 1] > 0.5, 0.2, 0.03))

    (rows, values), (new, truth) = prices(0), prices(1)
    model = fit(rows, labels=values, dim=2)
    for coverage in 0.5, 0.9:
        said = model.predict(new, coverage, false_alarms=0)
        held = (said.low <= truth) & (truth <= said.high)
        assert held.mean() == pytest.approx(coverage, abs=0.04)
        assert (said.high - said.low)[new[:, 1] > 0.6].mean() > 2.5 * (said.high - said.low)[new[:, 1] < 0.4].mean()
    far = model.predict([9, 9])
    assert np.isnan([far.predicted, far.low, far.high]).all() and far.classes is None
    for coverage in 0, 1, 90, "0.9", np.nan:
        with pytest.raises(InputError, match="coverage"):
            model.predict(new, coverage)


@pytest.mark.parametrize("supervised", [False, True])
@pytest.mark.parametrize("measured", [False, True])
def test_shuffled_labels_score_as_guessing_does(measured, supervised):
    random = np.random.default_rng(0)
    labels = random.normal(size=800) if measured else random.choice(3, 800, p=[0.5, 0.3, 0.2])
    model = fit(random.normal(size=(800, 12)), labels=labels, dim=2, supervised=supervised, suggests=True)
    stated = model.info()["fidelity"]["labels"]
    assert stated["score"] == pytest.approx(stated["guessing"], abs=0.025)
    assert not any("--supervised" in note for note in model.manifest.notes)


@pytest.mark.parametrize("names", [[3, 10, -1], [0.5, 1.5, 2.0], ["1", "2", "3"], ["a", "b", "c"], [True, False, True]])
def test_classes_come_back_as_they_were_given(names):
    rows, kinds = blobs(120, 0)
    y = np.array(names)[kinds]
    fitted = GraphEmbedding(2, network=False).fit(rows, y)
    assert np.array_equal(fitted.predict(rows), y) and np.array_equal(fitted.model_.neighbors(rows).predicted, y)
    assert np.array_equal(fitted.classes_[fitted.predict_proba(rows).argmax(axis=1)], y)
    assert fitted.model_.predict([rows[0], [99] * 5]).predicted.tolist() == [y[0], None]


def test_a_files_classes_come_back_as_its_own_library_reads_them(tmp_path):
    rows, kinds = blobs(120, 0)
    table = pd.DataFrame(rows, columns=list("abcde"))
    table.assign(kind=kinds).to_csv(tmp_path / "numbers.csv", index=False)
    table.assign(kind=[f"00{kind}" for kind in kinds]).to_csv(tmp_path / "codes.csv", index=False)
    table.assign(kind=kinds).to_excel(tmp_path / "numbers.xlsx", index=False, engine="xlsxwriter")
    obs = pd.DataFrame({"kind": pd.Categorical(kinds.astype(str))}, index=table.index.astype(str))
    anndata.AnnData(rows, obs).write_h5ad(tmp_path / "clusters.h5ad")
    wanted = {"numbers.csv": [0, 1, 2], "numbers.xlsx": [0, 1, 2], "codes.csv": ["000", "001", "002"]}
    for name, classes in (wanted | {"clusters.h5ad": ["0", "1", "2"]}).items():
        command("train", tmp_path / name, "-o", tmp_path / "model", "--label", "kind", "--no-network", "--no-map")
        assert Model.load(tmp_path / "model").predict(rows[0]).classes.tolist() == classes, name


def test_the_estimator_predicts_under_cross_validation():
    assert cross_val_score(GraphEmbedding(2, network=False), *blobs(200, 0), cv=2, scoring="accuracy").min() > 0.95


@pytest.mark.parametrize(
    "labels", [["a"] + [""] * 59, ["a"] * 60, ["a", "b"] + [""] * 58, list(map("c{}".format, range(60)))]
)
def test_odd_labels_still_give_an_answer(labels):
    said = fit(sheet(60), labels=labels, dim=2).predict(sheet(60))
    assert set(said.predicted) <= set(labels) - {""}
    np.testing.assert_allclose(said.probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("labels", [None, [""] * 60])
def test_a_model_without_labels_says_so(labels):
    with pytest.raises(InputError, match="--label"):
        fit(sheet(60), labels=labels, dim=2).predict(sheet(1))


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.choice(3, 500, p=[0.6, 0.3, 0.1])
    said = Said(np.where(random.random(500) < 0.6, truth, random.integers(3, size=500)), random.random(500))
    scores = scores_of(said, truth, Labels(Texts.of("abc"), truth))
    for name, score in ("recall", recall_score), ("precision", precision_score):
        np.testing.assert_allclose([each[name] for each in scores["classes"]], score(truth, said.label, average=None))
    assert scores["confusions"][0]["rows"] == (confusion_matrix(truth, said.label) * (1 - np.eye(3))).max()
    sure = said.confidence >= 0.9
    assert scores["thresholds"][4] == {
        "confidence": 0.9,
        "share": sure.mean(),
        "accuracy": np.mean((said.label == truth)[sure]),
        "guessing": np.mean(truth[sure] == 0),
    }
