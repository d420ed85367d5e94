"""Requests that are coalesced get what each would get alone."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cells import simulated_cells
from support import fit
from wire import Wire, one_turn, request

RANDOM, CELLS = np.random.default_rng(0), simulated_cells(120, genes=100)
TABLE = pd.DataFrame(
    {
        "mass": np.where(RANDOM.random(120) < 0.1, np.nan, RANDOM.normal(4000, 500, 120)),
        "price": [f"{value:.2f}" for value in RANDOM.normal(2, 1, 120)],
        "kind": RANDOM.choice(["1", "true", "x"], 120),
    }
)
DEEP = "a list nested 990 deep"
ODD = st.sampled_from([None, True, 1, 1.0, -1, 1e39, 10**400, "", "x", "1_0", "1,5", "1,234", "$2.50", [1], {}, DEEP])
KEYS = st.sampled_from(["mass", "MASS", "mas", "price", "kind", "GENE1", "GENE2", "other", "x[" + "1" * 5000 + "]"])


def records(bases):
    changed = st.builds(dict.__or__, st.sampled_from([{}, *bases]), st.dictionaries(KEYS, ODD, max_size=2))
    return st.one_of(st.sampled_from(bases), st.sampled_from(bases), changed)


GOOD = json.loads(TABLE[:4].to_json(orient="records"))
RAW = CELLS[:2].to_df()
ROWS = {
    "table": [records(GOOD), st.lists(st.one_of(ODD, st.just(2)), min_size=2, max_size=4), st.just([4000, 2, "x"])],
    "cells": [records(pd.concat([RAW, np.log1p(RAW / RAW.to_numpy().sum() * 1e4)]).to_dict("records"))],
}


@pytest.fixture(scope="module")
def models():
    return {"table": fit(TABLE, dim=2, labels=list("ab" * 60)), "cells": fit(CELLS, dim=2, pca=5)}


@pytest.mark.parametrize("name", ROWS)
@settings(max_examples=40)
@given(data=st.data())
def test_no_request_changes_anothers_status_or_answer(inside, models, name, data):
    inside.service.swap(models[name])
    route = data.draw(st.sampled_from(["/embed", "/embed?fill_missing=true", "/neighbors"]))
    bodies = data.draw(st.lists(st.lists(st.one_of(ROWS[name]), min_size=1, max_size=2), min_size=2, max_size=5))
    sent = [
        request(json.dumps({"inputs": rows}).replace(f'"{DEEP}"', "[" * 990 + "]" * 990).encode(), route)
        for rows in bodies
    ]
    with one_turn(inside, len(sent)) as (wires, go):
        for wire, each in zip(wires, sent, strict=True):
            wire.sendall(each)
        go()
        together = [next(wire) for wire in wires]
    with Wire(inside.port) as wire:
        for each, (status, _, body) in zip(sent, together, strict=True):
            wire.sendall(each)
            own_status, _, own = next(wire)
            assert status == own_status < 500
            for (field, found), wanted in zip(json.loads(body).items(), json.loads(own).values(), strict=True):
                if field in ("embeddings", "expected_error", "p_value", "distances"):
                    np.testing.assert_allclose(found, wanted, 1e-4, 1e-5)
                else:
                    assert found == wanted
