"""Using the cores that this process may use, and no more."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from eigenserve.arrays import spans

T = TypeVar("T")


@cache
def available_cpus() -> int:
    """The least of the core count, the affinity mask and the container's CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())


def in_chunks(work: Callable[[slice], T], count: int, size: int, threads: int) -> list[T]:
    """`work` on consecutive slices of range(count), in order. FAISS, onnxruntime and numpy release the GIL."""
    if threads == 1 or count <= size:
        return [work(part) for part in spans(count, size)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, spans(count, size)))
