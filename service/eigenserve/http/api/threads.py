"""Threads for heavy work. A request waits only behind those of about its own size, and stops if its client leaves."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from eigenserve.cpus import until
from eigenserve.http.messages import Reply

_CLASS_BITS = 2  # the bodies in one class differ in size by less than a factor of 2 ** _CLASS_BITS


class Threads:
    def __init__(self, count: int) -> None:
        self._pools: dict[int, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(count, "eigenserve"))

    async def run(self, work: Callable[[], Reply], body_bytes: int) -> Reply:
        abandoned, pool = threading.Event(), self._pools[body_bytes.bit_length() // _CLASS_BITS]
        # A cancelled job stays in the pool's queue until its turn, so the queue gets only a list that can be emptied.
        wanted = [work]

        def job() -> Reply:
            with until(abandoned):
                return wanted.pop()()

        try:
            return await asyncio.get_running_loop().run_in_executor(pool, job)
        finally:
            abandoned.set()
            wanted.clear()
