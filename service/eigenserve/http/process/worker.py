"""One serving process: its application, and the tasks that run beside the requests."""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from eigenserve.cpus import available_cpus
from eigenserve.http import metrics
from eigenserve.http.api.handlers import Service
from eigenserve.http.api.routes import create_app
from eigenserve.http.process.reloading import Watcher, replacement
from eigenserve.http.settings import Settings
from eigenserve.http.transport.gateway import Gateway
from eigenserve.model import Model

WATCH_SECONDS = 0.5

log = logging.getLogger(__name__)


def create_worker(settings: Settings, on_ready: Callable[[], None] = lambda: None) -> Gateway:
    """Load the bundle and build the ASGI application. Among several workers, it is the supervisor's snapshot."""
    threadpool_limits(1, "blas")
    shared, threads = settings.workers > 1, settings.threads or max(1, available_cpus() // settings.workers)
    watcher = Watcher(settings.bundle) if settings.watch else None

    def load() -> Model:
        return Model.load(settings.bundle.resolve(), threads=threads, mmap=shared or None)

    service = Service(load(), settings.limits)

    async def reload_when(asked: asyncio.Event) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(asked.wait(), WATCH_SECONDS)
            if (watcher and watcher.changed()) or asked.is_set():
                asked.clear()
                model = await asyncio.to_thread(replacement, load, degraded=service.model.degraded)
                if not shared:
                    metrics.count_reload(succeeded=model is not None)
                if model:
                    service.swap(model)
                    _announce("reloaded", model)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        asked = asyncio.Event()
        if os.name == "posix":
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, asked.set)
        tasks = [asyncio.create_task(gateway.sweep()), asyncio.create_task(reload_when(asked))]
        gc.freeze()  # full collections over start-up's objects would otherwise set the tail latency
        _announce("ready", service.model)
        on_ready()
        yield
        for task in tasks:
            task.cancel()

    app = create_app(lifespan=lifespan)
    app.state.service = service
    gateway = Gateway(app, service, settings)
    return gateway


def _announce(event: str, model: Model) -> None:
    log.info(event, extra={"fields": {"model": model.id, "degraded": model.degraded, "threads": model.threads}})
