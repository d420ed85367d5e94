"""eigenserve against the HTTP floor, textbook FastAPI and MLServer, on one ONNX file. Needs wrk and two cores.

python benchmarks/serving.py [compare] [soak] [stress]
"""

import io
import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import psutil
import servers
from data import CACHE
from harness import EIGENSERVE, best_seconds, figure, high_water, report, run_parts, speech_model
from load import open_loop

from eigenserve import Model

ROUNDS, SECONDS, SOAK_MINUTES = 3, 2, 5


def bodies(rows: np.ndarray, **options: Any) -> list[bytes]:
    return [json.dumps({"inputs": [row], **options}).encode() for row in rows.astype(float).round(5).tolist()]


def npy(rows: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), rows)
    return file.getvalue()


def checked(run: dict[str, float]) -> dict[str, float]:
    if run["failed"]:
        raise SystemExit(f"{run['failed']} requests failed")
    return run


def compare() -> None:
    bundle, _, _, test = speech_model()
    subprocess.run([*EIGENSERVE, "export", bundle, onnx := CACHE / "speech.onnx"], check=True)
    os.sched_setaffinity(0, {1})
    tensors = [
        {"name": "rows", "shape": [1, 40], "datatype": "FP32", "data": row}
        for row in test.astype(float).round(5).tolist()
    ]
    with ExitStack() as stack:
        ours = stack.enter_context(servers.eigenserve(bundle))
        rivals = {
            "floor": (stack.enter_context(servers.on_uvicorn("floor", onnx)), bodies(test)),
            "eigenserve, dnn": (ours, bodies(test, engine="dnn")),
            "eigenserve, auto": (ours, bodies(test)),
            "textbook FastAPI": (stack.enter_context(servers.on_uvicorn("textbook", onnx)), bodies(test)),
            "MLServer": (
                stack.enter_context(servers.mlserver(onnx)),
                [json.dumps({"inputs": [t]}).encode() for t in tensors],
            ),
        }

        def interleaved(measure: Any) -> dict[str, float]:
            rounds = [{name: measure(name, s.url, sent) for name, (s, sent) in rivals.items()} for _ in range(ROUNDS)]
            return {name: float(np.median([found[name] for found in rounds])) for name in rivals}

        def at_half_load(name: str, url: str, sent: list[bytes]) -> float:
            run = open_loop(url, sent, peak[name] / 2, SECONDS)
            checked({"failed": run["lost"] + run["statuses"].total() - run["statuses"]["200"]})
            return run["p99_ms"]

        peak = interleaved(lambda _, url, sent: checked(servers.wrk(url, sent, 32, SECONDS))["rate"])
        alone = interleaved(lambda _, url, sent: checked(servers.wrk(url, sent, 1, 1))["median_ms"])
        tail = interleaved(at_half_load)
        table = [
            {
                "server": name,
                "requests/s, 32 connections": peak[name],
                "of the floor": f"{peak[name] / peak['floor']:.0%}",
                "× textbook": peak[name] / peak["textbook FastAPI"],
                "× MLServer": peak[name] / peak["MLServer"],
                "median µs, 1 connection": 1000 * alone[name],
                "× the floor's": alone[name] / alone["floor"],
                "p99 ms at half its peak": tail[name],
            }
            for name in rivals
        ]
        report("serving", table)
        with figure("serving", (6.4, 2.4)) as drawing:
            axes = drawing.subplots()
            colours = ["#3b6fd4" if name.startswith("eigenserve") else "#b9bfca" for name in peak]
            axes.bar_label(axes.barh(list(peak), list(peak.values()), color=colours), fmt="{:,.0f}", padding=3)
            axes.set(xlabel="single-row requests a second, one core")
            axes.invert_yaxis()

        model, batches, table = Model.load(bundle, threads=1), np.split(test[:1792], 7), []
        for engine in "dnn", "auto":
            inside = 1792 / best_seconds(lambda engine=engine: [model.embed(rows, engine) for rows in batches], 20)
            run = servers.wrk(f"{ours.url}?engine={engine}", list(map(npy, batches)), 4, 3, "application/x-npy")
            served = 256 * checked(run)["rate"]
            table.append(
                {"engine": engine, "rows/s served": served, "rows/s in process": inside, "share": served / inside}
            )
        report("batches", table)
    starts = []
    for _ in range(3):
        with servers.eigenserve(bundle) as server:
            starts.append(server.start_seconds)
    report("start", [{"start to ready, s": float(np.median(starts))}])


def phase(server: servers.Running, name: str, *load: Any, reloads: int = 0) -> dict[str, Any]:
    """Run wrk with the given load, and probe meanwhile."""
    process, port, worst = psutil.Process(server.pid), urlsplit(server.url).port, 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(servers.wrk, *load)
        for tick in count():
            if running.done():
                break
            if tick % 6 == 0 and tick < 6 * reloads:
                process.send_signal(signal.SIGHUP)
            probe, start = HTTPConnection("127.0.0.1", port, timeout=30), time.perf_counter()
            probe.request("GET", "/health/ready")
            checked({"failed": probe.getresponse().status != 200})
            worst = max(worst, time.perf_counter() - start)
            time.sleep(0.1)
    run, memory = (
        running.result(),
        {"MB after": process.memory_info().rss / 1e6, "peak MB": high_water(server.pid) / 1e6},
    )
    return {
        "phase": name,
        "requests": run["requests"],
        "not 200": run["failed"],
        **memory,
        "slowest probe, ms": 1e3 * worst,
    }


def soak() -> None:
    bundle, _, _, test = speech_model()
    with servers.eigenserve(bundle) as server:
        minutes = [phase(server, f"minute {at + 1}", server.url, bodies(test), 32, 60) for at in range(SOAK_MINUTES)]
    report(
        "soak", [{name: minute[name] for name in ("phase", "requests", "not 200", "MB after")} for minute in minutes]
    )


def stress() -> None:
    bundle, _, train, test = speech_model()
    huge = json.dumps({"inputs": train[:70_000].astype(float).round(5).tolist()}).encode()
    with servers.eigenserve(bundle, "--max-in-flight", 64) as server:
        table = [phase(server, "20 reloads", server.url, bodies(test), 32, 14, reloads=20)]
        heavy = server.url + "?engine=nystrom", [npy(test[:256])], 640, 5, "application/x-npy"
        table.append(phase(server, "10 × the in-flight limit", *heavy))
        time.sleep(3)
        table.append(phase(server, f"{len(huge) / 1e6:.0f} MB JSON bodies", server.url, [huge], 2, 5))
        time.sleep(3)
        table.append(phase(server, "afterwards", server.url, bodies(test), 32, 2))
    report("stress", table)


if __name__ == "__main__":
    run_parts(compare, soak, stress)
