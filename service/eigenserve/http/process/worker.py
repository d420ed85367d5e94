"""One serving process: its application, its server, and the reloading that runs beside the requests."""

import asyncio
import gc
import logging
import os
import shutil
import signal
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from eigenserve.cpus import available_cpus
from eigenserve.http.api.routes import create_app
from eigenserve.http.api.service import Service
from eigenserve.http.metrics import Metrics
from eigenserve.http.process.logs import log_as_json
from eigenserve.http.process.reloading import WATCH_SECONDS, Bundles, Watcher, name_field, no_worse
from eigenserve.http.settings import SOLE, ServerSettings
from eigenserve.http.transport.accepting import BACKLOG, Backlog
from eigenserve.http.transport.connection import ShortCut
from eigenserve.http.transport.gateway import Gateway
from eigenserve.model import Model

_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60 s, so that it is the one to close
_LAST_SECONDS = 1.0  # to exit once drained; a thread still inside a long request is not awaited

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tether:
    """A worker's ties to its supervisor."""

    orders: Connection  # a message asks for a reload, and the end means that the supervisor has died
    silence: Any  # shared seconds, which the supervisor counts up and a live worker keeps setting to 0


class Worker:
    """Loads the bundles when it is made. Under a supervisor, those are the supervisor's snapshots."""

    def __init__(
        self, settings: ServerSettings, source: Bundles, metrics: Metrics, tether: Tether | None = None
    ) -> None:
        threadpool_limits(1, "blas")
        self._settings, self._source, self._tether, self._watcher = settings, source, tether, Watcher(source)
        self._threads = settings.threads or max(1, available_cpus() // settings.workers)
        self._service = Service(settings.limits, metrics, self._threads, source.sole_name)
        self._reload_asked = asyncio.Event()
        for name, model in self._watcher.at_start(self._load, may_be_empty=settings.watch or bool(tether)):
            if model:
                self._service.swap(model, name)
            else:
                self._count_reload(name, model)

    def run(self, sock: socket.socket, on_ready: Callable[[], None] = lambda: None) -> None:
        """Serve until SIGTERM or SIGINT."""
        app = create_app(self._service, lifespan=partial(self._lifespan, on_ready))
        config = server_config(Gateway(app, self._service, self._settings), sock, self._settings)
        signal.signal(signal.SIGTERM, _leave)  # uvicorn raises the signal again once it has drained
        uvicorn.Server(config).run([sock])

    def _load(self, name: str) -> Model:
        folder, old = (self._source.path / name).resolve(), self._service.models.get(name)
        model = Model.load(folder, threads=self._threads, mmap=True if self._tether else None)
        return no_worse(model, replaces_sound=old is not None and not old.model.degraded)

    @asynccontextmanager
    async def _lifespan(self, on_ready: Callable[[], None], _: FastAPI) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        tasks = [asyncio.create_task(self._keep_reloading())]
        if self._tether:
            loop.add_reader(self._tether.orders.fileno(), self._obey, self._tether.orders)
            tasks.append(asyncio.create_task(_show_life(self._tether)))
        elif hasattr(signal, "SIGHUP"):
            loop.add_signal_handler(signal.SIGHUP, self._reload_asked.set)
        gc.freeze()  # full collections over start-up's objects would otherwise set the tail latency
        for name in self._service.models:  # no local may hold a model, which would then never be freed
            _announce("ready" if name == SOLE else "loaded", name, self._service.models[name].model)
        if not self._source.sole_name:
            log.info("ready", extra={"fields": {"models": len(self._service.models)}})
        on_ready()
        yield
        for task in tasks:
            task.cancel()

    def _obey(self, orders: Connection) -> None:
        try:
            orders.recv_bytes()
            self._reload_asked.set()
        except EOFError:
            log.error("the supervisor has died; stopping")
            asyncio.get_running_loop().remove_reader(orders.fileno())
            shutil.rmtree(self._source.path.parent, ignore_errors=True)  # its copies of the bundles
            signal.raise_signal(signal.SIGTERM)

    async def _keep_reloading(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reload_asked.wait(), WATCH_SECONDS)
            if (asked := self._reload_asked.is_set()) or self._settings.watch:
                self._reload_asked.clear()
                changed, gone = await asyncio.to_thread(self._watcher.changes, asked=asked)
                for name in self._service.models.keys() & gone:
                    self._service.remove(name)
                    log.info("removed", extra={"fields": name_field(name)})
                for name in changed:
                    await self._reload(name)

    async def _reload(self, name: str) -> None:
        replacing = name in self._service.models
        model = await asyncio.to_thread(self._watcher.attempt, self._load, name, replacing=replacing)
        self._count_reload(name, model)
        if model:
            self._service.swap(model, name)
            _announce("reloaded" if replacing else "loaded", name, model)

    def _count_reload(self, name: str, model: Model | None) -> None:
        if not self._tether:  # the supervisor counts for all its workers
            self._service.metrics.of_model(name).count_reload(succeeded=model is not None)


def server_config(gateway: Gateway, sock: socket.socket, settings: ServerSettings) -> uvicorn.Config:
    return uvicorn.Config(
        gateway,
        http=cast(Any, partial(ShortCut, Backlog(sock))),
        interface="asgi3",
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.drain_seconds,
    )


def run_supervised(
    settings: ServerSettings, source: Bundles, sock: socket.socket, table: Any, number: int, tether: Tether
) -> None:
    """The whole life of one of several workers."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # one sent to the whole process group is for the supervisor
    log_as_json()
    with suppress(KeyboardInterrupt):
        Worker(settings, source, Metrics(table, number), tether).run(sock)


async def _show_life(tether: Tether) -> None:
    while True:
        tether.silence.value = 0
        await asyncio.sleep(WATCH_SECONDS)


def _leave(*_: object) -> None:
    deadline = threading.Timer(_LAST_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    raise SystemExit(0)


def _announce(event: str, name: str, model: Model) -> None:
    fields = {"model": model.id, "degraded": model.degraded, "threads": model.threads}
    log.info(event, extra={"fields": fields | name_field(name)})
