"""Rows that must be neither lost nor misread on their way into a model."""

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import KNeighborsClassifier

from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve_train import preparing
from eigenserve_train.data import staging
from support import close, command, fit, sheet

QUICK = "--no-network", "--no-map", "--dim", 2
ROWS = sheet(200)


@pytest.mark.parametrize("pca", [None, 40], ids=["dense", "projected"])
def test_rows_of_zeros_have_no_direction(pca):
    random = np.random.default_rng(0)
    words, topics = random.dirichlet(np.full(200, 0.3), size=5), random.integers(5, size=500)
    documents = TfidfTransformer().fit_transform([random.multinomial(20, words[topic]) for topic in topics]).tolil()
    documents[empty := [0, 7, 399, 450]] = 0
    rows, labels = documents.tocsr() if pca else documents.toarray(), topics.astype(str)
    model = fit(rows[:400], labels=list(labels[:400]), scale="unit", pca=pca, dim=4)
    found = model.neighbors(rows[400:])
    assert not np.isin(found.rows, empty).any()
    assert found.outlier[50] and found.predicted[50] is None
    cosine = KNeighborsClassifier(10, metric="cosine").fit(rows[:400], labels[:400]).score(rows[400:], labels[400:])
    assert np.mean(found.predicted == labels[400:]) > cosine - 0.06
    placed = model.embed(rows[:400])
    assert placed.outlier[empty[:3]].all()
    close(placed.embeddings, model.coordinates, 0.02)


def test_a_npy_may_be_overwritten_once_it_is_read_and_not_before(tmp_path, monkeypatch):
    def overwriting(function):
        return lambda *arguments: (np.save(tmp_path / "rows.npy", ROWS[::-1] + 5), function(*arguments))[1]

    np.save(tmp_path / "rows.npy", ROWS)
    monkeypatch.setattr(preparing, "prepare", overwriting(preparing.prepare))
    command("train", tmp_path / "rows.npy", "-o", tmp_path / "model", *QUICK)
    close(Model.load(tmp_path / "model").coordinates, fit(ROWS, dim=2).coordinates, 1e-6)
    monkeypatch.setattr(staging, "write_part", overwriting(staging.write_part))
    with pytest.raises(InputError, match="changed while it was read"):
        command("train", tmp_path / "rows.npy", "-o", tmp_path / "model", *QUICK)


def test_coordinates_and_keys_in_an_h5ad(tmp_path):
    cells = anndata.AnnData(np.ones((200, 9)), obsm={"X_pca": ROWS, "X_umap": ROWS[:, :2] + 10})
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    cells[::-1].write_h5ad(tmp_path / "reversed.h5ad")
    train = (
        "train",
        path,
        "-o",
        tmp_path / "model",
        *QUICK,
        "--key",
        "X_pca",
        "--coordinates",
        tmp_path / "reversed.h5ad",
    )
    with pytest.raises(InputError, match="--coordinates-key from obsm, which holds 'X_pca', 'X_umap'"):
        command(*train)
    command(*train, "--coordinates-key", "X_umap")
    command("embed", tmp_path / "model", path, "-o", tmp_path / "out.npy")
    close(np.load(tmp_path / "out.npy"), cells.obsm["X_umap"], 1e-3)
    command("evaluate", tmp_path / "model", path)


def test_empty_files_are_called_empty_and_empty_shards_change_nothing(tmp_path, caplog):
    (shards := tmp_path / "shards").mkdir()
    table = pd.DataFrame({"v": list(ROWS), "name": [f"r{at}" for at in range(200)]})
    table[:0].to_parquet(shards / "0.parquet")
    (shards / "1.jsonl").touch()
    (shards / "2.csv").write_text("first name,Delta 13 C\n")
    for path in shards, *shards.iterdir():
        with pytest.raises(InputError, match="has no rows: it is empty, or holds only a header"):
            command("train", path, "-o", tmp_path / "model", *QUICK, "--id", "name")
    table.to_parquet(shards / "3.parquet")
    command("train", shards, "-o", tmp_path / "model", *QUICK)
    command("embed", tmp_path / "model", shards, "-o", tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv")["name"]) == list(table["name"])
    command("embed", tmp_path / "model", shards / "1.jsonl", "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").empty
    assert "1.jsonl has no rows" in caplog.text


def test_the_group_column_of_a_query_file_is_no_feature(tmp_path):
    np.save(tmp_path / "rows.npy", np.column_stack([ROWS, np.arange(200) // 10]))
    np.save(tmp_path / "bare.npy", ROWS)
    command("train", tmp_path / "rows.npy", "-o", tmp_path / "model", *QUICK, "--group", 6)
    for name in "rows.npy", "bare.npy":
        command("embed", tmp_path / "model", tmp_path / name, "-o", tmp_path / "out.npy")
        close(np.load(tmp_path / "out.npy"), Model.load(tmp_path / "model").coordinates, 0.01)


def test_skipped_rows_keep_their_place(tmp_path):
    table = pd.DataFrame(ROWS + 100, columns=list("abcdef")).astype(object)
    table.loc[3, "b"], table.loc[150, "e"] = "13.O5", np.inf
    table.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(InputError, match=r"row 3 \(line 5\), column 'b': '13\.O5'"):
        command("train", tmp_path / "rows.csv", "-o", tmp_path / "model", *QUICK)
    command("train", tmp_path / "rows.csv", "-o", tmp_path / "model", *QUICK, "--skip-invalid", "--scale", "none")
    model = Model.load(tmp_path / "model")
    assert np.flatnonzero(np.isnan(model.coordinates[:, 0])).tolist() == [3, 150]
    close(np.delete(model.coordinates, [3, 150], 0), fit(np.delete(ROWS, [3, 150], 0), dim=2).coordinates, 1e-3)
    assert model.neighbors(ROWS[151] + 100, 1).ids.item() == 151
    assert not model.schema.gaps_allowed.any()
