"""Servers on one core, and wrk on another. Everything stays on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from data import CACHE
from harness import EIGENSERVE, environment

SERVER_CORE, CLIENT_CORE = 0, 1
START_SECONDS, REPLY_SECONDS = 60, 5  # before a server, or one request, is given up
APPS = Path(__file__).parent / "apps"
SCRIPT = """
local requests, at = {}, 0
function init(args)
  local file = io.open(args[1], "rb")
  for size in function() return file:read("*l") end do
    local headers = {["Content-Type"] = args[2], Accept = args[2]}
    requests[#requests + 1] = wrk.format("POST", file:read("*l"), headers, file:read(tonumber(size)))
  end
end
function request() at = at % #requests + 1; return requests[at] end
function done(s, latency)
  io.write(string.format(
    '{"rate": %f, "median_ms": %f, "requests": %d, "refused": %d, "timed_out": %d, "broken": %d}',
    s.requests / s.duration * 1e6, latency:percentile(50) / 1e3, s.requests,
    s.errors.status, s.errors.timeout, s.errors.connect + s.errors.read + s.errors.write))
end
"""


@dataclass(frozen=True)
class Running:
    url: str
    pid: int
    start_seconds: float


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def started(command: Sequence[Any], port: int, ready: str, **variables: str) -> Iterator[Running]:
    start, url = time.perf_counter(), f"http://127.0.0.1:{port}"
    pinned = [str(part) for part in ("taskset", "-c", SERVER_CORE, *command)]
    with (CACHE / f"server-{port}.log").open("w") as log:
        process = subprocess.Popen(pinned, cwd=APPS, env=os.environ | variables, stdout=log, stderr=log)
    try:
        while not _answers(url, ready):
            if process.poll() is not None or time.perf_counter() - start > START_SECONDS:
                raise SystemExit(f"{command} did not start; see {log.name}")
            time.sleep(0.02)
        yield Running(url, process.pid, time.perf_counter() - start)
    finally:
        process.terminate()
        process.wait()


def ask(url: str, path: str, body: bytes | None = None) -> None:
    """One request on a new connection, which must succeed."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=START_SECONDS)) as connection:
        connection.request("POST" if body else "GET", path, body)
        if (status := connection.getresponse().status) != 200:
            raise ConnectionError(f"{url}{path} answered {status}")


def _answers(url: str, path: str) -> bool:
    with suppress(OSError):
        ask(url, path)
        return True
    return False


def eigenserve(bundle: Path, *flags: Any, **variables: str) -> Any:
    port = free_port()
    return started([*EIGENSERVE, "serve", bundle, "--port", port, *flags], port, "/health/ready", **variables)


def on_uvicorn(app: str, onnx: Path) -> Any:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", f"{app}:app", "--host", "127.0.0.1", "--port", port]
    command += ["--lifespan", "off"]
    command += ["--no-access-log", "--no-proxy-headers", "--no-server-header", "--timeout-keep-alive", 75]
    return started(command, port, "/openapi.json", ONNX_FILE=str(onnx))


def mlserver(onnx: Path) -> Any:
    """In its own environment, with no inference pool and no debug log: its fastest setting on one core."""
    python, port, folder = environment("mlserver", "mlserver", "onnxruntime"), free_port(), CACHE / "mlserver-model"
    folder.mkdir(exist_ok=True)
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    (folder / "settings.json").write_text(
        json.dumps({"host": "127.0.0.1", "parallel_workers": 0, "debug": False} | ports)
    )
    (folder / "model-settings.json").write_text(json.dumps({"name": "m", "implementation": "mlserver_model.Embedder"}))
    variables = {"ONNX_FILE": str(onnx), "PYTHONPATH": str(APPS), "MLSERVER_METRICS_DIR": str(folder / "metrics")}
    variables["MLSERVER_ENVIRONMENTS_DIR"] = str(folder / "environments")
    return started([python.with_name("mlserver"), "start", folder], port, "/v2/models/m/ready", **variables)


def wrk(
    url: str | Sequence[str], bodies: Sequence[bytes], connections: int, seconds: int, media: str = "application/json"
) -> dict[str, float]:
    """Several URLs of one server take turns."""
    urls = [url] if isinstance(url, str) else url
    paths = cycle(urlsplit(each)._replace(scheme="", netloc="").geturl().encode() for each in urls)
    (CACHE / "wrk.lua").write_text(SCRIPT)
    (CACHE / "wrk.bodies").write_bytes(b"".join(b"%d\n%s\n%s" % (len(body), next(paths), body) for body in bodies))
    command = ["taskset", "-c", str(CLIENT_CORE), "wrk", "-t1", f"-c{connections}", f"-d{seconds}s"]
    command += ["--timeout", f"{REPLY_SECONDS}s"]
    printed = subprocess.check_output([*command, "-s", CACHE / "wrk.lua", urls[0], "--", CACHE / "wrk.bodies", media])
    return json.loads(printed.splitlines()[-1])
