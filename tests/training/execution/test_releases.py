"""A real scheduler and worker, on loopback, that lack this release of eigenserve."""

import json
import os
import subprocess
import sys

import pytest

from eigenserve.errors import InputError
from eigenserve_train.execution.cluster import connect
from support import eventually, running

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.mark.parametrize(
    ("odd", "file", "content", "message"),
    [
        ("scheduler", "eigenserve_train.py", "raise ModuleNotFoundError", "scheduler cannot import eigenserve"),
        (
            "worker",
            "eigenserve-0.1.0.dist-info/METADATA",
            "Name: eigenserve\nVersion: 0.1.0",
            "worker .* 0.1.0; install",
        ),
    ],
)
def test_each_gets_one_message(tmp_path, odd, file, content, message):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(content)
    contact = tmp_path / "scheduler.json"

    def started(role, *flags):
        path = [str(tmp_path)] * (role == odd) + sys.path
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--scheduler-file", contact, *LOCAL, *flags]
        return running(command, stderr=subprocess.DEVNULL, env=os.environ | {"PYTHONPATH": os.pathsep.join(path)})

    with started("scheduler", "--port", 0), started("worker", "--no-nanny", "--nthreads", 1):
        address = json.loads(eventually(lambda: contact.exists() and contact.read_text()))["address"]
        with pytest.raises(InputError, match=message), connect(address):
            pass
