"""The forms that rows may come in, on every route that takes them."""

import gzip
import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import npy, shift_tested

NPY = {"content-type": "application/x-npy"}


@pytest.mark.parametrize(
    ("route", "options"),
    [
        ("/predict", {"false_alarms": 0.5}),
        ("/neighbors", {"k": 2, "space": "embedding", "fill_missing": True}),
        ("/explain", {"false_alarms": 0.5}),
        ("/compare", {"against": "digits"}),
    ],
)
def test_npy_gets_the_reply_that_json_does(server, unseen, route, options):
    reply = server.post(route, content=npy(unseen[:9]), headers=NPY, params=options)
    assert reply.status_code == 200
    assert reply.json() == server.post(route, json={"inputs": unseen[:9].tolist(), **options}).json()
    assert "no such option" in server.post(route, content=npy(unseen[:9]), headers=NPY, params={"kk": 1}).text


def test_similarity_takes_two_arrays_in_one_file(server, unseen):
    a, b = unseen[:3], np.asfortranarray(unseen[3:5], "f4")
    reply = server.post("/similarity?metric=cosine", content=npy(a) + npy(b), headers=NPY).json()
    assert reply == server.post("/similarity", json={"a": a.tolist(), "b": b.tolist(), "metric": "cosine"}).json()
    assert "two arrays" in server.post("/similarity", content=npy(a), headers=NPY).text
    assert server.post("/predict", content=npy(a) + npy(b), headers=NPY).status_code == 422


@pytest.mark.parametrize(
    "route", ["embed", "predict", "neighbors", "explain", "compare", "similarity", "explorer/rows"]
)
def test_every_route_counts_its_rows_for_outliers_and_shift(inside, model, unseen, route):
    def shown():
        shift_tested()
        lines = [line.split() for line in inside.client.get("/metrics").text.splitlines()]
        names = "eigenserve_rows_total", "eigenserve_outlier_rows_total", "eigenserve_shift"
        return np.array([sum(float(line[1]) for line in lines if line[0].startswith(name)) for name in names])

    shift_tested()
    inside.service.swap(model)
    before, rows = shown(), np.resize(unseen, (1000, 64)) * 100
    body = npy(rows[:-1]) + npy(rows[-1:]) if route == "similarity" else npy(rows)
    query = "?suffix=.npy" if route.startswith("explorer") else ""
    assert inside.client.post(route + query, content=body, headers=NPY).status_code == 200
    counted, flagged, shift = shown() - before
    assert (counted, flagged, shift > 1) == (1000, 1000, True)


@pytest.mark.parametrize(
    ("accept", "wanted"),
    [
        ("application/x-npy;q=0", "json"),
        ("application/x-npy; Q=0.000, */*", "json"),
        ("application/json, application/x-npy;q=0.5", "json"),
        ("application/json;q=0, Application/X-NPY;q=0.1", "x-npy"),
        ("application/json, application/x-npy", "x-npy"),
    ],
)
def test_accept_is_read_with_its_qualities(server, unseen, accept, wanted):
    reply = server.post("/embed", json={"inputs": unseen[0].tolist()}, headers={"accept": accept})
    assert reply.headers["content-type"] == f"application/{wanted}"


@given(cuts=st.lists(st.integers(0, 200_000), max_size=4), encoding=st.sampled_from(["gzip", "x-gzip"]))
def test_gzip_may_have_several_members(server, unseen, cuts, encoding):
    body, ends = json.dumps({"inputs": unseen[0].tolist()}).encode().rjust(200_000), [0, *sorted(cuts), None]
    packed = b"".join(gzip.compress(body[start:end]) for start, end in pairwise(ends))
    reply = server.post("/embed", content=packed, headers={"content-encoding": encoding})
    assert reply.json() == server.embed(unseen[0]).json()
