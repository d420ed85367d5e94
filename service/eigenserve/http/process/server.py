"""Starting and stopping the server."""

import logging
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import uvicorn

from eigenserve.errors import InputError
from eigenserve.http.process.logs import log_as_json
from eigenserve.http.process.reloading import Watcher
from eigenserve.http.process.supervisor import Snapshots, Supervisor
from eigenserve.http.settings import Settings
from eigenserve.http.transport.accepting import Backlog
from eigenserve.http.transport.access import require_safe_binding

log = logging.getLogger(__name__)


def serve(settings: Settings, on_ready: Callable[[str], None] = lambda url: None) -> None:
    """Serve until SIGTERM or SIGINT. With one worker, `on_ready` is given the server's address."""
    require_safe_binding(settings)
    if os.name == "posix":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a model to reload
    with listen(settings.host, settings.port) as sock:
        host, port = sock.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log_as_json()
        if settings.workers == 1:
            from eigenserve.http.process.worker import create_worker

            server = uvicorn.Server(_config(create_worker(settings, partial(on_ready, url)), sock, settings))
            log.info("listening", extra={"fields": {"url": url}})
            _exit_cleanly_on_sigterm()
            server.run([sock])
            return
        with tempfile.TemporaryDirectory(prefix="eigenserve-") as scratch:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = scratch
            watcher = Watcher(settings.bundle) if settings.watch else None
            snapshots = Snapshots(settings.bundle, Path(scratch))
            snapshots.take()
            log.info("listening", extra={"fields": {"url": url}})
            factory = partial(_spawned, replace(settings, bundle=snapshots.current, watch=False))
            Supervisor(_config(factory, sock, settings, factory=True), sock, snapshots, watcher).run()


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another --host or --port"
        ) from None


def _spawned(settings: Settings) -> Any:
    from eigenserve.http.process.worker import create_worker

    log_as_json()
    return create_worker(settings)


def _protocol(backlog: Backlog, **options: Any) -> Any:
    from eigenserve.http.transport.fast_path import ExpressProtocol  # not before the metrics' shared folder is set

    return ExpressProtocol(backlog, **options)


def _exit_cleanly_on_sigterm() -> None:
    """uvicorn raises the signal again once it has drained. A thread still inside a long request is then not awaited."""

    def leave(*_: object) -> None:
        deadline = threading.Timer(1.0, os._exit, [0])
        deadline.daemon = True
        deadline.start()
        raise SystemExit(0)

    signal.signal(signal.SIGTERM, leave)


def _config(app: Any, sock: socket.socket, settings: Settings, *, factory: bool = False) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        factory=factory,
        workers=settings.workers,
        http=cast(Any, partial(_protocol, Backlog(sock))),
        interface="asgi3",
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=4096,
        timeout_keep_alive=75,  # longer than a load balancer's usual 60 s, so that it is the one to close
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=30,
    )
