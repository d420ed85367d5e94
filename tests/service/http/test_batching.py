"""The short cut and coalescing, on a server in this process."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenserve.http.api import codec
from eigenserve.http.api.batching import Batcher, Work
from eigenserve.http.api.replies import BatchAnswer
from eigenserve.inputs import checking
from support import close, npy, shift_tested
from wire import NPY_BODY, NPY_BOTH_WAYS, Wire, one_turn, request

LONG_WAY = "Content-Encoding: identity\r\n"  # any encoding sends a request through ASGI


def spy(monkeypatch, owner, name):
    """The length of the first argument, for each call."""
    sizes, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **more: sizes.append(len(given[0])) or real(*given, **more))
    return sizes


def served_by(inside, wire):
    return next(found for found in list(inside.connections) if found.client == wire.getsockname())


@pytest.mark.parametrize("engine", ["auto", "dnn", "nystrom"])
@pytest.mark.parametrize("form", ["vectors", "records", "npy"])
def test_one_turn_is_one_check_and_one_call(inside, model, unseen, monkeypatch, engine, form):
    parts, wanted = np.split(unseen[:6], [1, 4]), model.embed(unseen[:6], engine)
    with one_turn(inside, len(parts)) as (wires, go):
        calls, checks = spy(monkeypatch, model, "embed"), spy(monkeypatch, checking, "_is_unnamed")
        for wire, rows in zip(wires, parts, strict=True):
            inputs = [dict(zip(model.columns, row, strict=True)) if form == "records" else row for row in rows.tolist()]
            body, headers = (npy(rows), NPY_BODY) if form == "npy" else ({"inputs": inputs}, "")
            wire.sendall(request(body, f"/embed?engine={engine}", headers))
        go()
        replies = [json.loads(next(wire)[2]) for wire in wires]
    for name in "embeddings", "expected_error", "p_value":
        close(np.concatenate([reply[name] for reply in replies]), getattr(wanted, name), 1e-5)
    assert (calls, checks) == ([6], [6])


def test_a_bad_row_spoils_only_its_own_request(inside, model, unseen, monkeypatch):
    parts, wanted = np.split(unseen[:9].copy(), [1, 4, 7]), model.embed(unseen[:9]).embeddings
    parts[2][1, 5] = 1e39  # passes parsing, and fails only inside the merged batch
    with one_turn(inside, len(parts)) as (wires, go):
        checks = spy(monkeypatch, checking, "_is_unnamed")
        for wire, rows in zip(wires, parts, strict=True):
            wire.sendall(request({"inputs": rows.tolist()}))
        go()
        replies = [json.loads(next(wire)[2]) for wire in wires]
    assert replies.pop(2)["error"]["message"].startswith("row 1, column 'p5'")
    close(np.vstack([reply["embeddings"] for reply in replies]), np.delete(wanted, [4, 5, 6], axis=0), 1e-5)
    assert checks[0] == 9


@pytest.mark.parametrize("stage", ["run", "encode", "deliver"])
def test_any_error_stays_with_the_request_that_caused_it(model, stage):
    delivered = {}

    def passing(at, rows):
        if at == stage and 2 in rows:
            raise RecursionError
        return rows

    def run(rows):
        return BatchAnswer(model, {"echo": np.array(passing("run", rows))})

    def encode(answer, part):
        passing("encode", answer.fields["echo"][part])
        return answer.json(part)

    def deliver(number, outcome):
        failed = isinstance(outcome, Exception)
        delivered[number] = type(outcome) if failed else passing("deliver", json.loads(outcome.body)["echo"])

    async def turn():
        batcher = Batcher()
        for number in range(5):
            batcher.join(Work(run, [number], (), encode, light=True), partial(deliver, number))
        batcher.flush()

    with ThreadPoolExecutor(1) as apart:  # Playwright may have a loop running in this thread
        apart.submit(asyncio.run, turn()).result()
    assert delivered == {0: [0], 1: [1], 2: RecursionError, 3: [3], 4: [4]}


def test_no_request_waits_for_the_test_for_shift_or_fails_with_it(inside, model, seen, monkeypatch, caplog):
    answered = threading.Event()
    monkeypatch.setattr(model, "shift", lambda _: answered.wait(60) / 0)
    inside.service.swap(model)
    for rows in seen[:1000], seen[:1]:
        assert inside.client.post("/embed", json={"inputs": rows.tolist()}, timeout=30).status_code == 200
    assert "ZeroDivisionError" not in caplog.text
    answered.set()
    shift_tested()
    assert "ZeroDivisionError" in caplog.text


def test_neighbours_are_coalesced_too(inside, model, unseen, monkeypatch):
    parts, ks = np.split(unseen[:6], [1, 4]), [3, 5, 3]
    wanted = [model.neighbors(rows, k) for rows, k in zip(parts, ks, strict=True)]
    with one_turn(inside, len(parts)) as (wires, go):
        calls = spy(monkeypatch, model, "query")
        for wire, rows, k in zip(wires, parts, ks, strict=True):
            wire.sendall(request({"inputs": rows.tolist(), "k": k}, "/neighbors"))
        go()
        for wire, found in zip(wires, wanted, strict=True):
            reply = json.loads(next(wire)[2])
            assert (reply["ids"], reply["predicted"]) == (found.ids.tolist(), found.predicted.astype(str).tolist())
    assert calls == [3, 3]


def test_the_short_cut_is_taken_and_answers_as_the_route_does(inside, unseen):
    row = unseen[0].tolist()
    with Wire(inside.port) as wire:
        for status, body, target, headers in [
            (200, {"inputs": row}, "/embed", ""),
            (200, {"inputs": []}, "/embed", ""),
            (200, {"inputs": [row, [-1] * 64]}, "/embed?engine=nystrom", ""),
            (200, npy(unseen[:9]), "/embed?fields=all", NPY_BOTH_WAYS),
            (200, {"inputs": row, "k": 2}, "/neighbors", ""),
            (422, {"inputs": [1e39] * 64}, "/embed", ""),
            (400, b"", "/embed", ""),
        ]:
            inside.routed.clear()
            wire.sendall(request(body, target, headers))
            assert (short := next(wire))[0] == status
            assert inside.routed == []
            wire.sendall(request(body, target, headers + LONG_WAY))
            assert next(wire) == short
            assert inside.routed == [target.partition("?")[0]]


def test_heavy_work_leaves_the_short_cut_with_its_body_parsed_once(inside, unseen, monkeypatch):
    parsed = spy(monkeypatch, codec, "parse_object")
    inside.routed.clear()
    with Wire(inside.port, request({"inputs": unseen[:100].tolist(), "engine": "nystrom"})) as wire:
        assert len(json.loads(next(wire)[2])["embeddings"]) == 100
    assert (len(parsed), inside.routed) == (1, ["/embed"])


def test_the_first_search_of_the_embedding_builds_its_index_in_a_thread(inside, model, unseen):
    inside.service.swap(model)
    inside.routed.clear()
    with Wire(inside.port) as wire:
        for _ in range(2):
            wire.sendall(request({"inputs": unseen[0].tolist(), "space": "embedding"}, "/neighbors"))
            assert next(wire)[0] == 200
    assert inside.routed == ["/neighbors"]


def test_a_reply_may_come_in_any_number_of_messages(inside):
    with Wire(inside.port, b"GET /pieces HTTP/1.1\r\nHost: localhost\r\n\r\n") as wire:
        assert next(wire) == (200, "text/x; charset=utf-8", b"one two three")


def test_sockets_have_no_nagle_delay_without_uvloop(inside):
    with Wire(inside.port, request({"inputs": []})) as wire:
        next(wire)
        ours = served_by(inside, wire)
        assert isinstance(ours.loop, asyncio.SelectorEventLoop)
        assert ours.transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_an_idle_connection_is_closed_and_a_busy_one_is_not(inside):
    with Wire(inside.port, request({"inputs": []})) as wire:
        next(wire)
        ours = served_by(inside, wire)
        wire.sendall(request({"inputs": []}))
        next(wire)
        ours.loop.call_soon_threadsafe(ours.timeout_keep_alive_handler)
        wire.sendall(request({"inputs": []}))
        assert next(wire)[0] == 200
        for _ in range(2):
            ours.loop.call_soon_threadsafe(ours.timeout_keep_alive_handler)
        assert wire.recv(1) == b""


@given(data=st.data())
def test_however_the_bytes_are_cut_each_request_gets_its_own_reply(inside, unseen, data):
    kinds = st.sampled_from(["", LONG_WAY, "Connection: Upgrade\r\nUpgrade: h2c\r\n"])
    asked = data.draw(st.lists(st.tuples(st.sampled_from([0, 1, 2, 60]), kinds), min_size=1, max_size=5))
    stream = b"".join(request(npy(unseen[:n]), "/embed?engine=nystrom", NPY_BODY + kind) for n, kind in asked)
    cuts = sorted(data.draw(st.sets(st.integers(1, len(stream) - 1), max_size=8)))
    with Wire(inside.port, request({"inputs": []})) as wire:
        next(wire)
        ours = served_by(inside, wire)
        for start, stop in pairwise([0, *cuts, len(stream)]):  # past the kernel, which would join the pieces
            ours.loop.call_soon_threadsafe(ours.data_received, stream[start:stop])
        assert [len(json.loads(next(wire)[2])["engines"]) for _ in asked] == [count for count, _ in asked]
