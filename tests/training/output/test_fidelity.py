import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from eigenserve.wording.summary import describe
from support import fit


def test_label_accuracy_comes_from_all_over_a_sorted_file_and_says_from_how_many_rows():
    random = np.random.default_rng(0)
    kinds = np.repeat([0, 1, 2], 1000)
    rows = random.normal(size=(3000, 4)) + np.array([[5, 0, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]])[kinds]
    model = fit(rows, labels=list(map(str, kinds)), dim=4)
    accuracy = model.info()["fidelity"]["label_accuracy"]
    assert accuracy["rows"] == 2000
    assert accuracy["input"] == pytest.approx(cross_val_score(KNeighborsClassifier(10), rows, kinds).mean(), abs=0.03)
    assert accuracy["embedding"] == pytest.approx(accuracy["input"], abs=0.05)
    assert "2,000 labelled rows" in describe(model.info())


def test_a_near_copy_does_not_vote_for_its_twin():
    random = np.random.default_rng(0)
    rows = np.repeat(random.normal(size=(200, 10)), 8, axis=0) + random.normal(0, 1e-3, (1600, 10))
    meaningless = np.repeat(random.choice(["a", "b"], 200), 8)
    accuracy = fit(rows, labels=list(meaningless), dim=3).info()["fidelity"]["label_accuracy"]
    assert max(accuracy["input"], accuracy["embedding"]) < 0.65


def test_every_labelled_row_counts_where_few_have_labels(seen, digits):
    labels = [digit if at % 10 == 0 else "" for at, digit in enumerate(digits["digit"][: len(seen)])]
    assert fit(seen, labels=labels, dim=3).info()["fidelity"]["label_accuracy"]["rows"] == 140
