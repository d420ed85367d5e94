"""Raw rows over HTTP: categories, gaps, sparse counts and measurements."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from eigenserve_train import GraphEmbedding
from support import close, fit

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "mass": RANDOM.normal(4000, 500, 320),
        "bill": np.where(RANDOM.random(320) < 0.1, np.nan, RANDOM.normal(40, 5, 320)),
        "wing": RANDOM.normal(200, 15, 320),
        "island": RANDOM.choice(["Dream", "Biscoe", "Torgersen"], 320),
    }
)
RECORDS = json.loads(TABLE[300:].to_json(orient="records", double_precision=15))


@pytest.fixture(scope="module")
def tabular():
    return fit(TABLE[:300], labels=[f"{mass / 7:.3f}" for mass in TABLE["mass"][:300]], dim=2)


@pytest.fixture
def client(inside, tabular):
    inside.service.swap(tabular)
    return inside.client


def test_records_with_text_and_gaps_get_what_the_frame_gets(client, tabular):
    wanted, gaps = tabular.neighbors(TABLE[300:]), TABLE["bill"][300:].isna().astype(int).tolist()
    assert sum(gaps) > 0
    with_nan = TABLE[300:].assign(note="ignored").to_dict("records")
    for inputs in RECORDS, with_nan, [list(record.values()) for record in RECORDS]:
        body = json.dumps({"inputs": inputs})
        reply = client.post("/embed", content=body).json()
        close(reply["embeddings"], tabular.embed(TABLE[300:]).embeddings, 1e-5)
        found = client.post("/neighbors", content=body).json()
        assert reply["filled"] == found["filled"] == gaps
        np.testing.assert_allclose(np.array(found["predicted"], float), wanted.predicted)
        assert {type(value) for value in found["predicted"]} - {type(None)} == {float}


@pytest.mark.parametrize("route", ["/embed", "/neighbors", "/similarity"])
def test_a_new_gap_needs_fill_missing(client, route):
    record = {"mass": 4000, "bill": 40, "island": "Dream"}
    body = {"a": record, "b": record} if route == "/similarity" else {"inputs": record}
    assert "'wing'" in client.post(route, json=body).json()["error"]["message"]
    reply = client.post(route, json=body | {"fill_missing": True})
    assert (reply.status_code, reply.json().get("filled", [1])) == (200, [1])


def test_the_examples_are_records_and_one_tensor_of_numbers_is_refused(client):
    example = client.get("/openapi.json").json()["components"]["schemas"]["EmbedRequest"]["examples"][0]
    assert example["inputs"][0]["island"].lower() in set(TABLE["island"].str.lower())
    assert client.post("/embed", json=example).status_code == 200
    tensor = {"name": "rows", "shape": [1, 4], "datatype": "FP32", "data": [4000, 40, 200, 0]}
    assert "one tensor for each" in client.post("/v2/models/m/infer", json={"inputs": [tensor]}).json()["error"]


def test_empty_records_cannot_stand_for_more_than_a_body_holds(inside, model):
    inside.service.swap(model)
    assert inside.client.post("/embed?fill_missing=true", json={"inputs": [{}] * 2}).json()["filled"] == [64, 64]
    assert inside.client.post("/embed?fill_missing=true", json={"inputs": [{}] * 99_000}).status_code == 413


def test_an_error_carries_its_row_and_column_and_names_no_flag(client):
    error = client.post("/embed", json={"inputs": [RECORDS[0], RECORDS[0] | {"wing": None}]}).json()["error"]
    assert (error["row"], error["column"]) == (1, "wing")
    assert error["message"].endswith('"fill_missing": true')
    for cell in "a" + "\u0301" * 30_000 + "\u0316" * 30_000, "x" * 1001:
        error = client.post("/embed", json={"inputs": RECORDS[0] | {"island": cell}}).json()["error"]
        assert (error["column"], "1,000 characters" in error["message"]) == ("island", True)


def test_categories_count_at_their_encoded_width(inside):
    codes = pd.DataFrame({"code": [f"c{at % 400}" for at in range(800)], "size": RANDOM.normal(size=800)})
    inside.service.swap(GraphEmbedding(2, network=False, categorical=["code"]).fit(codes).model_)
    assert inside.client.post("/embed", json={"inputs": [["c1", 0]] * 2}).status_code == 200
    assert inside.client.post("/embed", json={"inputs": [["c1", 0]] * 50_000}).status_code == 413


def test_a_sparse_row_names_only_what_is_not_zero(inside):
    counts = RANDOM.poisson(RANDOM.gamma(0.3, 2, (3, 400))[RANDOM.integers(3, size=305)]).astype("f4")
    cells = anndata.AnnData(sparse.csr_matrix(counts), var=pd.DataFrame(index=[f"gene{at}" for at in range(400)]))
    inside.service.swap(model := fit(cells[:300].copy(), scale="counts", pca=5, dim=2))
    records = [{f"gene{at}": int(row[at]) for at in np.flatnonzero(row)} for row in counts[300:]]
    reply = inside.client.post("/embed", json={"inputs": records}).json()
    close(reply["embeddings"], model.embed(cells[300:].copy()).embeddings, 1e-5)
    assert reply["filled"] == [0] * 5
