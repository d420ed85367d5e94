"""Running the model for many requests at once, without making any of them wait."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.http import metrics
from eigenserve.model import Model
from eigenserve.results import Embedded, Engine

T = TypeVar("T")

SMALL_ROWS = 64
"""Requests up to this size are merged with the others of the same turn of the event loop."""
INLINE_ROWS = {"dnn": 512, "auto": 256, "nystrom": 32}
"""Up to a few milliseconds of work is done on the event loop, where it is cheaper than a hand-over to a thread."""

_Waiting = list[tuple[Array, asyncio.Future[Embedded]]]


class Batcher:
    def __init__(self, threads: int) -> None:
        # Two at least, so that one long request does not hold up every other that needs a thread.
        self._pool = ThreadPoolExecutor(max(2, threads), "eigenserve")
        self._gathering: dict[tuple[Model, Engine, float], _Waiting] = {}

    async def off_loop(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)

    async def embed(self, model: Model, rows: Array, engine: Engine, max_error: float) -> Embedded:
        """The first request of a turn lets the others arrive, then runs all. There is no timer."""
        if len(rows) > SMALL_ROWS:
            return await self._run(model, rows, engine, max_error)
        key = model, engine, max_error
        if (others := self._gathering.get(key)) is not None:
            answer: asyncio.Future[Embedded] = asyncio.get_running_loop().create_future()
            others.append((rows, answer))
            try:
                return await answer
            except InputError:  # someone's row spoiled the batch, so each request is run alone
                return await self._run(model, rows, engine, max_error)
        others = self._gathering[key] = []
        try:
            try:
                await asyncio.sleep(0)
            finally:
                del self._gathering[key]
            if not others:
                return await self._run(model, rows, engine, max_error)
            merged = await self._run(
                model, np.concatenate([rows, *(theirs for theirs, _ in others)]), engine, max_error
            )
        except BaseException as error:
            for _, answer in others:
                if not answer.done():
                    answer.set_exception(error) if isinstance(error, Exception) else answer.cancel()
            if others and isinstance(error, InputError):
                return await self._run(model, rows, engine, max_error)
            raise
        start = len(rows)
        for theirs, answer in others:
            if not answer.done():
                answer.set_result(merged.part(slice(start, start + len(theirs))))
            start += len(theirs)
        return merged.part(slice(len(rows)))

    async def _run(self, model: Model, rows: Array, engine: Engine, max_error: float) -> Embedded:
        mostly_nystrom = engine == "auto" and (max_error < 0.05 or not model.has_network)
        if len(rows) <= INLINE_ROWS["nystrom" if mostly_nystrom else engine]:
            result = model.embed(rows, engine, max_error)
        else:
            result = await self.off_loop(model.embed, rows, engine, max_error)
        metrics.count_rows(result)
        return result
