"""Using the cores that this process may use, and no more."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import TypeVar

from eigenserve.arrays import spans

T = TypeVar("T")

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


@cache
def available_cpus() -> int:
    """The least of the core count, the affinity mask and the container's CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())


@contextmanager
def until(abandoned: Event) -> Iterator[None]:
    """Within the block, `in_chunks` raises `CancelledError` at its next chunk once the event is set."""
    token = _abandoned.set(abandoned)
    try:
        yield
    finally:
        _abandoned.reset(token)


def in_chunks(work: Callable[[slice], T], count: int, size: int, threads: int) -> list[T]:
    """`work` on consecutive slices of range(count), in order. FAISS, onnxruntime and numpy release the GIL."""
    abandoned = _abandoned.get()

    def chunk(part: slice) -> T:
        if abandoned and abandoned.is_set():
            raise CancelledError
        return work(part)

    if threads == 1 or count <= size:
        return [chunk(part) for part in spans(count, size)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(chunk, spans(count, size)))
