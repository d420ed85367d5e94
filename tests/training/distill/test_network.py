import json
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from scipy.stats import spearmanr

from eigenserve.arrays import nrmse
from eigenserve_train.distill.fitting import log_correction
from eigenserve_train.distill.teacher import Teacher
from eigenserve_train.methods.base import Embedding
from eigenserve_train.output.evaluation import rms, row_errors
from support import cli, close, fit, sheet


def test_both_engines_and_the_error_bars_hold_against_an_exact_refit(model, seen, unseen):
    truths = []
    for part in np.array_split(unseen, 10):
        exact = np.column_stack([fit(np.vstack([seen, part]), dim=20).coordinates, np.ones(len(seen) + len(part))])
        truths.append(exact[len(seen) :] @ np.linalg.lstsq(exact[: len(seen)], model.coordinates)[0])
    truth, answer = np.vstack(truths), model.embed(unseen, "dnn")
    close(model.embed(unseen, "nystrom").embeddings, truth, 0.04)
    close(answer.embeddings, truth, 0.07)
    assert nrmse(answer.embeddings[::-1], truth) > 1
    errors = row_errors(answer.embeddings, truth, model.spread)
    assert rms(answer.expected_error) == pytest.approx(rms(errors), rel=0.25)
    assert spearmanr(answer.expected_error, errors).statistic > 0.5


@pytest.mark.parametrize("odd", [0, 15, 500])
def test_one_wild_prediction_does_not_shrink_the_other_error_bars(odd):
    random = np.random.default_rng(0)
    sizes = random.lognormal(0, 0.5, 4000)
    squares, logs = (sizes * random.normal(size=4000)) ** 2, np.log(sizes / 2).astype(np.float32)
    logs[0] += odd
    assert np.exp(log_correction(logs, squares)) == pytest.approx(2, rel=0.15)


def test_the_export_runs_raw_float32_rows_in_plain_onnxruntime(bundle, model, unseen, tmp_path):
    cli("export", bundle, tmp_path / "model.onnx")
    rows = np.vstack([unseen, -unseen]).astype(np.float32)
    embeddings, _, novelty = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"rows": rows})
    close(embeddings, model.embed(rows, "dnn").embeddings, 1e-5)
    assert np.mean((novelty > 0) == model.embed(rows).outlier) > 0.98


def test_one_seed_gives_one_model():
    first, again, other = (fit(sheet(300), dim=3, network=True, seed=seed) for seed in (1, 1, 2))
    assert first.manifest.files == again.manifest.files
    assert first.id == again.id != other.id


@pytest.mark.parametrize(
    ("width", "offset", "settings"),
    [(6, 1e9, {"pretrain": True}), (6, 0, {"scale": "unit", "pca": 4}), (2000, 0, {"scale": "standard"})],
)
def test_the_network_learns_behind_any_preprocessing(width, offset, settings):
    rows = sheet(700, width) + offset
    model = fit(rows[:600], dim=3, network=True, **settings)
    assert model.compare(rows[600:]).nrmse < 0.12
    assert model.embed(rows[600:]).outlier.mean() < 0.05


def test_withheld_rows_stay_out_of_training_and_synthesis():
    model = fit(rows := sheet(200), dim=2)
    embedding = Embedding(model.coordinates, model.nystrom.extension, [], 0.0)
    teacher = Teacher(model.nystrom, model.neighbors(rows, 10).rows[:, 1:], embedding, 0)
    used, points = [], model.nystrom.index.points
    model.nystrom.index.points = lambda ids: (ids.ndim == 2 and used.extend(ids.ravel())) or points(ids)
    teacher.synthetic(3000)
    assert len(teacher.withheld) == 20
    assert set(used) == set(teacher.taught) == set(range(200)) - set(teacher.withheld)


def test_evaluate_reports_on_the_users_rows(bundle, model, digits, unseen, tmp_path):
    digits[1400:].to_csv(tmp_path / "new.csv")
    report, inside = (
        json.loads(cli("evaluate", bundle, tmp_path / "new.csv", "--json").stdout),
        ~model.embed(unseen).outlier,
    )
    assert report["engines"]["dnn"]["nrmse"] == pytest.approx(model.compare(unseen[inside]).nrmse, rel=1e-4)
    assert report["outlier_share"] == pytest.approx(1 - inside.mean())
    assert report["label_accuracy"] > 0.95
    assert "error bars" in cli("evaluate", bundle, tmp_path / "new.csv").stdout


def test_importing_the_runtime_turns_telemetry_off_and_loads_no_training_library():
    script = (
        "import os, sys, eigenserve.cli.main, eigenserve_train.cli.commands; "
        "print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    )
    setting, *modules = subprocess.check_output(
        [sys.executable, "-c", script], env={"PYTHONPATH": os.environ.get("PYTHONPATH", "")}, text=True
    ).split()
    assert setting == "1"
    assert not {"jax", "scipy", "sklearn", "onnx", "pyarrow", "fastapi"} & set(modules)
