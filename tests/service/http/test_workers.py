"""`--workers`, when the machine around it fails."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx2
import numpy as np
import psutil
import pytest

from support import COMMAND, Server, eventually, running, serving


def test_two_workers_count_together_and_leave_nothing_when_the_supervisor_is_killed(bundle, model, unseen, tmp_path):
    with serving(bundle, workers=2, TMPDIR=str(tmp_path)) as server:

        def on_a_new_connection(row):
            return httpx2.post(f"{server.url}/embed", json={"inputs": row.tolist()}, trust_env=False).status_code

        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(on_a_new_connection, np.vstack([unseen[:19], -unseen[0]]))) == {200}
        server.headers["connection"] = "close"
        for _ in range(6):
            assert server.metric('eigenserve_requests_total{route="/embed"') == 20
            assert server.metric('eigenserve_request_seconds_bucket{le="+Inf",route="/embed"') == 20
            assert server.metric("eigenserve_rows_total") == 20
        assert server.metric("eigenserve_outlier_rows_total") == 1 + model.embed(unseen[:19]).outlier.sum()
        assert server.metric(f'eigenserve_model{{model="{model.id}"}}') == 2
        workers = [psutil.Process(line["pid"]) for line in server.logged("ready")]
        first, second = ([m.path for m in each.memory_maps() if m.path.startswith(str(tmp_path))] for each in workers)
        assert first == second != []

        workers[0].kill()
        workers[0] = psutil.Process(eventually(lambda: server.logged("ready")[2:])[0]["pid"])
        assert (server.metric("eigenserve_rows_total"), server.metric("eigenserve_model{")) == (20, 2)

        server.process.kill()
        try:
            eventually(lambda: not any(map(is_running, workers)), 20)
        finally:
            for worker in filter(is_running, workers):
                worker.kill()
        assert list(tmp_path.iterdir()) == []


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_a_full_temporary_folder_fails_a_reload_and_nothing_else(bundle, unseen, tmp_path):
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "t", tmp_path]).returncode
    ):
        pytest.skip("needs a private mount namespace")
    (folder := tmp_path / "small").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=20m t "$TMPDIR" && exec "$@"', "sh"]
    command = [*mounted, *COMMAND, "serve", bundle, "--port", 0, "--workers", 2]
    with (
        (tmp_path / "log").open("w") as log,
        running(command, stderr=log, env=os.environ | {"TMPDIR": str(folder)}) as process,
        Server(process, tmp_path / "log") as server,
    ):
        eventually(lambda: len(server.logged("ready")) == 2)
        with pytest.raises(OSError, match="No space"):
            Path(f"/proc/{process.pid}/root{folder}/filler").write_bytes(bytes(21 * 2**20))
        for route in "/embed", "/neighbors", "/compare":
            assert server.post(route, json={"inputs": unseen[0].tolist()}).status_code == 200
        process.send_signal(signal.SIGHUP)
        assert "temporary folder" in eventually(lambda: server.logged("reload failed"))[0]["cause"]
        eventually(lambda: server.metric('eigenserve_reloads_total{result="failed"}') == 1)
        assert len(server.logged("ready")) == 2


@pytest.mark.parametrize(
    ("lack", "named"),
    [("del signal.SIGHUP", "SIGHUP"), ("os.symlink = Mock(side_effect=OSError(1, 'not permitted'))", "symlinks")],
)
def test_workers_are_refused_where_the_system_lacks_something(bundle, lack, named):
    script = f"import os, signal; from unittest.mock import Mock; {lack}; from eigenserve.cli.main import main; main()"
    command = [sys.executable, "-c", script, "serve", bundle, "--port", "0", "--workers", "2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.startswith(f"error: --workers needs {named}")) == (1, True), done.stderr
