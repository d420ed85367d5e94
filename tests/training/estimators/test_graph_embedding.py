import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigenserve import Model
from eigenserve_train import GraphEmbedding
from support import sheet


@parametrize_with_checks([GraphEmbedding(n_components=2, network=False)])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(
        "eigenserve_train.prediction.supervision.suggest", lambda *_: None
    )  # a third of each of these tiny fits
    check(estimator)


def test_in_a_pipeline_under_grid_search(digits):
    pipeline = make_pipeline(GraphEmbedding(n_neighbors=10, network=False), KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"graphembedding__n_components": [1, 10]}, cv=2)
    search.fit(digits.iloc[:800, :64], digits["digit"][:800])
    assert search.best_params_ == {"graphembedding__n_components": 10}
    assert search.score(digits.iloc[800:, :64], digits["digit"][800:]) > 0.9


def test_frames_pickles_and_bundles(digits, tmp_path):
    rows, new = digits.iloc[:300, :64], digits.iloc[300:320, :64]
    fitted = GraphEmbedding(3).set_output(transform="pandas").fit(rows, digits["digit"][:300])
    placed = fitted.transform(new)
    assert list(placed.columns) == ["graphembedding0", "graphembedding1", "graphembedding2"]
    assert placed.index.equals(new.index)
    assert placed.equals(fitted.transform(new[new.columns[::-1]]))
    assert placed.equals(pickle.loads(pickle.dumps(fitted)).transform(new))
    fitted.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert np.array_equal(model.embed(new).embeddings, placed)
    assert np.mean(model.neighbors(new, 3).predicted == digits["digit"][300:320]) > 0.8


@pytest.mark.parametrize("seed", [np.int64(3), np.uint32(3), 2**32 - 1])
def test_any_integer_seed_is_that_seed(seed):
    fitted = GraphEmbedding(2, network=False, random_state=seed).fit(sheet(60))
    assert fitted.model_.info()["settings"]["seed"] == seed
