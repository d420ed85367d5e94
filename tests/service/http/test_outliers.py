"""P-values and shift over HTTP."""

import numpy as np
import pytest

from eigenserve import Model
from support import ROOT, close, npy, shift_tested


def infer(client, rows, **fields):
    tensor = {"name": "rows", "shape": rows.shape, "datatype": "FP64", "data": rows.tolist()}
    return client.post("/v2/models/m/infer", json={"inputs": [tensor], **fields}).json()


@pytest.mark.parametrize("route", ["/embed", "/neighbors", "/compare", "/v2"])
def test_false_alarms_decides_which_p_values_are_outliers(inside, model, unseen, route):
    inside.service.swap(model)
    rows, counts = unseen[:60], []
    for options in {}, {"false_alarms": 0.4}:
        if route == "/v2":
            reply = {
                output["name"]: output["data"] for output in infer(inside.client, rows, parameters=options)["outputs"]
            }
        else:
            reply = inside.client.post(route, json={"inputs": rows.tolist(), **options}).json()
        close(reply["p_value"], model.embed(rows).p_value, 1e-2)
        assert reply["outlier"] == [value <= options.get("false_alarms", 0.01) for value in reply["p_value"]]
        counts.append(sum(reply["outlier"]))
    assert counts[0] < counts[1]


def test_a_bundle_with_no_p_values_still_flags_and_says_why(inside):
    inside.service.swap(old := Model.load(ROOT / "tests/fixtures/format-1/knn-laplacian"))
    far = np.full((1, old.width), 1e4)
    reply = inside.client.post("/embed", json={"inputs": far.tolist()}).json()
    assert (reply["outlier"], "p_value" in reply) == ([True], False)
    assert inside.client.get("/info").json()["calibrated"] is False
    assert "p_value" not in [output["name"] for output in infer(inside.client, far)["outputs"]]
    assert "retraining" in infer(inside.client, far, outputs=[{"name": "p_value"}])["error"]


def test_a_shifted_stream_raises_the_gauge_and_a_genuine_one_does_not(inside, model, seen, unseen):
    def gauge():
        shift_tested()
        lines = inside.client.get("/metrics").text.splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith("eigenserve_shift "))

    genuine, scores = np.vstack([unseen, seen[: 1000 - len(unseen)]]), []
    for rows in genuine * 0.8, genuine:
        shift_tested()
        inside.service.swap(model)
        for part in np.split(rows, 10):
            assert gauge() == 0
            inside.client.post("/embed", content=npy(part), headers={"content-type": "application/x-npy"})
        scores.append(gauge())
    assert scores[0] > 1 > scores[1] > 0
