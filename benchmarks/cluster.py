"""Training on a real Dask scheduler with worker processes, on loopback.

python benchmarks/cluster.py [speed] [memory] [cost]
"""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from data import CACHE, speech, split
from distributed import Client, LocalCluster
from harness import EIGENSERVE, Run, best_seconds, high_water, measured, report, run_parts, truth

from eigenserve import Model
from eigenserve.arrays import nrmse
from eigenserve_train.search.partition import shard_count

EXACT = "--neighbors", 15, "--dim", 30, "--no-network"
STAGES = "index", "graph", "embedding"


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
    """Each time is the median of its runs on one standing cluster, and the client's start-up counts."""
    table = []
    for count, repeats in (100_000, 3), (400_000, 1):
        rows, test = split(speech(), count, 2000, 0)
        data, seconds = sharded(np.array_split(rows, 8)), []
        for workers in 0, 1, 2:
            with cluster(workers) if workers else nullcontext() as client:
                runs = [train(data, f"workers-{workers}", client, *EXACT) for _ in range(repeats)]
                peak = {"a worker's peak GB": worker_peak_gb(client)} if client else {}
            seconds.append(float(np.median([run.seconds for run, _ in runs])))
            run, model = runs[-1]
            local, ours = Model.load(CACHE / "workers-0").coordinates, model.coordinates.astype(float)
            exact = truth(model, f"quick-{count}-refit", [rows, test], 40, *EXACT)
            alone = Model.load(CACHE / f"workers-{workers}", threads=1)
            table.append(
                {
                    "rows": count,
                    "one-thread workers": workers or "in process, 2 cores",
                    "shards": len(model.manifest.shards),
                    "seconds": seconds[-1],
                    "× in process": seconds[-1] / seconds[0],
                    "speed × one worker's": seconds[1] / seconds[2] if workers == 2 else "",
                    "NRMSE from the in-process span": round(nrmse(ours @ np.linalg.lstsq(ours, local)[0], local), 4),
                    "Nyström's NRMSE, refit": nrmse(model.embed(test).embeddings, exact),
                    "Nyström, µs a row": 1e6 * best_seconds(partial(alone.embed, test), 3) / len(test),
                    "client's peak GB": run.peak_gb,
                    **peak,
                }
            )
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


def cost(counts: tuple[int, ...] = (60_000, 200_000, 600_000)) -> None:
    """Fit time to a power of the rows, and memory and traffic to a line, then project."""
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

        def power(name: str) -> float:
            slope = np.polyfit(np.log(counts), np.log([run[name] for run in runs]), 1)[0]
            return float(runs[-1][name] * (count / counts[-1]) ** max(slope, 1))

        return {name: (power if name in STAGES else line)(name) for name in (*STAGES, "client", "worker", "traffic")}

    table = [
        {
            "rows": count,
            "": "measured" if count in counts else "**projection**",
            "shards": shard_count(count, 40),
            **{f"{stage}, core-minutes": found[stage] * 2 / 60 for stage in STAGES},
            "client GB": found["client"],
            "each of 2 workers, GB": found["worker"],
            "traffic GB": found["traffic"],
        }
        for count, found in [*zip(counts, runs, strict=True), *((n, projected(n)) for n in (10**7, 10**8))]
    ]
    report("cost", table)


if __name__ == "__main__":
    run_parts(speed, memory, cost)
