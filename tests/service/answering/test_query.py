"""One query gives every part of an answer, and takes no step twice."""

import io
from collections import Counter
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from eigenserve.bulk.embedding import Job, embed_files
from eigenserve.engines.network import Network
from eigenserve.errors import InputError
from eigenserve.outliers.judge import Judge
from eigenserve.outliers.screen import Screen
from eigenserve.search.index import Index
from eigenserve.tables import Upload
from eigenserve.web import placing
from eigenserve.web.placing import placed
from eigenserve_train.methods.tsne import Tsne
from support import close, fit, sheet

EVERYTHING = ["embedded", "by_engine", "prediction", "place", "neighbors"]
STEPS = {Network: ["place"], Screen: ["novelty"], Judge: ["verdict"], Index: ["search", "candidates"]}


@pytest.fixture
def steps(monkeypatch):
    """How many rows each costly step has been given."""
    counts = Counter()

    def counted(name, real):
        def step(self, rows, *more, **named):
            counts[name] += len(rows)
            return real(self, rows, *more, **named)

        return step

    for owner, names in STEPS.items():
        for name in names:
            monkeypatch.setattr(owner, name, counted(name, getattr(owner, name)))
    return counts


@pytest.fixture
def rows(model, seen, unseen):
    """Some for each engine, some outliers, and some suspects that a search clears."""
    odd = seen[model.embed(seen).p_value.argsort()[:5]]
    return pd.DataFrame(np.vstack([unseen[:90], -unseen[:5], odd]), columns=model.columns)


def test_embed_predict_judges_and_searches_a_row_once(model, rows, tmp_path, steps):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    counts = embed_files(model, [tmp_path / "rows.csv"], tmp_path / "out.csv", Job(predict=True))
    assert 5 <= counts["nystrom"] < 100
    explained = pd.read_csv(tmp_path / "out.csv")["outlier"].sum()
    assert steps == {"place": 100, "verdict": 100, "search": 100 + explained, "candidates": counts["nystrom"]}


def test_the_explorer_takes_each_step_once_and_writes_what_embed_does(model, rows, tmp_path, steps, monkeypatch):
    monkeypatch.setattr(placing, "LEAST_ROWS", 999)  # the test for shift is a step of its own
    rows.to_csv(tmp_path / "rows.csv", index=False)
    shown = placed(model, Upload(".csv", (tmp_path / "rows.csv").read_bytes()), False)
    assert steps == {"place": 100, "verdict": 100, "search": 100 + shown["outlier"].sum(), "candidates": 100}
    embed_files(model, [tmp_path / "rows.csv"], tmp_path / "out.csv", Job(predict=True))
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(shown["csv"])), pd.read_csv(tmp_path / "out.csv"))


def test_an_extension_by_nearest_points_shares_their_search(steps):
    points = sheet(150)
    model = fit(points[:100], method=Tsne(), dim=2)
    steps.clear()
    answer = model.query(points[100:], EVERYTHING)
    assert steps == {"novelty": 50, "verdict": 50, "search": 50}
    assert np.array_equal(answer.embedded.embeddings, model.embed(points[100:]).embeddings)


@pytest.mark.parametrize("engine", ["auto", "dnn", "nystrom"])
def test_what_the_neighbours_say_depends_on_neither_the_engine_nor_the_batch(model, rows, engine):
    crowd = model.query(pd.concat([rows] * 25), ["embedded", "prediction", "place", "neighbors"], engine)
    close(crowd.embedded.embeddings[-100:], model.embed(rows, engine).embeddings, 1e-5)
    for at in range(-100, 0, 3):
        alone = model.neighbors(rows.to_numpy()[at])
        for part in crowd.prediction, crowd.place, crowd.neighbors:
            for name in {field.name for field in fields(part)} & vars(alone).keys() - {"p_value"}:
                assert np.array_equal(getattr(part, name)[at], getattr(alone, name)[0]), name


def test_tied_rows_get_the_same_neighbours_with_any_other_parts():
    points = np.random.default_rng(0).integers(4, size=(3300, 7)).astype(float)
    model = fit(points[:2500], labels=list(map(str, points[:2500, 0] > 1)), dim=2, scale="none")
    crowd = model.query(np.tile(points[2400:], (3, 1)), ["embedded", "neighbors"]).neighbors
    apart = model.neighbors(points[2400:2600])
    assert np.array_equal(crowd.rows[:200], apart.rows)
    assert not apart.distances[:100, 0].any()
    close(apart.distances, np.sort(cdist(points[2400:2600], points[:2500]))[:, :10], 1e-5)


@pytest.mark.parametrize("count", [0, 1, 100])
@pytest.mark.parametrize("part", EVERYTHING)
def test_only_the_wanted_parts_are_given(model, unseen, part, count):
    answer = model.query(unseen[:count], [part])
    assert [name for name in EVERYTHING if getattr(answer, name) is not None] == [part]


@pytest.mark.parametrize("parts", ["embedded", ["labels"]])
def test_an_unknown_part_is_refused(model, unseen, parts):
    with pytest.raises(InputError, match="parts must be"):
        model.query(unseen, parts)
