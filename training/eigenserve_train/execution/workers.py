"""Where the heavy stages run. The same numerical code goes to threads here, or to a cluster."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from eigenserve.cpus import available_cpus

Handle = Any
"""A task's result, wherever it is held. A task that is given one receives the result."""


class Workers(Protocol):
    @property
    def count(self) -> int:
        """How many tasks run at once."""

    @property
    def remote(self) -> bool:
        """Tasks run in other processes, which share only storage with this one."""

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Handle: ...

    def gather(self, handles: Sequence[Handle]) -> list[Any]: ...

    def share(self, record: Any) -> Handle:
        """A handle to a large frozen dataclass that many tasks read."""


class Threads:
    """This machine's cores. Tasks start in the order given, so one that waits for another cannot deadlock."""

    remote = False

    def __init__(self, count: int | None = None) -> None:
        self.count = count or available_cpus()
        self._pool = ThreadPoolExecutor(self.count)

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Handle:
        return self._pool.submit(lambda: task(*(a.result() if isinstance(a, Future) else a for a in arguments)))

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return [handle.result() for handle in handles]

    def share(self, record: Any) -> Handle:
        return record

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
