"""Several workers on one socket, sharing one memory-mapped copy of each bundle and one table of metrics."""

import logging
import multiprocessing
import signal
import socket
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from eigenserve.errors import EigenserveError
from eigenserve.http.metrics import Metrics, shared_table
from eigenserve.http.process.reloading import WATCH_SECONDS, Bundles, Watcher
from eigenserve.http.process.snapshots import Snapshots
from eigenserve.http.process.worker import Tether, run_supervised
from eigenserve.http.settings import ServerSettings

_SPAWN = multiprocessing.get_context("spawn")  # a fork would inherit the locks of FAISS's and onnxruntime's threads
_STARTING = -1  # a worker's silence until it is ready
_HUNG_SECONDS = 30  # of silence, after which a worker is replaced
_EXIT_SECONDS = 5  # that a worker gets beyond --drain-seconds

log = logging.getLogger(__name__)


class _Worker:
    def __init__(self, settings: ServerSettings, source: Bundles, sock: socket.socket, table: Any, number: int) -> None:
        theirs, self.orders = _SPAWN.Pipe(duplex=False)
        self.silence = _SPAWN.RawValue("d", _STARTING)
        arguments = settings, source, sock, table, number, Tether(theirs, self.silence)
        self.process = _SPAWN.Process(target=run_supervised, args=arguments)
        self.process.start()
        theirs.close()


class Supervisor:
    """Copies and verifies the bundles when it is made."""

    def __init__(self, settings: ServerSettings, source: Bundles, sock: socket.socket, scratch: Path) -> None:
        self._settings, self._sock = settings, sock
        self._snapshots, self._watcher = Snapshots(source, scratch), Watcher(source)
        self._table = shared_table(settings.workers + 1)
        self._metrics = Metrics(self._table, settings.workers)
        self._workers: list[_Worker] = []
        for name, model in self._watcher.at_start(self._snapshots.take, may_be_empty=settings.watch):
            if not model:
                self._metrics.of_model(name).count_reload(succeeded=False)

    def run(self) -> None:
        """Until SIGTERM or SIGINT, reload at SIGHUP and replace any worker that dies."""
        signals: SimpleQueue[int] = SimpleQueue()
        for handled in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
            signal.signal(handled, lambda number, _: signals.put(number))
        try:
            self._workers += map(self._start, range(self._settings.workers))
            while True:
                try:
                    if signals.get(timeout=WATCH_SECONDS) != signal.SIGHUP:
                        return
                    self._reload(asked=True)
                except Empty:
                    self._replace_the_dead()
                    if self._settings.watch:
                        self._reload(asked=False)
        finally:
            self._stop()

    def _start(self, number: int) -> _Worker:
        return _Worker(replace(self._settings, watch=False), self._snapshots.current, self._sock, self._table, number)

    def _reload(self, *, asked: bool) -> None:
        changed, gone = self._watcher.changes(asked=asked)
        for name in gone:
            self._snapshots.drop(name)
            self._tell_workers()
        for name in changed:
            model = self._watcher.attempt(self._snapshots.take, name, replacing=name in self._snapshots)
            self._metrics.of_model(name).count_reload(succeeded=model is not None)
            if model:
                self._tell_workers()

    def _tell_workers(self) -> None:
        for worker in self._workers:
            with suppress(BrokenPipeError):  # its replacement will load the new copy
                worker.orders.send_bytes(b"reload")

    def _replace_the_dead(self) -> None:
        for number, worker in enumerate(self._workers):
            was_ready = worker.silence.value != _STARTING
            if was_ready:
                worker.silence.value += WATCH_SECONDS
            if worker.process.is_alive() and worker.silence.value < _HUNG_SECONDS:
                continue
            worker.process.kill()
            worker.process.join()
            if not was_ready:
                raise EigenserveError(f"a worker could not start (exit code {worker.process.exitcode}); see the log")
            fields = {"worker": worker.process.pid, "exit_code": worker.process.exitcode}
            log.error("replacing a worker that died or hung", extra={"fields": fields})
            Metrics(self._table, number).show_stopped()
            self._workers[number] = self._start(number)

    def _stop(self) -> None:
        self._sock.close()  # new clients are then refused, and not left waiting
        for worker in self._workers:
            worker.process.terminate()
        for worker in self._workers:
            worker.process.join(self._settings.drain_seconds + _EXIT_SECONDS)
            worker.process.kill()
