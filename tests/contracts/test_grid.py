"""What every graph × method pair promises."""

import signal
from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from eigenserve import Model
from eigenserve.arrays import nrmse
from eigenserve.bundle.manifest import read_manifest
from eigenserve_train.graphs import GRAPHS
from eigenserve_train.methods import METHODS
from support import ROOT, close, eventually, fit, serving, sheet

ROWS = np.vstack([sheet(400), np.tile(sheet(400)[0], (50, 1))])
NEW = sheet(60, seed=1)


@pytest.fixture(scope="module", params=list(product(GRAPHS, METHODS)), ids="-".join)
def pair(request):
    graph, method = request.param
    return {"graph": GRAPHS[graph](), "method": METHODS[method](), "neighbors": 12}


@pytest.fixture(scope="module")
def folder(pair, tmp_path_factory):
    fit(ROWS, path := tmp_path_factory.mktemp("grid") / "model", dim=2, network=True, **pair)
    return path


def test_both_engines_return_the_training_rows(folder):
    model = Model.load(folder)
    close(model.embed(ROWS, "nystrom").embeddings, model.coordinates, 0.01)
    close(model.embed(ROWS, "dnn").embeddings, model.coordinates, 0.1)
    assert (model.coordinates[400:] == model.coordinates[0]).all()


def test_new_rows_land_by_their_neighbours(folder, pair):
    model = Model.load(folder)
    beside = model.coordinates[cdist(NEW, ROWS).argmin(axis=1)]
    close(model.embed(NEW, "nystrom").embeddings, beside, 0.15)
    close(model.embed(NEW, "dnn").embeddings, beside, 0.25 if pair["method"].is_layout else 0.15)  # it bridges tears
    assert nrmse(beside[::-1], beside) > 1


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """One server, which takes up each bundle in turn."""
    link = tmp_path_factory.mktemp("served") / "model"
    link.symlink_to(ROOT / "tests/fixtures/format-1/knn-lle")
    with serving(link) as server:

        def reloaded(folder):
            link.unlink()
            link.symlink_to(folder)
            server.process.send_signal(signal.SIGHUP)
            wanted = read_manifest(folder).id
            eventually(lambda: server.get("/info").json()["model"] == wanted)
            return server

        yield reloaded


def test_batches_http_and_far_rows(folder, serve):
    model, rows = Model.load(folder), np.vstack([NEW[:8], NEW[0] + 1e3, NEW[0] * 1e13])
    server = serve(folder)
    for engine in "dnn", "nystrom":
        reply = server.embed(rows, engine=engine).json()
        assert np.isfinite(np.array(reply["embeddings"], float)).all()
        assert reply["outlier"][-2:] == [True, True]
        close(reply["embeddings"][:8], [model.embed(row, engine).embeddings[0] for row in rows[:8]], 1e-5)


def test_a_disconnected_graph(pair):
    rows = np.vstack([sheet(150), sheet(150, seed=1) + 400])
    model = fit(rows, dim=min(3, pair["method"].default_dim), **pair)
    one, other = model.coordinates[:150], model.coordinates[150:]
    assert model.manifest.graph["component_sizes"] == [150, 150]
    assert cdist(one, other).min() > 0.5 * model.spread
    close(model.embed(rows).embeddings, model.coordinates, 0.03)


def test_the_smallest_input(pair):
    model = fit(sheet(4), dim=2, **pair)
    assert np.isfinite(model.embed(NEW).embeddings).all()
    assert model.coordinates.std() > 0
