"""Training on a real Dask scheduler with worker processes, on loopback.

python benchmarks/cluster.py [speed] [memory]
"""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from data import CACHE, speech, split_speech
from distributed import Client, LocalCluster
from harness import EIGENSERVE, EXACT_ONLY, PAPER, Run, high_water, measured, report, run_parts

from eigenserve import Model
from eigenserve.arrays import nrmse

STAGES = "index", "graph", "embedding"
ENVIRONMENT = dict(os.environ)
"""The client's. Starting workers leaves their thread and malloc settings in this process, which would slow it."""


@contextmanager
def cluster(workers: int, **options: Any) -> Iterator[Client]:
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **quiet, **options) as local, Client(local) as client:
        yield client


def sharded(parts: Any) -> Path:
    shutil.rmtree(folder := CACHE / "shards", ignore_errors=True)
    folder.mkdir()
    for at, part in enumerate(parts):
        np.save(folder / f"part-{at}.npy", part)
    return folder


def train(data: Path, name: str, client: Client | None, *options: Any) -> tuple[Run, Model]:
    where = ["--scheduler", client.scheduler.address] if client else []
    command = [*EIGENSERVE, "train", data, "-o", CACHE / name, *PAPER, *EXACT_ONLY, *options, *where]
    run = measured(command, env=ENVIRONMENT)
    return run, Model.load(CACHE / name)


def worker_peak_gb(client: Client) -> float:
    return max(map(high_water, client.run(os.getpid).values())) / 1e9


def speed() -> None:
    """The whole command on a standing cluster, so the client's start-up counts."""
    table = []
    for count, choices in (100_000, (0, 1, 2)), (400_000, (0, 2)):
        data = sharded(np.array_split(split_speech(count, 0, 0)[0], 8))
        for workers in choices:
            with cluster(workers) if workers else nullcontext() as client:
                run, model = train(data, f"workers-{workers}", client, "--dim", 30)
                remote = (
                    {"a worker's peak GB": worker_peak_gb(client), "traffic GB": moved_gb(client)} if client else {}
                )
            local, ours = Model.load(CACHE / "workers-0").coordinates, model.coordinates
            table.append(
                {
                    "rows": count,
                    "one-thread workers": workers or "in process, 2 cores",
                    "seconds": run.seconds,
                    **{stage: run.stages[stage] for stage in STAGES},
                    "NRMSE from the in-process run": f"{nrmse(ours, local):.4f}",
                    "client's peak GB": run.peak_gb,
                    **remote,
                }
            )
    report("cluster", table)


def moved_gb(client: Client) -> float:
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()) / 1e9


def memory(limit: float = 0.8e9) -> None:
    """Speech frames with 25 frames of context each, which is more than a worker may hold."""
    windows = np.lib.stride_tricks.sliding_window_view(speech(), 25, axis=0)[: 3 * 250_000 : 3]
    data = sharded(part.reshape(len(part), -1) for part in np.array_split(windows, 10))
    with cluster(2, memory_limit=limit) as client:
        run, model = train(data, "large", client, "--pca", 32)
        sizes = {"rows": model.manifest.rows, "data GB": windows.size * 4 / 1e9, "a worker's limit GB": limit / 1e9}
        peaks = {"a worker's peak GB": worker_peak_gb(client), "client's peak GB": run.peak_gb}
    shutil.rmtree(data)
    report("cluster-memory", [{**sizes, **peaks, "seconds": run.seconds}])


if __name__ == "__main__":
    run_parts(speed, memory)
