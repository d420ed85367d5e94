"""Threads for heavy work. A request waits only behind those of about its own size, and stops if its client leaves."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from eigenserve.cpus import until
from eigenserve.http.errors import Refusal
from eigenserve.http.messages import Reply

_CLASS_BITS = 2  # the bodies in one class differ in size by less than a factor of 2 ** _CLASS_BITS


class ThreadPools:
    def __init__(self, count: int) -> None:
        self._pools: dict[int, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(count, "eigenserve"))

    async def run(self, work: Callable[[], Reply], body_bytes: int, hung_up: Awaitable[Any]) -> Reply:
        abandoned, pool = threading.Event(), self._pools[body_bytes.bit_length() // _CLASS_BITS]
        # A cancelled job stays in the pool's queue until its turn, so the queue gets only a list that can be emptied.
        wanted = [work]

        def job() -> Reply:
            with until(abandoned):
                return wanted.pop()()

        running, leaving = asyncio.wrap_future(pool.submit(job)), asyncio.ensure_future(hung_up)
        try:
            await asyncio.wait([running, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not running.done():
                raise Refusal("hung_up", "the connection closed before the reply was ready")
            return running.result()
        finally:
            running.cancel()
            leaving.cancel()
            abandoned.set()
            wanted.clear()
