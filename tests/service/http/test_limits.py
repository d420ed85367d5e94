import gzip
import time
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest

from support import eventually, npy, serving
from wire import NPY_BODY, Wire, request

IN_FLIGHT, BUDGET = 6, 50_000_000


@pytest.fixture(scope="module")
def strict(bundle):
    flags = "--max-body-bytes 1000000 --max-rows 50 --max-k 20 --max-cells 100 --transfer-seconds 4"
    with serving(bundle, *flags.split(), EIGENSERVE_MAX_IN_FLIGHT="4") as server:
        yield server


@pytest.fixture(scope="module")
def impatient(bundle):
    flags = f"--threads 1 --transfer-seconds 2 --max-in-flight {IN_FLIGHT} --max-in-flight-bytes {BUDGET}"
    with serving(bundle, *flags.split()) as server:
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


def test_large_requests_neither_shut_out_nor_hold_up_smaller_ones(impatient, unseen):
    huge = request(npy(np.resize(unseen, (100_000, 64)).astype("u1")), "/embed?engine=nystrom", NPY_BODY)
    with ExitStack() as stack:
        for admitted in range(1, IN_FLIGHT):
            stack.enter_context(Wire(impatient.port, huge))
            eventually(lambda admitted=admitted: impatient.metric("eigenserve_queue_depth") == admitted)
        before = impatient.metric('eigenserve_rows_total{engine="nystrom"}')
        assert impatient.embed(unseen[:100], engine="nystrom").status_code == 200
        stack.enter_context(Wire(impatient.port, huge))
        assert impatient.get("/health/ready").status_code == 200
        for route in "/embed", "/neighbors", "/compare":
            assert impatient.post(route, json={"inputs": unseen[0].tolist()}).status_code == 200
        assert impatient.metric('eigenserve_rows_total{engine="nystrom"}') - before < 200_000  # most are still waiting
    eventually(lambda: impatient.metric("eigenserve_queue_depth") == 0)


def test_compressed_bodies_count_at_their_full_size(impatient):
    """Each is sent but for its last bytes, so it stays in flight. Two fit the budget, and three do not."""
    packed = request(gzip.compress(b'{"inputs": []}'.ljust(BUDGET * 2 // 5)), headers="Content-Encoding: gzip\r\n")
    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(impatient.port, packed[:-4])) for _ in range(3)]
        assert sorted(next(wire)[0] for wire in wires) == [408, 408, 429]
    with Wire(impatient.port, packed) as wire:
        assert next(wire)[0] == 200


@pytest.mark.parametrize("spoil", [lambda body: body[:-6], lambda body: body + body[:9], lambda body: body[::-1]])
def test_a_broken_compressed_body_is_malformed(server, spoil):
    body = spoil(gzip.compress(b'{"inputs": []}'))
    assert server.post("/embed", content=body, headers={"content-encoding": "gzip"}).status_code == 400


@pytest.mark.parametrize(
    ("k", "repeats", "headers"), [(1000, 1, ""), (1000, 1, "Connection: close\r\n"), (20, 200, "")], ids=range(3)
)
def test_a_client_that_never_reads_is_dropped_and_its_socket_closed(impatient, unseen, k, repeats, headers):
    """One reply of megabytes, or many of about a hundred kilobytes."""
    sent = request({"inputs": unseen[:300].astype(int).tolist(), "k": k}, "/neighbors", headers)
    process, dropped = psutil.Process(impatient.process.pid), len(impatient.logged("dropped a client"))
    with Wire(impatient.port, window=4096) as idle:
        address = idle.getsockname()
        with suppress(ConnectionError):
            idle.sendall(sent * repeats)
        eventually(lambda: len(impatient.logged("dropped a client")) > dropped, 20)
        eventually(lambda: address not in [found.raddr for found in process.net_connections()], 20)
        eventually(lambda: impatient.metric("eigenserve_queue_depth") == 0, 20)
    assert not impatient.logged("Exception")


def test_clients_that_retry_at_once_cannot_keep_the_server_busy_refusing(impatient, unseen):
    sent, refusals = request(npy(unseen.astype("f4")), "/embed?engine=nystrom", NPY_BODY), 50
    with ExitStack() as stack:
        for _ in range(IN_FLIGHT):
            stack.enter_context(Wire(impatient.port, sent[:-1]))
        eventually(lambda: impatient.metric("eigenserve_queue_depth") == IN_FLIGHT)
        start, wires = time.monotonic(), [stack.enter_context(Wire(impatient.port, sent)) for _ in range(refusals)]
        assert {next(wire)[0] for wire in wires} == {429}
        assert refusals / (time.monotonic() - start) < 100  # a slower machine only lowers the rate
