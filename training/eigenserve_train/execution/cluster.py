"""`Workers` on dask.distributed. Dask schedules, moves results, and recomputes those of a worker that dies."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from eigenserve.errors import EigenserveError, InputError
from eigenserve_train.execution.memory import reuse_freed
from eigenserve_train.execution.records import load_record, save_record
from eigenserve_train.execution.workers import Handle

CONNECT_SECONDS = 5
"""How long to wait for the scheduler."""
WORKER_SECONDS = 120
"""How long to wait for a first worker. A queue such as Slurm's may need a while."""

_RELEASE = version("eigenserve")

log = logging.getLogger(__name__)


@contextmanager
def connect(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s; "
            "start one with `dask scheduler`, or check the address"
        ) from error
    try:
        if not client.nthreads():
            log.warning(
                "the scheduler has no workers; waiting up to %d s for `dask worker %s`", WORKER_SECONDS, address
            )
            try:
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                raise InputError(f"no worker joined {address}; start some with `dask worker {address}`") from None
        _require_same_release(client)
        yield client
    except KilledWorker as error:
        raise EigenserveError(
            "one task killed several workers in turn, most likely for want of memory; raise their --memory-limit"
        ) from error
    finally:
        client.close()


def _require_same_release(client: Client) -> None:
    """The scheduler unpacks each task before a worker runs it, so it needs eigenserve too."""

    def installed() -> str | None:  # nested, so that it is sent whole instead of imported there
        from importlib import import_module, metadata

        try:
            import_module("eigenserve_train.execution.cluster")
            return metadata.version("eigenserve")
        except ImportError:
            return None

    _require_release("the Dask scheduler", client.run_on_scheduler(installed), _RELEASE)
    for address, found in client.run(installed).items():
        _require_release(f"the Dask worker {address}", found, _RELEASE)


def _require_release(place: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"has eigenserve {found}" if found else "cannot import eigenserve"
        raise InputError(f"{place} {has}; install eigenserve {wanted} there with its 'cluster' extra, and restart it")


class Cluster:
    remote = True

    def __init__(self, client: Client, folder: Path) -> None:
        """`folder` must be at the same path on every worker."""
        self._client, self._folder, self._names = client, folder, count()
        self.count = sum(client.nthreads().values())
        if not all(client.run(os.access, folder, os.R_OK | os.W_OK).values()):
            raise InputError(
                f"some workers cannot see or write {folder.parent}; "
                "put the data and -o on storage that all share, and run the workers as this user"
            )

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Handle:
        name = f"{task.__name__.strip('_')}-{self._client.id[-12:]}{next(self._names)}"
        return self._client.submit(_on_one_thread, _RELEASE, task, *arguments, key=name)

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return list(self._client.gather(list(handles)))

    def share(self, record: Any) -> Handle:
        # Scattered data would be lost with its worker. A task that reads a file can always run again.
        described = save_record(type(record), record, self._folder, f"shared-{next(self._names)}")
        return self.submit(_load, type(record), json.dumps(described), self._folder)

    def close(self) -> None:
        """The connection is `connect`'s to close."""


def _on_one_thread(release: str, task: Callable[..., Any], *arguments: Any) -> Any:
    _require_release("a Dask worker that joined later", _RELEASE, release)
    _prepare_worker()
    return task(*arguments)


@cache
def _prepare_worker() -> None:
    reuse_freed()
    threadpool_limits(1, "blas")


def _load(kind: type, described: str, folder: Path) -> Any:
    return load_record(kind, json.loads(described), folder)
