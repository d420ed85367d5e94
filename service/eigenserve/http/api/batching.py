"""Running the model for many requests at once, without making any of them wait."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from eigenserve.http import metrics
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.results import Embedded, Engine

T = TypeVar("T")
Deliver = Callable[[Embedded | Exception], None]

INLINE_ROWS = 256
"""Up to a few milliseconds of the network's work is done on the event loop, which is cheaper than a thread."""


@dataclass(slots=True)
class Work:
    """Rows that `Model.checked` has passed, so that they cannot spoil a batch."""

    model: Model
    rows: Queries
    engine: Engine
    max_error: float

    @property
    def light(self) -> bool:
        by_network = self.engine == "dnn" or (self.engine == "auto" and self.max_error >= 0.05)
        return by_network and self.model.has_network and len(self.rows) <= INLINE_ROWS


class Batcher:
    def __init__(self, threads: int) -> None:
        # Two at least, so that one long request does not hold up every other that needs a thread.
        self._pool = ThreadPoolExecutor(max(2, threads), "eigenserve")
        self._waiting: dict[tuple[Model, Engine, float], list[tuple[Queries, Deliver]]] = {}
        self._rows = 0

    async def off_loop(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)

    async def embed(self, work: Work) -> Embedded:
        if not work.light:
            result = await self.off_loop(work.model.embed, work.rows, work.engine, work.max_error)
            metrics.count_rows(result)
            return result
        answer: asyncio.Future[Embedded | Exception] = asyncio.get_running_loop().create_future()
        self.join(work, lambda outcome: None if answer.done() else answer.set_result(outcome))
        if isinstance(outcome := await answer, Exception):
            raise outcome
        return outcome

    def join(self, work: Work, deliver: Deliver) -> None:
        """Light work runs with all that arrives in the same turn of the event loop. There is no timer."""
        if self._rows + len(work.rows) > INLINE_ROWS:
            self.flush()
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self.flush)
        self._waiting.setdefault((work.model, work.engine, work.max_error), []).append((work.rows, deliver))
        self._rows += len(work.rows)

    def flush(self) -> None:
        waiting, self._waiting, self._rows = self._waiting, {}, 0
        for (model, engine, max_error), requests in waiting.items():
            alone = len(requests) == 1
            try:
                rows = requests[0][0] if alone else Queries.joined([rows for rows, _ in requests])
                result = model.embed(rows, engine, max_error)
            except Exception as error:
                for _, deliver in requests:
                    deliver(error)
                continue
            metrics.count_rows(result)
            start = 0
            for rows, deliver in requests:
                deliver(result if alone else result.part(slice(start, start + len(rows))))
                start += len(rows)
