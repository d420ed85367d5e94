import gzip
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

from support import eventually, npy, serving


@pytest.fixture(scope="module")
def strict(bundle):
    flags = "--max-body-bytes 1000000 --max-rows 50 --max-k 20 --max-cells 100 --transfer-seconds 6"
    with serving(bundle, *flags.split(), EIGENSERVE_MAX_IN_FLIGHT="4") as server:
        yield server


def test_rows_k_and_cells(strict, unseen):
    rows = unseen[:11].tolist()
    assert strict.get("/info").json()["limits"]["max_in_flight"] == 4
    assert [strict.embed(unseen[:count]).status_code for count in (50, 51)] == [200, 413]
    assert strict.post("/embed", content=npy(unseen), headers={"content-type": "application/x-npy"}).status_code == 413
    assert [strict.post("/neighbors", json={"inputs": rows[0], "k": k}).status_code for k in (20, 21)] == [200, 422]
    assert [strict.post("/similarity", json={"a": rows[:n], "b": rows[:10]}).status_code for n in (10, 11)] == [
        200,
        422,
    ]


def test_200_mb_is_refused_without_being_held(strict):
    process, piece = psutil.Process(strict.process.pid), b" " * 10**6
    before = process.memory_info().rss
    for headers in {}, {"content-length": str(200 * len(piece))}:
        reply = strict.post("/embed", content=(piece for _ in range(200)), headers=headers)
        assert (reply.status_code, reply.json()["error"]["type"]) == (413, "too_large")
    bomb = gzip.compress(piece * 100)
    assert strict.post("/embed", content=bomb, headers={"content-encoding": "gzip"}).status_code == 413
    assert process.memory_info().rss - before < 30e6


def test_overload_gets_429_while_probes_answer_and_slow_uploads_are_cut_off(strict, unseen):
    with ExitStack() as stack:
        stalled = [stack.enter_context(strict.stalled_upload()) for _ in range(40)]
        eventually(lambda: strict.metric("eigenserve_queue_depth") == 4)
        reply = strict.embed(unseen[0])
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
        assert strict.get("/health/live").status_code == strict.get("/health/ready").status_code == 200
        assert sorted(connection.recv(99).split()[1] for connection in stalled) == [b"408"] * 4 + [b"429"] * 36
    assert strict.embed(unseen[0]).status_code == 200


def test_probes_are_answered_during_a_huge_batch(server, unseen):
    body, headers = npy(np.tile(unseen, (200, 1)).astype("u1")), {"content-type": "application/x-npy"}
    with ThreadPoolExecutor(1) as pool:
        before = server.metric("eigenserve_rows_total")
        huge = pool.submit(server.post, "/embed?engine=nystrom", content=body, headers=headers)
        eventually(lambda: server.metric("eigenserve_queue_depth") == 1)
        assert [server.get("/health/ready").status_code for _ in range(5)] == [200] * 5
        assert server.metric("eigenserve_rows_total") == before  # the batch was still running
        assert len(huge.result().json()["embeddings"]) == 200 * len(unseen)


def test_a_client_that_never_reads_is_dropped(bundle, unseen):
    body = npy(np.tile(unseen, (200, 1)).astype("u1"))
    head = f"POST /embed?engine=dnn HTTP/1.1\r\nContent-Type: application/x-npy\r\nContent-Length: {len(body)}\r\n\r\n"
    with (
        serving(bundle, "--transfer-seconds", 1) as server,
        socket.create_connection(("127.0.0.1", server.port)) as idle,
    ):
        idle.sendall(head.encode() + body)
        assert eventually(lambda: server.logged("dropped a client"))
        assert eventually(lambda: server.metric("eigenserve_queue_depth") == 0)
