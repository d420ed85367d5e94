"""Running the model once for many light requests, without making any of them wait."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from eigenserve.http.messages import Reply
from eigenserve.inputs.queries import Queries

Deliver = Callable[[Reply | Exception], None]

BATCH_ROWS = 256
"""Past this many rows, a larger batch is no cheaper for each."""


@dataclass(slots=True)
class Work:
    """A decoded request, whose reply is `encode(run(rows, *options))`. Its rows are valid, so they spoil no batch."""

    run: Callable[..., Any]
    rows: Queries
    options: tuple[Hashable, ...]
    encode: Callable[[Any], Reply]
    light: bool  # quick enough for the event loop, which is cheaper than a thread
    joins: bool = True  # the result has `part`, and a row's answer does not depend on the others

    def alone(self) -> Reply:
        return self.encode(self.run(self.rows, *self.options))


class Batcher:
    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[tuple[Work, Deliver]]] = {}
        self._rows = 0

    async def answer(self, work: Work) -> Reply:
        if not work.joins:
            return work.alone()
        answer: asyncio.Future[Reply | Exception] = asyncio.get_running_loop().create_future()
        self.join(work, lambda outcome: None if answer.done() else answer.set_result(outcome))
        if isinstance(outcome := await answer, Exception):
            raise outcome
        return outcome

    def join(self, work: Work, deliver: Deliver) -> None:
        """The work runs with all like it that arrives in the same turn of the event loop. There is no timer."""
        count = len(work.rows)
        if self._rows + count > BATCH_ROWS:
            self.flush()
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self.flush)
        self._waiting.setdefault((work.run, work.options), []).append((work, deliver))
        self._rows += count

    def flush(self) -> None:
        waiting, self._waiting, self._rows = self._waiting, {}, 0
        for batch in waiting.values():
            try:
                replies = _replies([work for work, _ in batch])
            except Exception as error:
                for _, deliver in batch:
                    deliver(error)
                continue
            for (_, deliver), reply in zip(batch, replies, strict=True):
                deliver(reply)


def _replies(batch: list[Work]) -> list[Reply]:
    first = batch[0]
    if len(batch) == 1:
        return [first.alone()]
    result, replies, start = first.run(Queries.joined([work.rows for work in batch]), *first.options), [], 0
    for work in batch:
        stop = start + len(work.rows)
        replies.append(work.encode(result.part(slice(start, stop))))
        start = stop
    return replies
