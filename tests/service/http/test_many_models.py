"""`eigenserve serve FOLDER`."""

import gc
import shutil
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from tritonclient import http as triton

import support
from eigenserve import Model
from eigenserve.http import metrics
from eigenserve.http.api.exposition import Exposition
from eigenserve.http.process.reloading import Bundles, Watcher
from support import cli, close, eventually, fit, serving, sheet

ROWS = sheet(3, seed=9)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    for seed, name in enumerate("abc"):
        fit(sheet(200, seed=seed), folder / name, dim=2 + seed)
    return folder


@pytest.fixture
def folder(versions, tmp_path):
    return shutil.copytree(versions, tmp_path / "models", ignore=shutil.ignore_patterns("c"))


def listed(server):
    return {each["name"]: each["model"] for each in server.get("/models").json()["models"]}


def embed(server, name):
    return server.post(f"/models/{name}/embed", json={"inputs": ROWS.tolist()})


def test_each_bundle_is_served_under_its_name_and_a_bad_one_is_left_out(folder):
    odd = 'é "b" 100%'
    (folder / "b").rename(folder / odd)
    shutil.copytree(folder / "a", folder / ".draft")
    (shutil.copytree(folder / "a", folder / "bad") / "arrays.safetensors").write_bytes(b"junk")
    (folder / "notes.txt").touch()
    with serving(folder, EIGENSERVE_API_KEY="k") as server:
        assert {server.get(path).status_code for path in ("/models", "/models/a/info", "/models/none/info")} == {401}
        server.headers["authorization"] = "Bearer k"
        assert list(listed(server)) == ["a", odd]
        for each in server.get("/models").json()["models"]:
            model = Model.load(folder / each["name"])
            reply = server.post(f"/{each['path']}embed", json={"inputs": ROWS.tolist()}).json()
            close(reply["embeddings"], model.embed(ROWS).embeddings, 1e-5)
            assert reply["model"] == each["model"] == model.id == server.get(f"/{each['path']}info").json()["model"]
        with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
            rows_in, key = triton.InferInput("x", [3, 6], "FP64").set_data_from_numpy(ROWS), dict(server.headers)
            assert client.infer("a", [rows_in], headers=key).as_numpy("embeddings").shape == (3, 2)
            assert (client.is_model_ready("a", headers=key), client.is_model_ready("bad", headers=key)) == (True, False)
        assert {embed(server, name).status_code for name in ("bad", ".draft", "none", "")} == {404}
        assert "/models/NAME" in server.embed(ROWS).json()["error"]["message"]
        assert "arrays.safetensors" in server.logged("a bundle cannot be served")[0]["cause"]
        assert server.metric('eigenserve_reloads_total{name="bad",result="failed"}') == 1
        assert server.metric('eigenserve_rows_total{engine="nystrom",name="a"}') == 6
        assert server.metric('eigenserve_requests_total{name="a",route="/embed",status="200"}') == 1
        assert server.metric('eigenserve_requests_total{name="a",route="/v2/models/{name}/infer"') == 1
        assert server.metric('eigenserve_rows_total{engine="nystrom",name="é \\"b\\" 100%"}') == 3
        assert 'name="none"' not in server.get("/metrics").text

        shutil.rmtree(folder / odd)
        shutil.copytree(folder / "a", folder / "bad", dirs_exist_ok=True)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: list(listed(server)) == ["a", "bad"])
        assert not server.logged("reloaded")


def test_a_single_bundle_keeps_its_plain_routes_and_metrics(server, bundle, model):
    assert listed(server) == {bundle.name: model.id}
    assert server.get(f"/models/{bundle.name}").json() == server.get("/info").json()
    assert server.get("/models/another/info").status_code == 404
    assert "name=" not in server.get("/metrics").text


def test_a_folder_with_nothing_to_serve_is_refused(folder):
    for name in "ab":
        (folder / name / "arrays.safetensors").unlink()
    assert "none of the bundles" in cli("serve", folder, "--port", 0, ok=False).stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_changing_one_model_under_load_loses_and_mixes_nothing(folder, versions, workers):
    models = {name: Model.load(versions / name) for name in "abc"}
    wanted, stop = {model.id: model.embed(ROWS).embeddings for model in models.values()}, threading.Event()
    with serving(folder, "--watch", workers=workers) as server, ThreadPoolExecutor(3) as pool:

        def client(name):
            answered = set()
            while not stop.wait(0.005):
                if (reply := embed(server, name)).status_code != 404:
                    close(reply.json()["embeddings"], wanted[reply.json()["model"]], 1e-5)
                answered.add(reply.json().get("model"))
            return answered

        def logged(event, name, times=workers):
            eventually(lambda: sum(line["name"] == name for line in server.logged(event)) >= times)

        clients = {name: pool.submit(client, name) for name in "abc"}
        try:
            shutil.copytree(versions / "c", folder / "c")
            logged("loaded", "c")
            shutil.copytree(versions / "c", folder / ".new")
            (folder / "b").rename(folder / ".old")
            (folder / ".new").rename(folder / "b")
            logged("reloaded", "b")
            (folder / "b" / "arrays.safetensors").write_bytes(b"")
            logged("reload failed", "b", 1)
            shutil.rmtree(folder / "c")
            logged("removed", "c")
        finally:
            stop.set()
        a, b, c = (model.id for model in models.values())
        assert [each.result() for each in clients.values()] == [{a}, {b, c}, {None, c}]
        assert listed(server) == {"a": a, "b": c}
        assert server.metric("eigenserve_model{") == 2 * workers


def test_a_worker_that_restarts_serves_the_same_huge_bundle_as_the_others(folder, versions, monkeypatch, tmp_path):
    script = "from eigenserve.http.process import snapshots as s; s.MAP_FROM_BYTES = 0; from eigenserve.cli import main"
    script += "; main.main()"
    monkeypatch.setattr(support, "COMMAND", [sys.executable, "-c", script])
    (scratch := tmp_path / "scratch").mkdir()
    with serving(folder / "a", workers=2, TMPDIR=str(scratch)) as server:
        assert {path.is_symlink() for path in scratch.glob("*/current/*")} == {True}
        shutil.rmtree(folder / "a")
        shutil.copytree(versions / "c", folder / "a")
        psutil.Process(server.logged("ready")[0]["pid"]).kill()
        eventually(lambda: len(server.logged("ready")) == 3)
        assert {line["model"] for line in server.logged("ready")} == {Model.load(versions / "a").id}


def test_a_watched_folder_may_start_empty_and_a_bundle_may_be_briefly_absent(versions, tmp_path):
    assert Bundles.at(tmp_path, may_be_empty=False).sole_name
    watcher = Watcher(Bundles.at(tmp_path, may_be_empty=True))
    (link := tmp_path / "m").symlink_to(versions / "a")
    assert watcher.changes(asked=False) == (["m"], [])
    link.unlink()
    assert watcher.changes(asked=False) == ([], [])
    link.symlink_to(versions / "b")
    assert watcher.changes(asked=False) == (["m"], [])
    link.unlink()
    assert [watcher.changes(asked=False) for _ in range(3)] == [([], []), ([], ["m"]), ([], [])]


def test_a_replaced_model_is_freed_without_the_garbage_collector(inside, bundle, model, unseen):
    """The server freezes the collector's view of what it loads at start-up."""
    inside.service.swap(old := Model.load(bundle))
    held = [weakref.ref(part) for part in (old, old.nystrom.index, old.catalog)]
    gc.disable()
    try:
        for route in "embed", "neighbors", "explain":
            assert inside.client.post(route, json={"inputs": unseen[:2].tolist()}).status_code == 200
        inside.service.swap(old := model)
        eventually(lambda: not any(each() for each in held), 5)
    finally:
        gc.enable()


def test_counts_are_kept_when_there_are_too_many_names():
    counts = metrics.Metrics()
    for number in range(1100):
        counts.of_model(str(number))
        for status in range(200, 207):
            counts.count_request(str(number), "/embed", status, 0.1)
    requests = next(Exposition(counts.table, named=True).collect())
    assert np.sum([sample.value for sample in requests.samples]) == 7700
