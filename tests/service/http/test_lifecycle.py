import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from eigenserve import Model
from support import cli, close, eventually, fit, serving


@pytest.fixture(scope="module")
def other(seen, tmp_path_factory):
    fit(seen[:300], folder := tmp_path_factory.mktemp("other") / "model", dim=3)
    return folder


def test_a_damaged_network_degrades(copy, unseen):
    (copy / "extender.onnx").write_bytes(b"junk")
    with serving(copy) as server:
        assert server.embed(unseen[0]).json()["engines"] == ["nystrom"]
        assert server.embed(unseen[0], engine="dnn").status_code == 503
        assert server.post("/compare", json={"inputs": unseen[0].tolist()}).status_code == 503
        assert server.get("/info").json()["degraded"] is True
        assert server.metric("eigenserve_degraded") == 1
        assert server.logged("degraded")


@pytest.mark.parametrize("workers", [1, 2])
def test_damage_that_leaves_no_engine_stops_start_up(copy, workers):
    (copy / "arrays.safetensors").write_bytes(b"junk")
    assert str(copy / "arrays.safetensors") in cli("serve", copy, "--port", 0, "--workers", workers, ok=False).stderr


@pytest.mark.parametrize(("workers", "reloads"), [(1, 20), (2, 4)])
def test_reloads_under_load_lose_nothing_and_mix_nothing(bundle, other, unseen, tmp_path, workers, reloads):
    wanted = {(model := Model.load(path)).id: model.embed(unseen[:3]).embeddings for path in (bundle, other)}
    (link := tmp_path / "current").symlink_to(bundle)
    stop = threading.Event()
    with serving(link, workers=workers) as server, ThreadPoolExecutor(3) as pool:

        def client():
            answered = set()
            while not stop.wait(0.005):
                reply = server.embed(unseen[:3]).json()
                close(reply["embeddings"], wanted[reply["model"]], 1e-5)
                answered.add(reply["model"])
            return answered

        clients = [pool.submit(client) for _ in range(3)]
        try:
            for done in range(1, reloads + 1):
                link.unlink()
                link.symlink_to(other if done % 2 else bundle)
                server.process.send_signal(signal.SIGHUP)
                eventually(lambda done=done: len(server.logged("reloaded")) == done * workers)
        finally:
            stop.set()
        assert set().union(*(future.result() for future in clients)) == set(wanted)
        assert server.metric('eigenserve_reloads_total{result="ok"}') == reloads


@pytest.mark.parametrize("workers", [1, 2])
def test_watching_survives_a_bad_bundle_written_in_place(copy, other, model, unseen, workers):
    with serving(copy, "--watch", workers=workers) as server:
        for failures, name in enumerate(["extender.onnx", "arrays.safetensors"], 1):
            (copy / name).write_bytes(b"")
            eventually(lambda failures=failures: len(server.logged("reload failed")) >= failures)
            for engine in "dnn", "nystrom":
                close(
                    server.embed(unseen, engine=engine).json()["embeddings"],
                    model.embed(unseen, engine).embeddings,
                    1e-5,
                )
        shutil.copytree(other, copy, dirs_exist_ok=True)
        eventually(lambda: len(server.logged("reloaded")) >= workers)
        assert server.get("/info").json()["model"] == Model.load(other).id


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_real_work_and_gives_up_on_a_stalled_upload(bundle, workers):
    with (
        serving(bundle, "--drain-seconds", 2, workers=workers) as server,
        server.stalled_upload() as stalled,
        server.stalled_upload() as slow,
    ):
        eventually(lambda: server.metric("eigenserve_queue_depth") == 2)
        server.process.terminate()
        slow.sendall(b'"inputs": []}'.ljust(999))
        assert slow.recv(99).split()[1] == b"200"
        assert server.process.wait(20) == 0
        assert b"200" not in stalled.recv(12)
