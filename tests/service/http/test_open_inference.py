import numpy as np
import pytest
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException

from support import close


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as opened:
        yield opened


def tensor(rows, binary=True):
    return [triton.InferInput("rows", list(rows.shape), "FP32").set_data_from_numpy(rows.astype("f4"), binary)]


def test_health_and_metadata(client, model):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("digits", model.id)
    assert not client.is_model_ready("digits", "2")
    assert client.get_server_metadata()["name"] == "eigenserve"
    assert client.get_model_metadata("digits")["inputs"][0]["shape"] == [-1, 64]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_tritonclient_gets_the_same_answer_as_embed(client, server, unseen, binary, compression):
    wanted, names = server.embed(unseen, max_error=0.03).json(), ["embeddings", "engines", "outlier"]
    outputs = None if binary else [triton.InferRequestedOutput(name, binary_data=False) for name in names]
    options = {"parameters": {"max_error": 0.03}, "request_id": "7", "request_compression_algorithm": compression}
    result = client.infer("digits", tensor(unseen, binary), outputs=outputs, **options)
    close(result.as_numpy("embeddings"), wanted["embeddings"], 1e-7)
    assert result.as_numpy("engines").astype(str).tolist() == wanted["engines"]
    assert result.as_numpy("outlier").tolist() == wanted["outlier"]
    assert result.get_response()["id"] == "7"


def test_errors_reach_the_client_as_text(client):
    with pytest.raises(InferenceServerException, match="row 0, column 'p0'"):
        client.infer("digits", tensor(np.full((1, 64), np.nan)))
    with pytest.raises(InferenceServerException, match=r"\[rows, 64\]"):
        client.infer("digits", tensor(np.zeros((1, 3))))
