"""Every interface gives one label."""

import io

import numpy as np
import pandas as pd
import pytest
from tritonclient import http as triton

from eigenserve.tables import Upload
from eigenserve.web.placing import placed
from support import command, fit, sheet


def infer(port, rows, outputs=None, **parameters):
    tensor = triton.InferInput("rows", list(rows.shape), "FP64").set_data_from_numpy(rows)
    with triton.InferenceServerClient(f"127.0.0.1:{port}") as client:
        wanted = outputs and list(map(triton.InferRequestedOutput, outputs))
        return client.infer("model", [tensor], outputs=wanted, parameters=parameters)


def test_classes(server, model, bundle, unseen, tmp_path):
    rows = np.vstack([unseen[:150], -unseen[:2]])
    said, body = model.predict(rows), {"inputs": rows.tolist()}
    texts = [None if label is None else str(label) for label in said.predicted]
    assert texts[-1] is None and isinstance(said.predicted[0], int)

    reply = server.post("/predict", json=body).json()
    assert (reply["predicted"], reply["classes"]) == (texts, list("0123456789"))
    for name in "confidence", "probabilities", "outlier", "p_value":
        np.testing.assert_allclose(reply[name], getattr(said, name), atol=1e-6)
    for options in {"k": 1}, {"k": 200}, {"space": "embedding"}:
        assert server.post("/neighbors", json=body | options).json()["predicted"] == texts

    assert infer(server.port, rows).as_numpy("predicted").astype(str).tolist() == [text or "" for text in texts]
    named = infer(server.port, rows, ["classes", "probabilities"])
    np.testing.assert_allclose(named.as_numpy("probabilities"), said.probabilities)
    assert named.as_numpy("classes").astype(str).tolist() == reply["classes"]

    pd.DataFrame(rows, columns=model.columns).to_csv(tmp_path / "new.csv", index=False)
    command("embed", bundle, tmp_path / "new.csv", "-o", tmp_path / "out.parquet", "--predict")
    assert pd.read_parquet(tmp_path / "out.parquet").predicted.fillna("").tolist() == [text or "" for text in texts]
    assert placed(model, Upload(".csv", (tmp_path / "new.csv").read_bytes()), False)["points"]["labels"] == texts


def test_a_measurement(inside):
    inside.service.swap(model := fit(rows := sheet(300), labels=rows[:, 0], dim=2))
    new = np.vstack([sheet(20, seed=1), np.full(6, 50.0)])
    said = model.predict(new, 0.5)
    reply = inside.client.post("/predict", json={"inputs": new.tolist(), "coverage": 0.5}).json()
    tensors = infer(inside.port, new, coverage=0.5)
    for name in "predicted", "low", "high":
        np.testing.assert_allclose(np.array(reply[name], float), getattr(said, name))
        np.testing.assert_allclose(tensors.as_numpy(name), getattr(said, name))
    assert "classes" not in reply and reply["low"][-1] is None
    np.save(file := io.BytesIO(), new)
    written = pd.read_csv(io.StringIO(placed(model, Upload(".npy", file.getvalue()), False)["csv"]))
    np.testing.assert_allclose(written.high, model.predict(new).high, rtol=1e-6)


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [(None, {}, "--label"), (["a", "b"] * 30, {"coverage": 90}, "coverage"), (["a", "b"] * 30, {"k": 3}, "k")],
)
def test_mistakes_are_refused(inside, labels, options, cause):
    inside.service.swap(fit(sheet(60), labels=labels, dim=2))
    reply = inside.client.post("/predict", json={"inputs": sheet(1).tolist(), **options})
    assert reply.status_code == 422 and cause in reply.json()["error"]["message"]
