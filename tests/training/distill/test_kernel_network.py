"""The kernel network, and the trial that chooses it."""

import numpy as np
import onnxruntime
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from eigenserve import Model
from eigenserve.arrays import nrmse, rms
from eigenserve.wording.summary import describe
from eigenserve_train.config import Settings
from eigenserve_train.distill import landmarks
from eigenserve_train.distill.recipe import choose_recipe
from eigenserve_train.output.evaluation import row_errors
from support import close, command, fit, topics


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    fit(topics(5200), folder := tmp_path_factory.mktemp("kernel") / "model", dim=5, network=True)
    return folder


def test_it_is_chosen_for_noisy_topics_and_its_error_bars_hold(folder):
    model, new = Model.load(folder), topics(1500, seed=1)
    assert "a kernel network" in describe(model.info())
    answer, exact = model.embed(new, "dnn"), model.embed(new, "nystrom").embeddings
    assert nrmse(answer.embeddings, exact) < 0.4 < 1 < nrmse(answer.embeddings[::-1], exact)
    errors = row_errors(answer.embeddings, exact, model.spread)
    for half in np.split(answer.expected_error.argsort(), 2):
        assert 0.6 < rms(errors[half]) / rms(answer.expected_error[half]) < 1.5


def test_it_is_exported_and_answers_remote_rows_with_numbers(folder, tmp_path):
    model, new = Model.load(folder), topics(50, seed=2)
    command("export", folder, tmp_path / "model.onnx")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["embeddings"], {"rows": new})
    close(exported, model.embed(new, "dnn").embeddings, 1e-4)
    for factor in 10, 1e6, 1e12:
        remote = model.embed(factor * new, "dnn")
        assert remote.outlier.all()
        assert np.isfinite(remote.embeddings).all()
        assert (remote.expected_error > 0.1).all()


def test_its_answers_follow_the_formula():
    random = np.random.default_rng(0)
    centres, x, coordinates = (random.normal(size=shape) for shape in [(30, 7), (20, 7), (30, 3)])
    sharpness, bias = random.uniform(0.1, 2, 30), random.normal(size=30)
    wanted = softmax(bias - sharpness * cdist(x, centres, "sqeuclidean"), axis=1) @ coordinates
    found = landmarks.forward([np.vstack([centres.T, np.log(sharpness), bias]), coordinates], x)[0]
    close(np.asarray(found), wanted, 1e-4)


@pytest.mark.parametrize(
    ("columns", "settings", "tried"),
    [(384, {}, True), (64, {}, False), (384, {"hidden": 64}, False), (384, {"pretrain": True}, False)],
)
def test_it_is_tried_on_wide_rows_unless_layers_are_asked_for(columns, settings, tried):
    assert bool(choose_recipe(Settings(**settings), 20_000, columns).landmarks) == tried
