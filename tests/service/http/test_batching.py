import asyncio
import json
import socket
from http.client import HTTPResponse

import numpy as np
import pytest

from eigenserve.http.api.batching import Batcher, Work
from support import close, npy


def test_requests_of_one_turn_share_one_call(model, unseen, monkeypatch):
    wanted, sizes, embed = model.embed(unseen[:6], "dnn").embeddings, [], model.embed
    monkeypatch.setattr(model, "embed", lambda rows, *options: sizes.append(len(rows)) or embed(rows, *options))

    async def all_at_once():
        batcher = Batcher(1)
        return await asyncio.gather(
            *(batcher.embed(Work(model, rows, "dnn", 0.1)) for rows in np.split(unseen[:6], [1, 4]))
        )

    close(np.vstack([answer.embeddings for answer in asyncio.run(all_at_once())]), wanted, 1e-6)
    assert sizes == [6]


def request(body, target="/embed", headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"POST {target} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


class Replies:
    """One buffer for all the replies on a connection."""

    def __init__(self, connection):
        self.readline, self.read = (file := connection.makefile("rb")).readline, file.read
        self.close = self.flush = lambda: None

    def makefile(self, _):
        return self

    def __next__(self):
        (reply := HTTPResponse(self)).begin()
        return reply.status, reply.getheader("content-type"), reply.read()


@pytest.fixture
def connection(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as opened:
        yield opened


def test_a_request_in_one_piece_gets_what_it_gets_through_asgi(connection, unseen):
    row, replies = unseen[0].tolist(), Replies(connection)
    binary = "Content-Type: application/x-npy\r\nAccept: application/x-npy\r\n"
    for status, body, target, headers in [
        (200, {"inputs": row}, "/embed", ""),
        (200, {"inputs": []}, "/embed", ""),
        (200, {"inputs": [row, [-1] * 64]}, "/embed?engine=dnn", ""),
        (200, npy(unseen[:9]), "/embed?fields=all", binary),
        (422, {"inputs": [1e39] * 64}, "/embed", ""),
        (400, b"", "/embed", ""),
        (403, {"inputs": row}, "/embed", "Host: example.org\r\n"),
    ]:
        # Any Content-Encoding header sends a request the long way.
        connection.sendall(
            request(body, target, headers) + request(body, target, headers + "Content-Encoding: identity\r\n")
        )
        assert (express := next(replies)) == next(replies)
        assert express[0] == status


def test_pipelined_requests_are_answered_in_order(connection, model, unseen):
    engines = np.random.default_rng(0).choice(["dnn", "dnn", "auto", "nystrom", "bad"], 60).tolist()
    asked = list(zip(unseen, engines, strict=False))
    connection.sendall(b"".join(request({"inputs": row.tolist(), "engine": engine}) for row, engine in asked))
    replies = Replies(connection)
    for row, engine in asked:
        status, _, body = next(replies)
        assert status == (422 if engine == "bad" else 200)
        if status == 200:
            close(json.loads(body)["embeddings"], model.embed(row, engine).embeddings, 1e-5)
