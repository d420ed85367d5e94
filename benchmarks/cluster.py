"""Training on a real Dask scheduler with worker processes, on loopback.

python benchmarks/cluster.py [speed] [memory] [cost]
"""

import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from data import CACHE, speech, split
from distributed import Client, LocalCluster
from harness import EIGENSERVE, Run, high_water, measured, report, truth

from eigenserve import Model
from eigenserve.arrays import nrmse

EXACT = "--neighbors", 15, "--dim", 30, "--no-network"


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
    return measured([*EIGENSERVE, "train", data, "-o", CACHE / name, *options, *where]), Model.load(CACHE / name)


def worker_peak_gb(client: Client) -> float:
    return max(map(high_water, client.run(os.getpid).values())) / 1e9


def speed() -> None:
    rows, test = split(speech(), 100_000, 2000, 0)
    data, table = sharded(np.array_split(rows, 8)), []
    local_run, local = train(data, "local", None, *EXACT)

    def fidelity(model: Model) -> dict[str, float]:
        ours, exact = model.coordinates.astype(float), truth(model, "quick-100000-refit", [rows, test], 40, *EXACT)
        apart = nrmse(ours @ np.linalg.lstsq(ours, local.coordinates)[0], local.coordinates)
        return {
            "NRMSE from the in-process span": round(apart, 6),
            "Nyström's NRMSE, refit": nrmse(model.embed(test).embeddings, exact),
        }

    table.append(
        {
            "run": "in process, 2 cores",
            "seconds": local_run.seconds,
            "client's peak GB": local_run.peak_gb,
            **fidelity(local),
        }
    )
    for workers in 1, 2:
        with cluster(workers) as client:
            run, model = train(data, f"workers-{workers}", client, *EXACT)
            memory = {"client's peak GB": run.peak_gb, "a worker's peak GB": worker_peak_gb(client)}
        table.append({"run": f"{workers} one-thread worker(s)", "seconds": run.seconds, **memory, **fidelity(model)})
    report("cluster", table)


def memory(limit: float = 0.8e9) -> None:
    """Speech frames with 25 frames of context each, which is more than a worker may hold."""
    windows = np.lib.stride_tricks.sliding_window_view(speech(), 25, axis=0)[: 3 * 250_000 : 3]
    data = sharded(part.reshape(len(part), -1) for part in np.array_split(windows, 10))
    with cluster(2, memory_limit=limit) as client:
        run, model = train(data, "large", client, "--pca", 32, "--neighbors", 15, "--no-network")
        sizes = {"rows": model.manifest.rows, "data GB": windows.size * 4 / 1e9, "a worker's limit GB": limit / 1e9}
        peaks = {"a worker's peak GB": worker_peak_gb(client), "client's peak GB": run.peak_gb}
    shutil.rmtree(data)
    report("cluster-memory", [{**sizes, **peaks, "seconds": run.seconds}])


def cost(counts: tuple[int, ...] = (30_000, 100_000, 430_000)) -> None:
    """Fit time to the work that each stage does, and memory and traffic to the rows, then project."""
    from eigenserve_train.partition import SHARD_BYTES

    def shards(count: float) -> float:
        return float(np.ceil(count * 40 * 4 / SHARD_BYTES))

    runs = []
    for count in counts:
        data = sharded(np.array_split(split(speech(), count, 0, 0)[0], 8))
        with cluster(2) as client:
            command = [
                *EIGENSERVE,
                "train",
                data,
                "-o",
                CACHE / "cost",
                *EXACT,
                "--scheduler",
                client.scheduler.address,
            ]
            with (CACHE / "cost.log").open("w") as log:
                run = measured(command, stderr=log)
            moved = sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())
            stages = {
                name: float(s) for name, s in re.findall(r"^(\w+) +([\d.]+) s$", Path(log.name).read_text(), re.M)
            }
            runs.append(stages | {"client": run.peak_gb, "worker": worker_peak_gb(client), "traffic": moved / 1e9})

    def projected(count: int) -> dict[str, Any]:
        def line(name: str) -> float:
            return float(np.polyval(np.polyfit(counts, [run[name] for run in runs], 1), count))

        slope, level = np.polyfit(np.log(counts), np.log([run["embedding"] for run in runs]), 1)
        search = runs[-1]["graph"] * count * shards(count) / (counts[-1] * shards(counts[-1]))
        hours = {"index": line("index"), "graph": search, "embedding": np.exp(level) * count**slope}
        return hours | {name: line(name) for name in ("client", "worker", "traffic")}

    table = [
        {
            "rows": count,
            "": "measured" if count in counts else "**projection**",
            "shards": int(shards(count)),
            **{f"{stage}, core-minutes": found[stage] * 2 / 60 for stage in ("index", "graph", "embedding")},
            "client GB": found["client"],
            "each of 2 workers, GB": found["worker"],
            "traffic GB": found["traffic"],
        }
        for count, found in [*zip(counts, runs, strict=True), *((n, projected(n)) for n in (10**7, 10**8))]
    ]
    report("cost", table)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "memory", "cost"):
        {"speed": speed, "memory": memory, "cost": cost}[part]()
