"""Two models on the same rows: from Python, HTTP and `evaluate --against`."""

import json

import numpy as np
import pandas as pd
import pytest

from eigenserve.errors import InputError
from support import close, command, fit, serving, sheet

COLUMNS = list("uvwxyz")


def table(count, seed):
    return pd.DataFrame(sheet(count, seed=seed), columns=COLUMNS)


def sides(rows, cut):
    return np.where(rows["u"] > np.quantile(sheet(999)[:, 0], cut), "high", "low")


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """Three months, each aligned to the last, whose label's border moves. And an unrelated model."""
    folder, models, old = tmp_path_factory.mktemp("line"), {}, None
    for seed, (name, cut) in enumerate([("jan", 0.5), ("feb", 0.5), ("mar", 0.7), ("other", 0.5)]):
        rows = table(400, seed)
        options = {"dim": 2, "clusters": 3, "align_to": None if name == "other" else old}
        old = models[name] = fit(
            rows[COLUMNS[::-1]] if name == "other" else rows, folder / name, sides(rows, cut), **options
        )
    return folder, models


NEW = table(300, 7)


def test_the_changes_are_those_between_each_models_own_answers(line):
    new, old = line[1]["mar"], line[1]["jan"]
    found, now, before = new.against(old, NEW), new.neighbors(NEW), old.neighbors(NEW)
    moved = np.linalg.norm(new.embed(NEW).embeddings - old.embed(NEW).embeddings, axis=1) / old.spread
    assert found.same_frame and 0 < found.nrmse < 0.4
    close(found.distance, moved, 1e-3)
    inside = ~(now.outlier | before.outlier)
    assert found.changed["label"].tolist() == ((now.predicted != before.predicted) & inside).tolist()
    assert 0.1 < found.changed["label"].mean() < 0.3
    assert found.changed["cluster"].tolist() == (now.cluster != before.cluster).tolist()
    assert found.changed["outlier"].tolist() == (now.outlier != before.outlier).tolist()
    assert found.to_frame()["label_changed"].index.equals(NEW.index)
    assert not any(rows.any() for rows in new.against(new, NEW).changed.values())
    assert new.against(old, NEW[:0]).nrmse == 0


def test_unrelated_models_compare_labels_but_not_coordinates(line):
    found = line[1]["other"].against(line[1]["jan"], NEW)
    assert (found.same_frame, found.distance) == (False, None)
    assert found.changed["label"].mean() < 0.05
    with pytest.raises(InputError, match="keyed by column name"):
        line[1]["other"].against(line[1]["jan"], NEW.to_numpy())


def test_unrelated_models_clusters_are_paired_whatever_their_numbers():
    def blobs(*sizes):
        return np.repeat(20 * np.eye(3), sizes, axis=0) + np.random.default_rng(sizes).normal(size=(sum(sizes), 3))

    old, new = (fit(blobs(*sizes), dim=3, clusters=3) for sizes in [(150, 100, 50), (50, 150, 100)])
    found = new.against(old, blobs(20, 20, 20))
    assert (found.new.cluster != found.old.cluster).all() and not found.changed["cluster"].any()


def test_a_measurement_has_changed_when_it_leaves_the_old_interval():
    old, same, dearer = (fit(rows := sheet(300, seed=at), labels=rows[:, 0] + at // 2, dim=2) for at in range(3))
    assert same.against(old, sheet(99, seed=7)).changed["label"].mean() < 0.3
    assert dearer.against(old, sheet(99, seed=7)).changed["label"].mean() > 0.9


def test_http_and_evaluate_say_the_same(line, tmp_path, capsys):
    folder, models = line
    wanted = models["mar"].against(models["jan"], NEW)
    with serving(folder) as server:
        asked = {"inputs": NEW.to_dict("records"), "against": "jan"}
        reply = server.post("/models/mar/compare", json=asked).json()
        assert reply["changed"] == {name: rows.tolist() for name, rows in wanted.changed.items()}
        assert (reply["model"], reply["old"]["model"]) == (models["mar"].id, models["jan"].id)
        assert "distance" not in server.post("/models/other/compare", json=asked).json()
        assert server.post("/models/mar/compare", json=asked | {"against": "dec"}).status_code == 404
    NEW.assign(kind=sides(NEW, 0.7)).to_csv(tmp_path / "new.csv", index=False)
    arguments = "evaluate", folder / "mar", tmp_path / "new.csv", "--against", folder / "jan", "--label", "kind"
    command(*arguments, "--json")
    report, count = json.loads(capsys.readouterr().out), int(wanted.changed["label"].sum())
    assert report["against"]["coordinates"]["nrmse"] == pytest.approx(reply["nrmse"], rel=1e-3)
    assert report["against"]["changed"]["label"]["commonest"] == [{"old": "high", "new": "low", "rows": count}]
    assert report["label_accuracy"] > report["against"]["label_accuracy"] + 0.1
    command(*arguments)
    assert f"'high' → 'low': {count}" in capsys.readouterr().out
