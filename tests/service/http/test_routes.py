import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import close, npy

NPY = "application/x-npy"
NO_ROWS = {"name": "rows", "shape": [0, 64], "datatype": "FP32", "data": []}


@pytest.mark.parametrize("engine", ["auto", "dnn", "nystrom"])
def test_embed_is_the_models_answer(server, model, unseen, engine):
    reply, wanted = server.embed(unseen, engine=engine, max_error=0.03).json(), model.embed(unseen, engine, 0.03)
    close(reply["embeddings"], wanted.embeddings, 1e-6)
    close(reply["expected_error"], wanted.expected_error, 1e-6)
    assert (reply["model"], reply["engines"], reply["outlier"]) == (
        model.id,
        list(wanted.engines),
        list(wanted.outlier),
    )


def test_every_form_of_inputs(server, model, unseen):
    row, wanted = unseen[0].tolist(), model.embed(unseen[0]).embeddings
    for inputs in row, [row], [dict(reversed(list(zip(model.columns, row, strict=True))))]:
        close(server.post("/embed", json={"inputs": inputs}).json()["embeddings"], wanted, 1e-6)
    body = gzip.compress(json.dumps({"inputs": row}).encode())
    reply = server.post("/embed?engine=nystrom", content=body, headers={"content-encoding": "gzip"})
    assert reply.json()["engines"] == ["nystrom"]


@pytest.mark.parametrize("indent", [None, 1])
def test_a_large_json_body_reads_as_a_small_one_does(server, model, unseen, indent):
    rows = np.tile(unseen, (8, 1))
    body = json.dumps({"max_error": 0, "inputs": rows.tolist(), "engine": "dnn"}, indent=indent)
    close(server.post("/embed", content=body).json()["embeddings"], model.embed(rows, "dnn").embeddings, 1e-6)
    assert server.post("/embed", content=body[:-1]).status_code == 400
    assert server.post("/embed", content=f'{{"other": {body}}}').status_code == 422
    rows[3000, 7] = np.nan
    assert (
        server.post("/embed", content=json.dumps({"inputs": rows.tolist()}))
        .json()["error"]["message"]
        .startswith("row 3000, column 'p7'")
    )


def test_npy_in_and_out(server, model, unseen):
    wanted, headers = model.embed(unseen, "nystrom"), {"content-type": NPY, "accept": NPY}
    for rows in unseen.astype("f4"), np.asfortranarray(unseen.astype(">i2")):
        reply = server.post("/embed?engine=nystrom", content=npy(rows), headers=headers)
        close(np.load(io.BytesIO(reply.content)), wanted.embeddings, 1e-6)
        assert reply.headers["x-eigenserve-model"] == model.id
    reply = server.post("/embed?engine=nystrom&fields=all", content=npy(unseen), headers=headers)
    for name in (fields := np.load(io.BytesIO(reply.content))).dtype.names:
        assert np.array_equal(fields[name], getattr(wanted, name))
    assert fields.dtype.names == ("embeddings", "engines", "expected_error", "outlier", "p_value", "filled")


def test_the_other_routes(server, model, unseen):
    rows = np.vstack([unseen[:4], -unseen[4]])
    reply, wanted = server.post("/compare", json={"inputs": rows.tolist()}).json(), model.compare(rows)
    close(reply["dnn"]["embeddings"], wanted.dnn.embeddings, 1e-6)
    close(reply["distance"], wanted.distance, 1e-6)
    assert reply["speedup"] == pytest.approx(reply["nystrom"]["seconds"] / reply["dnn"]["seconds"])
    reply = server.post("/similarity", json={"a": rows.tolist(), "b": rows[0].tolist(), "metric": "cosine"}).json()
    close(reply["matrix"], model.similarity(rows, rows[0], "cosine"), 1e-6)
    reply, wanted = server.post("/neighbors", json={"inputs": rows.tolist(), "k": 3}).json(), model.neighbors(rows, 3)
    assert (reply["ids"], reply["predicted"]) == (wanted.ids.tolist(), [*map(str, wanted.predicted[:4]), None])
    close(reply["map"], wanted.map, 1e-6)
    assert reply["cluster"] == wanted.cluster.tolist()
    info = server.get("/info").json()
    assert (info["width"], info["dim"], info["degraded"], info["limits"]["max_k"]) == (64, 10, False, 1000)


@pytest.mark.parametrize("route", ["/embed", "/compare", "/neighbors"])
@pytest.mark.parametrize(
    "value", ["NaN", "-Infinity", "1e999", "1e39", "3e38", "true", '"2"', "null", "[1]", "9" * 400]
)
def test_a_bad_value_is_422_with_row_and_column(server, route, value):
    good = ["1"] * 64
    reply = server.post(route, content=f'{{"inputs": [[{",".join(good)}], [1,1,{value},{",".join(good[3:])}]]}}')
    assert reply.status_code == 422
    assert reply.json()["error"]["type"] == "invalid_input"
    assert reply.json()["error"]["message"].startswith("row 1, column 'p2'")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ('{"inputs": [[1,2,3],[4]]}', 422, "row 0 has 3 values, but 64"),
        (json.dumps({"inputs": [[0] * 64, [0] * 63, [0] * 65]}), 422, "row 1 has 63 values"),
        (json.dumps({"inputs": [[0] * 64, 5]}), 422, "row 1 is not a list"),
        ('{"inputs": [{"p0": 1}]}', 422, "row 0: missing column 'p1'"),
        ('{"inputs": ' + "[" * 100_000 + "]" * 100_000 + "}", 400, "not valid JSON"),
        ('{"inputs": [], "engine": "fast"}', 422, "'engine'"),
        ('{"inputs": [], "max_error": NaN}', 422, "'max_error'"),
        ('{"inputs": [], "\\ud800": 1}', 422, ""),
        ('{"input": []}', 422, "'inputs'"),
        ("[1, 2]", 422, "JSON object"),
        ("", 400, "not valid JSON"),
        (b"\xff\xfe\xfd", 400, "not valid JSON"),
    ],
    ids=range(12),
)
def test_a_bad_body_names_the_cause(server, body, status, message):
    reply = server.post("/embed", content=body)
    assert reply.status_code == status
    assert message in reply.json()["error"]["message"]
    assert len(reply.content) < 300


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (npy(np.zeros((2, 64)))[:40], "header is broken"),
        (npy(np.zeros((2, 64))).replace(b"(2, 64)", b"(9, 64)"), "length disagrees"),
        (npy(np.zeros((2, 64))).replace(b"<f8", b"|O8"), "object"),
        (npy(np.zeros((2, 3))), "has 3 values"),
        (npy(np.full((2, 64), np.nan)), "row 0, column 'p0'"),
        (b"", "header is broken"),
    ],
    ids=range(6),
)
def test_a_bad_npy_names_the_cause(server, body, message):
    reply = server.post("/embed", content=body, headers={"content-type": NPY})
    assert reply.status_code == 422
    assert message in reply.json()["error"]["message"]


def test_unknown_routes_answer_in_json_and_no_cors_is_offered(server):
    assert server.get("/absent").json()["error"]["type"] == "not_found"
    reply = server.options("/embed", headers={"origin": "https://example.org", "access-control-request-method": "POST"})
    assert (reply.status_code, reply.headers["allow"]) == (405, "POST")
    assert "access-control-allow-origin" not in reply.headers


@pytest.mark.parametrize(
    ("target", "body", "named"),
    [
        ("/embed?engin=nystrom", {"inputs": []}, "'engin'"),
        ("/embed?nystrom", {"inputs": []}, "'nystrom'"),
        ("/embed?engine=", {"inputs": []}, "'engine'"),
        ("/neighbors?k=3", {"inputs": []}, "'k'"),
        ("/similarity?metric=cosine", {"a": [], "b": []}, "'metric'"),
        ("/v2/models/m/infer?engine=nystrom", {"inputs": [NO_ROWS]}, "'engine'"),
        ("/v2/models/m/infer", {"inputs": [NO_ROWS], "parameters": {"priority": 1, "engin": "dnn"}}, "'engin'"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(server, target, body, named):
    reply = server.post(target, json=body)
    assert (reply.status_code, named in reply.text) == (422, True)


def test_counters_are_there_before_their_first_event(server):
    lines = server.get("/metrics").text.splitlines()
    assert {f'eigenserve_reloads_total{{result="{result}"}} 0.0' for result in ("ok", "failed")} <= set(lines)


def test_under_load_every_client_gets_its_own_rows(server, model, unseen):
    wanted = {engine: model.embed(unseen, engine).embeddings for engine in ("auto", "dnn", "nystrom")}

    def client(seed):
        random = np.random.default_rng(seed)
        for _ in range(15):
            picked, engine = (
                random.integers(len(unseen), size=random.choice([1, 1, 3, 90])),
                random.choice(list(wanted)),
            )
            rows, spoiled = unseen[picked], random.random() < 0.2
            rows[-1, 5] += spoiled * 1e39
            reply = server.embed(rows, engine=engine).json()
            if spoiled:
                assert reply["error"]["message"].startswith(f"row {len(rows) - 1}, column 'p5'")
            else:
                close(reply["embeddings"], wanted[engine][picked], 1e-5)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(client, range(16)))
