"""A distance that is learnt from the labels."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import r2_score

from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve.inputs.learnt import Learnt
from eigenserve.web.examples import example_rows
from eigenserve.wording.summary import describe
from eigenserve_train import GraphEmbedding
from eigenserve_train.methods.isomap import Isomap
from eigenserve_train.output import writing
from eigenserve_train.prediction.nca import map_slopes
from support import close, command, fit


def loans(count, seed=0, regions="nsw"):
    """The rate follows two of twelve numbers, and the region."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 12)) * np.geomspace(1, 1000, 12), columns=list("abcdefghijkl"))
    table["region"] = random.choice(list(regions), count)
    return table.assign(rate=table.a + np.abs(table.b) + (table.region == "n") + random.normal(0, 0.2, count))


OLD, NEW = loans(800), loans(400, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    OLD.to_csv((folder := tmp_path_factory.mktemp("loans")) / "old.csv", index=False)
    flags = "--label", "rate", "--supervised", "--effort", "quick", "--dim", 4
    command("train", folder / "old.csv", "-o", folder / "model", *flags)
    return folder


@pytest.fixture(scope="module")
def learnt(folder):
    return Model.load(folder / "model")


def score(model, table=NEW):
    return r2_score(table.rate, model.predict(table, false_alarms=0).predicted)


@pytest.mark.parametrize("parts", [1, 2, 4])
@pytest.mark.parametrize("measured", [False, True])
def test_the_slopes_are_those_of_the_loss(parts, measured):
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(20, 4)), random.normal(size=20) if measured else random.integers(2, size=20)
    shapes = {"logs": 4, "linear": (4, 3), "hidden": (5, 6), "outer": (6, 3)}
    now, hidden = {name: random.normal(0, 0.4, shapes[name]) for name in list(shapes)[:parts]}, np.eye(8, 20) > 0

    def loss(logs, **others):
        points = Learnt(np.exp(logs), **others)(rows)
        chances = softmax(np.where(hidden, -np.inf, -cdist(points[:8], points, "sqeuclidean")), axis=1)
        if measured:
            return np.mean((chances @ labels - labels[:8]) ** 2)
        return -np.log(np.sum((chances + 0.04 / 20) * (labels[:8, None] == labels), axis=1)).mean()

    for name, slope in map_slopes(now, rows, labels, hidden).items():
        step = 1e-6 * random.normal(size=slope.shape)
        rise = loss(**now | {name: now[name] + step}) - loss(**now | {name: now[name] - step})
        assert np.sum(slope * step) == pytest.approx(rise / 2, rel=1e-4), name


def test_it_predicts_better_states_so_honestly_and_is_suggested(learnt):
    plain = fit(OLD.drop(columns="rate"), labels=OLD.rate, dim=4, suggests=True)
    assert score(learnt) > 0.9 > 0.75 > score(plain)
    assert learnt.info()["fidelity"]["label_r2"]["input"] == pytest.approx(score(learnt), abs=0.04)
    assert any("--supervised would" in note for note in plain.manifest.notes)
    said = learnt.predict(NEW, false_alarms=0)
    assert np.mean((said.low <= NEW.rate) & (NEW.rate <= said.high)) == pytest.approx(0.9, abs=0.06)


def test_the_summary_names_the_columns_that_count(learnt):
    distance = learnt.info()["fidelity"]["distance"]
    assert {each["column"] for each in distance["columns"][:3]} == {"a", "b", "region"}
    assert distance["giveaway"] is None and "Counting most: " in describe(learnt.info())


def test_a_column_that_gives_the_label_away_is_pointed_out():
    model = fit(OLD.rename(columns={"rate": "paid"}), labels=OLD.rate > 2, dim=2, supervised=True)
    assert any("Column 'paid' gives the label away" in note for note in model.manifest.notes)


def test_a_broken_column_that_the_label_ignores_is_flagged_and_found(learnt):
    for rows in NEW, OLD[:400]:
        broken = rows.assign(k=rows.k + 20 * OLD.k.std())
        assert learnt.embed(broken).outlier.all() and learnt.predict(broken).outlier.all()
    assert np.isfinite(learnt.embed(NEW[:2].assign(a=1e14)).embeddings).all()
    assert learnt.embed(NEW).outlier.mean() < 0.04 and not learnt.shift(NEW).shifted
    assert learnt.shift(NEW.assign(k=NEW.k + OLD.k.std())).columns[0].column == "k"
    assert not learnt.embed(example_rows(learnt)).outlier.any()
    assert abs(learnt.match_batch(NEW.assign(k=NEW.k + 3 * OLD.k.std())).rows[:, 10].mean()) < 1.5 * OLD.k.std()


def test_both_engines_and_the_export_use_it(learnt, folder):
    close(learnt.embed(NEW, "dnn").embeddings, learnt.embed(NEW, "nystrom").embeddings, 0.3, worst=3)
    close(learnt.embed(OLD, "nystrom").embeddings, learnt.coordinates, 0.02, worst=0.5)
    command("export", folder / "model", folder / "model.onnx")
    rows = learnt.checked(NEW).rows.astype(np.float32)
    exported = onnxruntime.InferenceSession(folder / "model.onnx").run(["embeddings"], {"rows": rows})[0]
    close(exported, learnt.embed(NEW, "dnn").embeddings, 1e-3)


@pytest.mark.parametrize(("rule", "forms"), [("sum", {"linear", "network"}), ("first", {"weights", "linear"})])
def test_the_form_follows_the_label_with_half_of_the_rows_unlabelled(rule, forms):
    rows = np.random.default_rng(0).normal(size=(1800, 10))
    kinds = (rows.sum(axis=1) if rule == "sum" else rows[:, 0]) > 0
    labels = [kind if at % 2 else None for at, kind in enumerate(kinds[:1400])]
    model = fit(rows[:1400], labels=labels, dim=2, supervised=True, method=Isomap())
    assert model.info()["fidelity"]["distance"]["form"] in forms
    assert np.mean(model.predict(rows[1400:], false_alarms=0).predicted == kinds[1400:]) > 0.95


def test_near_copies_do_not_teach_it_that_noise_predicts():
    random = np.random.default_rng(0)
    rows = np.repeat(random.normal(size=(150, 10)), 6, axis=0) + random.normal(0, 1e-2, (900, 10))
    fitted = GraphEmbedding(2, supervised=True, network=False)
    fitted.fit(rows, np.repeat(random.integers(2, size=150), 6), groups=np.arange(900) // 6)
    assert fitted.model_.info()["fidelity"]["label_accuracy"]["input"] < 0.65
    assert fitted.predict_proba(random.normal(size=(300, 10))).max(axis=1).mean() < 0.65


@pytest.mark.parametrize(
    "newer", [pd.concat([OLD[40:], loans(40, 2, "nswe")]), loans(800, 3)], ids=["alike", "all new"]
)
def test_a_refit_keeps_the_distance_and_the_frame(learnt, folder, tmp_path, newer):
    newer.to_csv(tmp_path / "new.csv", index=False)
    command("train", tmp_path / "new.csv", "-o", tmp_path / "model", "--align-to", folder / "model", "--no-network")
    model = Model.load(tmp_path / "model")
    close(*(each.embed(NEW, "nystrom").embeddings - learnt.centre for each in (model, learnt)), 0.3, worst=3)
    assert model.info()["fidelity"]["label_r2"]["input"] == pytest.approx(score(model), abs=0.05)
    assert "Kept from the old model" in describe(model.info())


def test_an_interrupted_run_resumes_to_the_same_model(tmp_path, monkeypatch, caplog):
    def trained():
        return fit(OLD[:300].drop(columns="rate"), tmp_path / "model", OLD.rate[:300], dim=2, supervised=True)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(writing, "write_report", lambda *_: 1 / 0)
        trained()
    with caplog.at_level("INFO", "eigenserve_train"):
        resumed = trained()
    assert "distance   resumed" in caplog.text and resumed.id == trained().id


@pytest.mark.parametrize(
    ("labels", "cause"), [(None, "--label"), (["a"] * 100, "two different"), ([1, 2] + [None] * 98, "20")]
)
def test_too_few_labels_are_refused(labels, cause):
    with pytest.raises(InputError, match=cause):
        fit(OLD[:100], labels=labels, supervised=True)
