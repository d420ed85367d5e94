import csv
import json

import numpy as np
import pandas as pd
import pytest

from eigenserve.bulk.embedding import Job, embed_files
from eigenserve.errors import InputError
from support import TRAINED, cli, close, command, fit, sheet

DIMS = [f"dim_{at}" for at in range(10)]


def test_the_command_writes_every_format(bundle, model, digits, unseen, tmp_path):
    new, wanted = digits[TRAINED:], model.embed(unseen)
    new[new.columns[::-1]].to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    command("embed", bundle, tmp_path / "new.csv", "-o", tmp_path / "out.npy")
    close(np.load(tmp_path / "out.npy"), wanted.embeddings, 1e-6)
    command("embed", bundle, tmp_path / "new.csv", "-o", tmp_path / "out.csv", "--predict")
    embed_files(model, [tmp_path / "new.csv"], tmp_path / "out.parquet", Job(predict=True))
    for table in pd.read_csv(tmp_path / "out.csv", dtype={"name": str}), pd.read_parquet(tmp_path / "out.parquet"):
        close(table[DIMS], wanted.embeddings, 1e-6)
        close(table["expected_error"], wanted.expected_error, 1e-6)
        close(table["p_value"], wanted.p_value, 1e-5)
        assert list(table["name"]) == list(new["name"])
        assert (list(table["engine"]), list(table["outlier"])) == (list(wanted.engines), list(wanted.outlier))
        assert np.mean(table["predicted"] == table["digit"]) > 0.95


def test_false_alarms_sets_the_flags_and_who_gets_a_label(bundle, unseen, tmp_path):
    np.save(tmp_path / "new.npy", unseen)
    command("embed", bundle, tmp_path / "new.npy", "-o", tmp_path / "out.parquet", "--predict", "--false-alarms", 0.3)
    table = pd.read_parquet(tmp_path / "out.parquet")
    assert list(table["outlier"]) == list(table["p_value"] <= 0.3) == list(table["predicted"].isna())
    assert 0.15 < table["outlier"].mean() < 0.45


def test_many_chunks_keep_their_order(model, unseen, tmp_path):
    np.save(tmp_path / "many.npy", rows := np.tile(unseen, (25, 1)))
    embed_files(model, [tmp_path / "many.npy"] * 2, tmp_path / "out.npy", Job(engine="dnn"))
    close(np.load(tmp_path / "out.npy"), np.tile(model.embed(rows, "dnn").embeddings, (2, 1)), 1e-6)


def test_a_bad_row_loses_nothing_or_keeps_its_place(model, digits, tmp_path):
    table, source, out = digits[:5].astype(object), tmp_path / "new.csv", tmp_path / "out.csv"
    table.loc[1, "p3"], table.loc[2, "p9"], table.loc[3, "p4"] = None, "seven", 1e300
    table.to_csv(source, index=False)
    out.write_text("precious")
    with pytest.raises(InputError, match=r"row 1 \(line 3\), column 'p3'"):
        embed_files(model, [source], out, Job())
    assert out.read_text() == "precious"
    assert sorted(tmp_path.iterdir()) == [source, out]

    assert embed_files(model, [source], out, Job(skip_invalid=True))["skipped"] == 3
    written = pd.read_csv(out, dtype={"name": str})
    assert list(written["name"]) == list(table["name"])
    assert list(written["dim_0"].isna()) == list(written["error"].notna()) == [False, True, True, True, False]
    assert "'p9': 'seven'" in written["error"][2]
    close(written[DIMS].dropna(), model.embed(digits.iloc[[0, 4]]).embeddings, 1e-6)


def test_ids_and_labels_cannot_become_formulas(model, digits, tmp_path):
    run, inert = (
        ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-A1", "-2-3", "-x|y!A0"],
        ["007", "-5", "-Xq9_a", "-9.7e-05", "@ada"],
    )
    digits[:12].assign(name=run + inert, digit="=A1").to_csv(tmp_path / "new.csv", index=False)
    embed_files(model, [tmp_path / "new.csv"], tmp_path / "out.csv", Job())
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == [f"'{name}" for name in run] + inert
    assert {row["digit"] for row in rows} == {"'=A1"}


def test_a_blank_row_keeps_its_place_unless_ids_tell_the_rows_apart(model, digits, tmp_path):
    wanted, source = model.embed(digits[:4]).embeddings, tmp_path / "new.csv"
    for table in digits[:4], digits[:4].drop(columns="name"):
        lines = table.to_csv(index=False).splitlines()
        source.write_text("\n".join([*lines[:3], blank := "," * lines[0].count(","), "", *lines[3:], blank, ""]))
        assert embed_files(model, [source], tmp_path / "out.npy", Job())["blank"] == 1
        placed = np.load(tmp_path / "out.npy")
        assert np.isnan(placed[2]).all()
        close(np.delete(placed, 2, axis=0), wanted, 1e-6)
        embed_files(model, [source], tmp_path / "out.csv", Job())
        written = pd.read_csv(tmp_path / "out.csv")
        assert list(written["dim_0"].isna()) == ([False] * 4 if "name" in table else [False, False, True, False, False])


def test_text_output_holds_the_same_floats_as_parquet(model, unseen, tmp_path):
    np.save(tmp_path / "rows.npy", unseen)
    for name in "out.tsv", "out.parquet":
        embed_files(model, [tmp_path / "rows.npy"], tmp_path / name, Job(predict=True))
    exact = pd.read_parquet(tmp_path / "out.parquet")
    text = pd.read_csv(tmp_path / "out.tsv", sep="\t", dtype=exact.dtypes.to_dict(), float_precision="round_trip")
    pd.testing.assert_frame_equal(text.fillna(0), exact.fillna(0), check_exact=True)


def test_mistakes_get_one_message(bundle, unseen, tmp_path):
    np.save(rows := tmp_path / "rows.npy", unseen)
    np.save(narrow := tmp_path / "narrow.npy", unseen[:, :9])
    for arguments, message in [
        ((bundle, rows, "-o", rows), "also the input"),
        ((bundle, narrow, "-o", tmp_path / "out.npy"), "9 feature columns, but the model takes 64"),
        ((bundle, tmp_path / "absent.csv", "-o", tmp_path / "out.npy"), "no such file"),
        ((tmp_path, rows, "-o", tmp_path / "out.npy"), "not a bundle"),
    ]:
        assert message in cli("embed", *arguments, ok=False).stderr


def test_info(bundle, model):
    assert model.id in cli("info", bundle).stdout
    assert json.loads(cli("info", bundle, "--json").stdout)["fidelity"] == model.manifest.fidelity


def test_the_training_rows_are_written_as_new_rows_would_be(bundle, model, digits, tmp_path):
    command("coordinates", bundle, "-o", tmp_path / "own.csv")
    digits[:TRAINED].to_parquet(tmp_path / "again.parquet")
    command("embed", bundle, tmp_path / "again.parquet", "-o", tmp_path / "again.csv", "--predict")
    own, again = (pd.read_csv(tmp_path / name, dtype={"name": str}) for name in ("own.csv", "again.csv"))
    assert list(own.columns) == ["name", "digit", *DIMS, "map_x", "map_y", "cluster"]
    close(own[DIMS], model.coordinates, 1e-6)
    assert own[["name", "digit"]].equals(again[["name", "digit"]])
    close(again[["map_x", "map_y"]], own[["map_x", "map_y"]], 0.05)
    assert np.mean(own["cluster"] == again["cluster"]) > 0.95


def test_a_model_without_labels_predicts_its_map(tmp_path):
    np.save(tmp_path / "rows.npy", rows := sheet(100))
    embed_files(fit(rows, dim=2, map=True), [tmp_path / "rows.npy"], tmp_path / "out.csv", Job(predict=True))
    assert {"map_x", "predicted"} & set(pd.read_csv(tmp_path / "out.csv")) == {"map_x"}
