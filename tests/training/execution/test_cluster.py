"""A real scheduler and real worker processes, on loopback."""

import logging
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster

from eigenserve import Model
from eigenserve.tables import Reading, data_files
from eigenserve_train.config import Settings
from eigenserve_train.data.dataset import Files
from eigenserve_train.execution.cluster import Cluster
from eigenserve_train.methods.diffusion import Diffusion
from eigenserve_train.pipeline import train
from support import COMMAND, cli, close, command, eventually, fit, running

ROWS = np.random.default_rng(0).uniform(size=(10_000, 5)) * [2, 1.7, 1.45, 1.2, 0.5]
IDS = [f"{at:05d}" for at in range(len(ROWS))]
SETTINGS = {"dim": 4, "neighbors": 12, "scale": "none"}


@pytest.fixture(scope="module")
def client():
    """With `add_worker`. Dask's nannies may not restart a worker that is killed just as it joins."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as connected, ExitStack() as workers:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads", 1, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        connected.add_worker = lambda: workers.enter_context(running(command, stderr=subprocess.DEVNULL))
        connected.add_worker()
        connected.add_worker()
        connected.wait_for_workers(2, timeout=60)
        yield connected


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("shards"), pd.DataFrame(ROWS, columns=list("abcde")).assign(id=IDS)
    for at, start in enumerate(range(0, len(ROWS), 900)):
        table[start : start + 900][table.columns[:: -1 if at % 2 else 1]].to_parquet(folder / f"part-{at}.parquet")
    return folder


def test_reordered_points_keep_their_rows_ids_and_network(client, shards, tmp_path):
    settings = Settings(effort="quick", hidden=32, **SETTINGS)
    train(Files(data_files(shards), Reading("id")), tmp_path / "model", settings, None, client.scheduler.address)
    model = Model.load(tmp_path / "model")
    preprocessing, catalog = model.preprocessing, model.catalog
    stored = model.nystrom.index.points(catalog.points)
    assert np.array_equal(stored, preprocessing.project(preprocessing.standardize(ROWS)))
    assert catalog.names(np.arange(len(ROWS))).tolist() == IDS
    assert model.neighbors(ROWS, 1).ids[:, 0].tolist() == IDS
    assert model.manifest.fidelity["dnn"]["nrmse"] < 0.1
    close(model.embed(ROWS, "dnn").embeddings, model.coordinates, 0.1)
    assert not model.embed(ROWS).outlier.any()


def test_the_cluster_writes_an_ordinary_bundle(client, shards, tmp_path):
    flags = "--dim 4 --neighbors 12 --id id --scale none --no-map --method diffusion --effort quick --hidden 32"
    cli("train", shards, "-o", tmp_path / "model", "--scheduler", client.scheduler.address, *flags.split())
    model, local = Model.load(tmp_path / "model"), fit(ROWS, method=Diffusion(), **SETTINGS)
    close(model.coordinates, local.coordinates, 1e-3)
    close(model.embed(ROWS, "nystrom").embeddings, model.coordinates, 0.005)
    close(model.embed(ROWS, "dnn").embeddings, model.coordinates, 0.1)
    assert model.neighbors(ROWS[9999], 1).ids[0, 0] == "09999"


def test_a_worker_may_die_in_every_stage(client, shards, tmp_path, monkeypatch):
    stages, submit = (
        {"stage_file", "_preprocess", "_homes", "_nearest", "_search_block", "_filter", "_rotate"},
        Cluster.submit,
    )

    def submit_and_kill(self, task, *arguments):
        handle = submit(self, task, *arguments)
        if task.__name__ in stages:
            stages.remove(task.__name__)
            client.wait_for_workers(2, timeout=60)
            pids = client.run(os.getpid)
            os.kill(pids[holder := min(pids)], signal.SIGKILL)
            eventually(lambda: holder not in client.nthreads())
            client.add_worker()
        return handle

    monkeypatch.setattr(Cluster, "submit", submit_and_kill)
    settings = Settings(network=False, map=False, **SETTINGS)
    train(Files(data_files(shards), Reading("id")), tmp_path / "model", settings, None, client.scheduler.address)
    assert not stages
    model = Model.load(tmp_path / "model")
    close(np.abs(model.coordinates), np.abs(fit(ROWS, **SETTINGS).coordinates), 0.02)
    close(model.embed(ROWS).embeddings, model.coordinates, 0.005)
    client.wait_for_workers(2, timeout=60)


def test_killing_the_client_leaves_no_bundle_and_the_run_resumes(client, shards, tmp_path):
    arguments = ["train", shards, "-o", tmp_path / "model", "--id", "id", "--no-network", "--no-map", "--dim", 3]
    arguments += ["--scheduler", client.scheduler.address]
    with running([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
        eventually(lambda: list(tmp_path.glob(".model.training/stages-*/index.json")))
        process.kill()
    assert not (tmp_path / "model").exists()
    assert "resumed" in cli(*arguments).stderr
    assert Model.load(tmp_path / "model").manifest.rows == len(ROWS)


def test_embedding_keeps_ids_and_order_and_resumes(client, shards, tmp_path):
    model = fit(pd.DataFrame(ROWS[:8000], columns=list("abcde")), tmp_path / "model", dim=3)
    out, draft = tmp_path / "out.parquet", tmp_path / ".out.parquet.embedding"
    arguments = ["embed", tmp_path / "model", shards, "-o", out, "--id", "id", "--scheduler", client.scheduler.address]
    with running([*COMMAND, *arguments]) as process:
        eventually(lambda: list(draft.glob("0*.parquet")))
        process.kill()
    assert not out.exists()
    finished = {path.name: path.stat().st_mtime_ns for path in draft.glob("0*.parquet")}
    assert "already done" in cli(*arguments).stderr
    assert finished == {name: (out / name).stat().st_mtime_ns for name in finished}
    table = pd.read_parquet(out)
    assert list(table["id"]) == IDS
    close(table[["dim_0", "dim_1", "dim_2"]], model.embed(ROWS).embeddings, 1e-6)
    assert "already done" not in cli(*arguments, "--engine", "nystrom").stderr
    assert pl.read_parquet(out).shape == table.shape
    (out / "mine.txt").write_text("")
    assert "'mine.txt'" in cli(*arguments, ok=False).stderr


def test_rows_without_ids_are_numbered_across_files(client, tmp_path):
    fit(ROWS[:300], tmp_path / "model", dim=2)
    (new := tmp_path / "new").mkdir()
    for at, rows in enumerate(np.split(ROWS[:50], [20, 20, 45])):
        np.savetxt(new / f"{at}.csv", rows, delimiter=",")
    command("embed", tmp_path / "model", new, "-o", tmp_path / "out.parquet", "--scheduler", client.scheduler.address)
    assert pl.read_parquet(tmp_path / "out.parquet")["id"].to_list() == list(range(50))


def test_an_absent_scheduler_gets_one_message(shards, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        message = cli("train", shards, "-o", tmp_path / "model", "--scheduler", address, ok=False).stderr
    assert message.startswith("error: no Dask scheduler answered")
    assert message.count("\n") == 1


def test_a_distance_is_learnt_and_used_on_the_cluster(client, tmp_path):
    table, address = pd.DataFrame(ROWS[:3000], columns=list("abcde")).eval("y = e * 40"), client.scheduler.address
    table[:2500].to_csv(tmp_path / "rows.csv", index=False)
    table[2500:].to_csv(tmp_path / "new.csv", index=False)
    flags = "--label", "y", "--supervised", "--no-network", "--no-map", "--scheduler", address
    command("train", tmp_path / "rows.csv", "-o", tmp_path / "model", *flags)
    flags = "--predict", "--coverage", 0.5, "--scheduler", address
    command("embed", tmp_path / "model", tmp_path / "new.csv", "-o", tmp_path / "out.parquet", *flags)
    written, said = pd.read_parquet(tmp_path / "out.parquet"), Model.load(tmp_path / "model").predict(table[2500:], 0.5)
    np.testing.assert_allclose(written[["predicted", "low"]].T, [said.predicted, said.low], atol=1e-6)
    assert np.nanmean(np.abs(said.predicted - table.y[2500:])) < 0.3
