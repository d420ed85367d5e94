import re

import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from eigenserve.wording.summary import describe
from eigenserve_train import GraphEmbedding
from support import fit, sheet


def test_label_accuracy_comes_from_all_over_a_sorted_file_and_says_from_how_many_rows():
    random = np.random.default_rng(0)
    kinds = np.repeat([0, 1, 2], 1000)
    rows = random.normal(size=(3000, 4)) + np.array([[5, 0, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]])[kinds]
    model = fit(rows, labels=list(map(str, kinds)), dim=4)
    accuracy = model.info()["fidelity"]["label_accuracy"]
    assert accuracy["rows"] == 3000
    assert accuracy["input"] == pytest.approx(cross_val_score(KNeighborsClassifier(50), rows, kinds).mean(), abs=0.03)
    assert accuracy["embedding"] == pytest.approx(accuracy["input"], abs=0.05)
    assert "3,000 labelled rows" in describe(model.info())


def test_a_near_copy_does_not_vote_for_its_twin():
    random = np.random.default_rng(0)
    rows = np.repeat(random.normal(size=(200, 10)), 8, axis=0) + random.normal(0, 1e-3, (1600, 10))
    meaningless = np.repeat(random.choice(["a", "b"], 200), 8)
    accuracy = fit(rows, labels=list(meaningless), dim=3).info()["fidelity"]["label_accuracy"]
    assert max(accuracy["input"], accuracy["embedding"]) < 0.65


def test_every_labelled_row_counts_where_few_have_labels(seen, digits):
    labels = [digit if at % 10 == 0 else "" for at, digit in enumerate(digits["digit"][: len(seen)])]
    assert fit(seen, labels=labels, dim=3).info()["fidelity"]["label_accuracy"]["rows"] == len(seen) // 10


def test_the_score_is_given_both_ways_where_groups_were_only_guessed(tmp_path):
    random, classes = np.random.default_rng(0), np.arange(2000) % 100
    rows = random.normal(0, 10, (100, 5))[classes] + random.normal(0, 0.01, (2000, 5))
    info = fit(rows, tmp_path / "model", list(map(str, classes))).info()
    report = (tmp_path / "model/report.html").read_text()
    assert re.search(r"cannot tell how well labels will be predicted\. If new rows [^.]*, 100\.0% are right", report)
    accuracy = info["fidelity"]["label_accuracy"]
    assert (accuracy["input"], accuracy["single_rows"]["input"]) == (0, 1)
    assert re.search(r"accuracy 1\.000.* twins .*\n.*accuracy 0\.000.* new groups.*\n.*cannot tell", describe(info))
    told = GraphEmbedding(network=False).fit(rows, classes.astype(str), groups=classes).model_.info()
    assert "single_rows" not in told["fidelity"]["label_accuracy"]


def test_a_measurement_has_the_r2_that_leaving_one_row_out_gives():
    rows = np.repeat(sheet(300), 2, axis=0)
    values = np.sin(9 * rows[:, 0]) + np.repeat(np.random.default_rng(0).normal(0, 0.5, 300), 2)
    scores = fit(rows, labels=list(map(str, values)), dim=3).info()["fidelity"]["label_r2"]
    without_twins = KNeighborsRegressor(12, weights="distance").fit(rows[::2], values[::2]).predict(None)
    assert scores["input"] == pytest.approx(r2_score(values[::2], without_twins), abs=0.03)
    assert scores["single_rows"]["input"] > scores["input"] + 0.1
