import json
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from scipy.special import expit, logit
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll

from eigenserve.arrays import nrmse, rms
from eigenserve.bundle.reading import read_bundle
from eigenserve_train.distill.error_head import calibration
from eigenserve_train.distill.teacher import Teacher
from eigenserve_train.methods.base import Embedding
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.output.evaluation import row_errors
from support import TRAINED, close, command, fit, sheet


def test_both_engines_and_the_error_bars_hold_against_an_exact_refit(model, seen, unseen):
    truths = []
    for part in np.array_split(unseen, 6):
        exact = np.column_stack([fit(np.vstack([seen, part]), dim=20).coordinates, np.ones(len(seen) + len(part))])
        truths.append(exact[len(seen) :] @ np.linalg.lstsq(exact[: len(seen)], model.coordinates)[0])
    truth, answer = np.vstack(truths), model.embed(unseen, "dnn")
    close(model.embed(unseen, "nystrom").embeddings, truth, 0.04, worst=0.5)
    close(answer.embeddings, truth, 0.07, worst=0.7)
    assert nrmse(answer.embeddings[::-1], truth) > 1
    assert spearmanr(answer.expected_error, row_errors(answer.embeddings, truth, model.spread)).statistic > 0.3
    assert 0.6 < real_over_stated(model, unseen) < 1.4


def errors_and_bars(model, rows):
    """Of the rows that `auto` gives to the network."""
    served, exact = model.embed(rows), model.embed(rows, "nystrom").embeddings
    by_network = served.engines == "dnn"
    return row_errors(served.embeddings, exact, model.spread)[by_network], served.expected_error[by_network]


def real_over_stated(model, rows):
    errors, bars = errors_and_bars(model, rows)
    assert len(errors) > 200
    return rms(errors) / rms(bars)


def test_error_bars_hold_on_a_reference_of_shuffled_near_copies(digits):
    random, rows = np.random.default_rng(0), digits.iloc[:, :64].to_numpy()
    copied = random.permutation(np.repeat(rows[:400], 3, axis=0) + random.normal(0, 0.01, (1200, 64)))
    model = fit(copied, dim=5, network=True)
    assert model.info()["fidelity"]["dnn"]["folds"] > 1
    assert 0.7 < real_over_stated(model, rows[400:]) < 1.4


def test_rows_off_a_sheet_are_flagged_or_have_error_bars_to_match():
    model, random = fit(make_swiss_roll(2500, noise=0.05, random_state=0)[0], network=True), np.random.default_rng(1)
    angle, height, off = random.uniform([1.5 * np.pi, 0, 0.5], [2.5 * np.pi, 21, 3], (3000, 3)).T
    errors, bars = errors_and_bars(model, np.c_[(angle + off) * np.cos(angle), height, (angle + off) * np.sin(angle)])
    assert np.count_nonzero(errors > 4 * bars) < 0.02 * len(angle)
    assert real_over_stated(model, make_swiss_roll(3000, noise=0.05, random_state=1)[0]) == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize(("odd_prediction", "odd_error"), [(0, 0), (30, 0), (-30, 0), (0, 50)])
def test_calibration_finds_the_level_whatever_one_wild_row_says(odd_prediction, odd_error):
    random = np.random.default_rng(0)
    sizes = 0.02 * random.lognormal(0, 0.5, 4000)
    errors, predicted = np.abs(sizes * random.normal(size=4000)), logit(sizes / 2)
    predicted[0], errors[0] = predicted[0] + odd_prediction, errors[0] + odd_error
    slope, offset = calibration(predicted, errors)
    assert np.median(expit(slope * predicted + offset) / sizes) == pytest.approx(1, rel=0.1)


def test_the_export_runs_raw_float32_rows_in_plain_onnxruntime(bundle, model, unseen, tmp_path):
    command("export", bundle, tmp_path / "model.onnx")
    rows = np.vstack([unseen, -unseen]).astype(np.float32)
    embeddings, _, novelty = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"rows": rows})
    close(embeddings, model.embed(rows, "dnn").embeddings, 1e-5)
    assert novelty.dtype == np.float64
    assert np.mean((novelty > 0) == model.embed(rows).outlier) > 0.98


def test_one_seed_gives_one_model():
    first, again, other = (fit(sheet(300), dim=3, network=True, seed=seed) for seed in (1, 1, 2))
    assert first.manifest.files == again.manifest.files
    assert first.id == again.id != other.id


@pytest.mark.parametrize(
    ("width", "offset", "settings"),
    [(6, 1e9, {"pretrain": True}), (6, 0, {"scale": "unit", "pca": 4}), (700, 0, {"scale": "standard"})],
)
def test_the_network_learns_behind_any_preprocessing(width, offset, settings):
    rows = sheet(700, width) + offset
    model = fit(rows[:600], dim=3, network=True, **settings)
    assert model.compare(rows[600:]).nrmse < 0.12
    assert model.embed(rows[600:]).outlier.mean() < 0.05


def test_the_graph_judges_tight_clusters_that_lie_far_apart():
    random = np.random.default_rng(0)
    rows = 1e4 * random.normal(size=(6, 6))[np.arange(900) % 6] + random.normal(size=(900, 6))
    model = fit(rows[:600], dim=3, network=True)
    assert model.embed(rows[600:]).p_value == pytest.approx(model.neighbors(rows[600:]).p_value, rel=0.01)
    assert model.embed(rows[600:]).outlier.mean() < 0.05
    assert model.embed(rows[600:] + 8).outlier.mean() > 0.95


def test_withheld_rows_stay_out_of_synthesis_and_do_not_meet_their_group(tmp_path):
    model = fit(sheet(200), tmp_path / "model", dim=2)
    contents, index = read_bundle(tmp_path / "model").contents, model.nystrom.index
    neighbors, groups = index.search(index.points(), 10).ids[:, 1:], Groups(np.arange(200) // 10, 1, 0, 1.0, "")
    embedding = Embedding(contents.coordinates, contents.extension, [], 0.0)
    teacher, withheld = (
        Teacher(model.nystrom, neighbors, embedding, groups, contents.gate.screen, 0),
        groups.number == 3,
    )

    new = teacher.as_new(withheld)
    wanted = model.nystrom.hiding(withheld)(index.points(np.flatnonzero(withheld)))
    close(np.sort(new.targets * teacher.scale + teacher.shift, axis=0), np.sort(wanted, axis=0), 1e-4)
    assert nrmse(wanted, contents.coordinates[withheld]) > 0.01

    used, points = [], index.points
    index.points = lambda ids: used.extend(ids.ravel()) or points(ids)
    teacher.write_synthetic(teacher.blank(3000), np.flatnonzero(~withheld), None, ~withheld, 0.2)
    assert set(used) == set(np.flatnonzero(~withheld))


def test_evaluate_reports_on_the_users_rows(bundle, model, digits, unseen, tmp_path, capsys):
    def evaluated(table, *flags):
        table.to_csv(tmp_path / "new.csv")
        command("evaluate", bundle, tmp_path / "new.csv", *flags)
        return capsys.readouterr().out

    report, inside = json.loads(evaluated(digits[TRAINED:], "--json")), ~model.embed(unseen).outlier
    network, exact = (model.embed(unseen[inside], engine).embeddings for engine in ("dnn", "nystrom"))
    assert report["engines"]["dnn"]["nrmse"] == pytest.approx(nrmse(network, exact), rel=0.1)
    assert report["outlier_share"] == pytest.approx(1 - inside.mean())
    assert report["label_accuracy"] > 0.95
    assert report["shifted"] is False
    assert json.loads(evaluated(digits[TRAINED : TRAINED + 5], "--json"))["shifted"] is None
    words = evaluated(digits[TRAINED:].assign(p20=16))
    assert all(said in words for said in ("error bars", "differ from the reference", "column 'p20'"))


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
