"""The default speech model, served, against the HTTP floor, textbook FastAPI and MLServer. Needs wrk and two cores.

python benchmarks/serving.py [headline] [batches] [overload] [several]
"""

import io
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import servers
from data import CACHE
from harness import EIGENSERVE, best_seconds, figure, high_water, report, run_parts, speech_model
from load import open_loop

from eigenserve import Model

ROUNDS, SECONDS, CONNECTIONS = 3, 2, 32
BATCH_ROWS, NPY = 256, "application/x-npy"
IN_FLIGHT, OVERLOAD_SECONDS, PROBE_SECONDS = 64, 8, 0.1
TAIL_SECONDS = 5  # so that a run holds one test for shift, as any 5 s of serving do
MODELS = 20
DIGITS = 5  # after the point, in a JSON body
FLOOR, TEXTBOOKS = "floor: bare ASGI", ("textbook FastAPI, def", "textbook FastAPI, async def")


def listed(rows: np.ndarray) -> list[list[float]]:
    return rows.astype(float).round(DIGITS).tolist()


def bodies(rows: np.ndarray, **options: Any) -> list[bytes]:
    return [json.dumps({"inputs": [row], **options}).encode() for row in listed(rows)]


def tensors(rows: np.ndarray) -> list[bytes]:
    tensor = {"name": "rows", "shape": [1, rows.shape[1]], "datatype": "FP32"}
    return [json.dumps({"inputs": [tensor | {"data": row}]}).encode() for row in listed(rows)]


def batched(rows: np.ndarray) -> list[np.ndarray]:
    return list(rows[: len(rows) - len(rows) % BATCH_ROWS].reshape(-1, BATCH_ROWS, rows.shape[1]))


def npy(rows: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), rows)
    return file.getvalue()


def faultless(run: dict[str, float]) -> dict[str, float]:
    if run["refused"] or run["timed_out"] or run["broken"]:
        raise SystemExit(f"requests failed: {run}")
    return run


def headline() -> None:
    """One row in each request. It takes about three minutes once the model is trained."""
    bundle, _, _, test = speech_model()
    subprocess.run([*EIGENSERVE, "export", bundle, onnx := CACHE / "speech.onnx"], check=True)
    with ExitStack() as stack:
        ours, floor, textbook, mlserver = (
            stack.enter_context(server).url
            for server in (
                servers.eigenserve(bundle),
                servers.on_uvicorn("floor", onnx),
                servers.on_uvicorn("textbook", onnx),
                servers.mlserver(onnx),
            )
        )
        rivals = {
            FLOOR: (f"{floor}/embed", bodies(test)),
            "eigenserve /embed": (f"{ours}/embed", bodies(test)),
            "eigenserve /embed, nystrom": (f"{ours}/embed", bodies(test, engine="nystrom")),
            "eigenserve /neighbors": (f"{ours}/neighbors", bodies(test)),
            TEXTBOOKS[0]: (f"{textbook}/def", bodies(test)),
            TEXTBOOKS[1]: (f"{textbook}/async-def", bodies(test)),
            "MLServer": (f"{mlserver}/v2/models/m/infer", tensors(test)),
        }

        def interleaved(measure: Callable[[str], float]) -> dict[str, float]:
            rounds = [{name: measure(name) for name in rivals} for _ in range(ROUNDS)]
            return {name: float(np.median([found[name] for found in rounds])) for name in rivals}

        def at_half_load(name: str) -> float:
            run = open_loop(*rivals[name], peak[name] / 2, TAIL_SECONDS)
            if run["lost"] or set(run["statuses"]) != {"200"}:
                raise SystemExit(f"requests to {name} failed: {run}")
            return run["p99_ms"]

        peak = interleaved(lambda name: faultless(servers.wrk(*rivals[name], CONNECTIONS, SECONDS))["rate"])
        del rivals[slower := min(TEXTBOOKS, key=peak.__getitem__)], peak[slower]
        alone = interleaved(lambda name: faultless(servers.wrk(*rivals[name], 1, 1))["median_ms"])
        tail = interleaved(at_half_load)
    table = [
        {
            "server": name,
            f"requests/s, {CONNECTIONS} connections": rate,
            "of the floor": f"{rate / peak[FLOOR]:.0%}",
            "× textbook": rate / max(peak.get(app, 0) for app in TEXTBOOKS),
            "median µs, 1 connection": 1000 * alone[name],
            "p99 ms at half its peak": tail[name],
        }
        for name, rate in peak.items()
    ]
    report("serving", table)
    with figure("serving", (6.4, 2.6)) as drawing:
        axes = drawing.subplots()
        colours = ["#3b6fd4" if name.startswith("eigenserve") else "#b9bfca" for name in peak]
        axes.bar_label(axes.barh(list(peak), list(peak.values()), color=colours), fmt="{:,.0f}", padding=3)
        axes.set(xlabel="single-row requests a second, one core")
        axes.invert_yaxis()


def batches() -> None:
    """What HTTP costs a caller who sends .npy batches, and what the server needs."""
    bundle, _, _, test = speech_model()
    model, parts = Model.load(bundle, threads=1), batched(test)
    inside = len(parts) * BATCH_ROWS / best_seconds(lambda: [model.embed(rows) for rows in parts], 20)
    with servers.eigenserve(bundle) as server:
        run = faultless(servers.wrk(f"{server.url}/embed", list(map(npy, parts)), 4, 3, NPY))
        needs = {"start to ready, s": server.start_seconds, "peak MB": high_water(server.pid) / 1e6}
    report("batches", [{"rows/s served": BATCH_ROWS * run["rate"], "rows/s in process": inside, **needs}])


def overload() -> None:
    """Nyström batches from clients that retry at once, at the in-flight limit and at ten times it."""
    bundle, _, _, test = speech_model()
    table = []
    for clients in IN_FLIGHT, 10 * IN_FLIGHT:
        with servers.eigenserve(bundle, "--max-in-flight", IN_FLIGHT) as server, ThreadPoolExecutor(1) as pool:
            process, waits = psutil.Process(server.pid), []
            before, load = cpu_seconds(process), (f"{server.url}/embed?engine=nystrom", list(map(npy, batched(test))))
            running = pool.submit(servers.wrk, *load, clients, OVERLOAD_SECONDS, NPY)
            while not running.done():
                waits.append(best_seconds(lambda: servers.ask(server.url, "/embed", bodies(test[:1])[0]), 1))
                time.sleep(PROBE_SECONDS)
            run = running.result()
            table.append(
                {
                    "clients": clients,
                    "replies per CPU second": (run["requests"] - run["refused"]) / (cpu_seconds(process) - before),
                    "refused": run["refused"],
                    "timed out": run["timed_out"],
                    "broken": run["broken"],
                    "slowest one-row request, ms": 1000 * max(waits),
                    "peak MB": high_water(server.pid) / 1e6,
                }
            )
    report("overload", table)


def several() -> None:
    """One-row requests with many models loaded, beside a server of one."""
    bundle, _, _, test = speech_model()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for number in range(MODELS):
            shutil.copytree(bundle, Path(folder, str(number)))
        one, many = (stack.enter_context(servers.eigenserve(path, "--watch")) for path in (bundle, Path(folder)))
        urls = [f"{many.url}/models/{number}/embed" for number in range(MODELS)]
        runs = {
            "1 model": (one, f"{one.url}/embed"),
            f"{MODELS} models, one of them asked": (many, urls[0]),
            f"{MODELS} models, all asked in turn": (many, urls),
        }

        def measure(connections: int) -> list[float]:
            return [faultless(servers.wrk(url, bodies(test), connections, SECONDS))["rate"] for _, url in runs.values()]

        rates, singly = (np.array([measure(each) for _ in range(2 * ROUNDS + 1)]) for each in (CONNECTIONS, 1))
        size = sum(path.stat().st_size for path in bundle.iterdir())
        table = [
            {
                "server": name,
                "requests/s": float(np.median(rate)),
                "of one model's": f"{np.median(rate / rates[:, 0]):.0%}",
                "with one connection": f"{np.median(single / singly[:, 0]):.0%}",
                "bundles, MB": size * (1 if server is one else MODELS) / 1e6,
                "memory, MB": psutil.Process(server.pid).memory_info().rss / 1e6,
            }
            for (name, (server, _)), rate, single in zip(runs.items(), rates.T, singly.T, strict=True)
        ]
    report("several", table)


def cpu_seconds(process: psutil.Process) -> float:
    return (times := process.cpu_times()).user + times.system


if __name__ == "__main__":
    speech_model()  # on every core, if it is not in the cache
    os.sched_setaffinity(0, {servers.CLIENT_CORE})
    run_parts(headline, batches, overload, several)
