"""Data, training and real servers for the tests."""

import io
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import httpx2
import numpy as np
from scipy.linalg import orthogonal_procrustes, subspace_angles
from scipy.signal import lfilter

from eigenserve import Model
from eigenserve.arrays import nrmse
from eigenserve.cli import main
from eigenserve.http.api.shift_watch import TESTER
from eigenserve_train.config import Settings
from eigenserve_train.data.dataset import InMemory
from eigenserve_train.pipeline import train

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "eigenserve"]
TRAINED = 2600
"""Rows in the shared bundle: enough that its search is approximate, as in production."""


def fit(rows, folder=None, labels=None, refits=False, suggests=False, **settings):
    """A model with no network, no map, no trial refits and no trial of --supervised, unless one is asked for."""
    skipped = nullcontext() if refits else patch("eigenserve_train.pipeline.error_factor", return_value=1.0)
    unsuggested = nullcontext() if suggests else patch("eigenserve_train.prediction.supervision.suggest")
    with tempfile.TemporaryDirectory() as scratch, skipped, unsuggested:
        folder = folder or Path(scratch, "model")
        train(
            InMemory(rows, labels), folder, Settings(**{"network": False, "map": False, "effort": "quick", **settings})
        )
        return Model.load(folder)


def command(*arguments):
    """The command line, in this process, which spares the test a start-up. A mistake is raised."""
    main.application()([str(word) for word in arguments], standalone_mode=False)


def sheet(count, width=6, seed=0):
    """A curved, noisy rectangle whose sides differ, so that its eigenvalues are distinct."""
    random = np.random.default_rng(seed)
    u, v = random.uniform(0, 3, count), random.uniform(0, 1.3, count)
    flat = np.column_stack([np.sin(u), np.cos(u), v, 0.2 * u * v])
    frame = np.linalg.qr(np.random.default_rng(99).normal(size=(width, 4)))[0]
    return flat @ frame.T + 0.01 * random.normal(size=(count, width))


def series(count, memory, seed=0):
    """A stationary process in 20 columns, whose consecutive rows correlate by `memory`."""
    noise = np.random.default_rng(seed).normal(size=(count + 1000, 20))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[1000:] * np.linspace(3, 0.5, 20)


def graph_of(model):
    """The dense kernel that a kNN model's own rule gives its training rows."""
    index, rule = model.nystrom.index, model.nystrom.rule
    edges = rule.attach(index, index.points())
    kernel = np.zeros((index.size, index.size))
    np.add.at(kernel, (np.arange(index.size)[:, None], edges.ids), edges.weights * rule.surroundings.presence(edges))
    return kernel[np.ix_(model.catalog.points, model.catalog.points)]


def angle(one, other):
    return subspace_angles(np.asarray(one, float), np.asarray(other, float)).max()


def rigid_map(source, target):
    """The rotation and shift that best take source to target."""
    rotation = orthogonal_procrustes(source - source.mean(0), target - target.mean(0))[0]
    return lambda rows: (rows - source.mean(0)) @ rotation + target.mean(0)


def close(estimate, truth, tolerance, worst=None):
    """The NRMSE is within `tolerance`, and each single row within `worst`, by default six times that."""
    estimate, truth = np.asarray(estimate, float), np.asarray(truth, float)
    assert nrmse(estimate, truth) <= tolerance
    errors = np.linalg.norm((estimate - truth).reshape(len(estimate), -1), axis=1)
    usual = np.linalg.norm(np.broadcast_to(truth, estimate.shape)) / np.sqrt(len(estimate)) or 1
    assert errors.max() / usual <= (worst or 6 * tolerance), f"row {errors.argmax()}"


def cli(*arguments, ok=True, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert (done.returncode == 0) == ok, done.stderr
    assert "Traceback" not in done.stderr
    return done


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class Server(httpx2.Client):
    """`eigenserve serve` in a process of its own, and a client for it."""

    def __init__(self, process, log_path):
        self.process, self.log_path = process, log_path
        self.url = eventually(lambda: self.logged("listening"))[0]["url"]
        self.port = int(self.url.rsplit(":", 1)[1])
        super().__init__(base_url=self.url, timeout=60, trust_env=False)

    def logged(self, start):
        text = self.log_path.read_text()
        assert self.process.poll() is None, text
        lines = [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["message"].startswith(start)]

    def embed(self, rows, **options):
        return self.post("/embed", json={"inputs": np.asarray(rows).tolist(), **options})

    def metric(self, name):
        lines = [line for line in self.get("/metrics").text.splitlines() if line.startswith(name)]
        return sum(float(line.split()[-1]) for line in lines)

    def stalled_upload(self):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        connection.sendall(b"POST /embed HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n{")
        return connection


@contextmanager
def running(command, **options):
    process = subprocess.Popen([str(part) for part in command], **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def serving(bundle, *flags, workers=1, **environment):
    command = [*COMMAND, "serve", bundle, "--port", 0, "--workers", workers, *flags]
    with (
        tempfile.NamedTemporaryFile() as log,
        running(command, stderr=log, env=os.environ | environment) as process,
        Server(process, Path(log.name)) as server,
    ):
        eventually(lambda: len(server.logged("ready")) == workers)
        yield server


def topics(count, seed=0, width=160):
    """Like text vectors: overlapping topics, with noise in every direction."""
    random, centres = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(40, width))
    shares = random.dirichlet(np.full(len(centres), 0.03), count)
    return (shares @ centres + random.normal(size=(count, width))).astype(np.float32)


def shift_tested():
    """Waits for the windows that this process's watches have filled."""
    TESTER.submit(int).result()
