import ast
import json
import shutil
import socket
import subprocess
import time

import numpy as np
import pytest

from support import ROOT, close, eventually, npy
from wire import HOST, NPY_BODY, Wire, request

H2C = "Connection: Upgrade, HTTP2-ServerSettings\r\nUpgrade: h2c\r\nHTTP2-ServerSettings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"


@pytest.mark.parametrize("route", ["/embed", "/compare"])
def test_a_connection_stays_open_while_it_is_used_and_is_closed_when_idle(inside, unseen, monkeypatch, route):
    monkeypatch.setattr(inside.config, "timeout_keep_alive", 1)
    with Wire(inside.port) as wire:
        for _ in range(15):
            wire.sendall(request({"inputs": unseen[0].tolist()}, route))
            assert next(wire)[0] == 200
            time.sleep(0.1)
        assert wire.recv(1) == b""


@pytest.mark.parametrize(
    ("version", "hosts", "status"), [("1.1", 1, 200), ("1.1", 0, 400), ("1.1", 2, 400), ("1.0", 0, 200)]
)
@pytest.mark.parametrize("line", ["POST /embed", "GET /health/live"])
def test_http_1_1_needs_one_host(server, line, version, hosts, status):
    sent = f'{line} HTTP/{version}\r\n{HOST * hosts}Content-Length: 13\r\n\r\n{{"inputs":[]}}'
    with Wire(server.port, sent.encode()) as wire:
        assert next(wire)[0] == status


def test_no_other_module_reaches_into_uvicorn():
    def reaches(node):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [getattr(node, "module", "")]
        return any(str(name).startswith("uvicorn.") for name in names)

    modules = [*ROOT.glob("service/**/*.py"), *ROOT.glob("training/**/*.py")]
    found = [path.name for path in modules if any(map(reaches, ast.walk(ast.parse(path.read_bytes()))))]
    assert found == ["connection.py"]


@pytest.mark.parametrize("count", [1, 397])
def test_an_offer_of_http2_is_declined_and_the_body_is_kept(server, model, unseen, count):
    body = json.dumps({"inputs": unseen[:count].tolist()}).encode()
    whole = request(body, headers=H2C)
    chunked = f"POST /embed HTTP/1.1\r\n{HOST}{H2C}Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n".encode()
    with Wire(server.port, whole + chunked + body + b"\r\n0\r\n\r\n" + whole[: -len(body)]) as wire:
        replies = [next(wire), next(wire)]
        wire.sendall(body + f"GET /info HTTP/1.1\r\n{HOST}{H2C}\r\n".encode())
        for status, _, reply in [*replies, next(wire)]:
            assert status == 200
            close(json.loads(reply)["embeddings"], model.embed(unseen[:count]).embeddings, 1e-5)
        assert json.loads(next(wire)[2])["model"] == model.id


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_with_http2(server, unseen):
    body = json.dumps({"inputs": unseen[0].tolist()})
    command = ["curl", "-sS", "--noproxy", "*", "--http2", f"{server.url}/embed", "-d", body]
    assert json.loads(subprocess.check_output(command)) == server.embed(unseen[0]).json()


@pytest.mark.parametrize("pause", [0, 0.002, 0.2])
def test_a_body_may_arrive_in_pieces(server, unseen, pause):
    whole = request({"inputs": unseen[0].tolist()}, headers="Connection: close\r\n")
    with Wire(server.port) as wire:
        for piece in whole[:20], whole[20:-100], whole[-100:]:
            wire.sendall(piece)
            time.sleep(pause)
        assert json.loads(next(wire)[2]) == server.embed(unseen[0]).json()
        assert wire.recv(1) == b""


def test_pipelined_requests_are_answered_in_order(server, model, unseen):
    engines = np.random.default_rng(0).choice(["dnn", "dnn", "auto", "nystrom", "bad"], 60).tolist()
    asked = [(unseen[at : at + (80 if at % 7 == 6 else 1)], engine) for at, engine in enumerate(engines)]
    with Wire(server.port, b"".join(request({"inputs": r.tolist(), "engine": engine}) for r, engine in asked)) as wire:
        for rows, engine in asked:
            status, _, body = next(wire)
            assert status == (422 if engine == "bad" else 200)
            if status == 200:
                close(json.loads(body)["embeddings"], model.embed(rows, engine).embeddings, 1e-5)


@pytest.mark.parametrize("count", [1, 300, 30_000])
def test_a_half_closed_client_gets_its_reply(server, unseen, count):
    rows = np.resize(unseen, (count, 64)).astype("u1")
    with Wire(server.port, request(npy(rows), "/embed?engine=nystrom", NPY_BODY)) as wire:
        wire.shutdown(socket.SHUT_WR)
        status, _, body = next(wire)
        assert (status, json.loads(body)["engines"]) == (200, ["nystrom"] * count)
        assert wire.recv(1) == b""


def test_work_for_clients_that_hung_up_is_dropped(server, unseen):
    count, clients = 100_000, 5
    sent = request(npy(np.resize(unseen, (count, 64)).astype("u1")), "/embed?engine=nystrom", NPY_BODY)
    rows, gone = "eigenserve_rows_total", 'eigenserve_requests_total{route="/embed",status="499"}'
    before = server.metric(rows), server.metric(gone)
    for _ in range(clients):
        Wire(server.port, sent).close()
    eventually(lambda: server.metric(gone) - before[1] + (server.metric(rows) - before[0]) / count >= clients)
    # This one waits behind the others, so any that were still running would be counted by its end.
    with Wire(server.port, sent.replace(b"engine=nystrom", b"engine=dnn", 1)) as last:
        assert next(last)[0] == 200
    assert server.metric(rows) - before[0] == count
