"""Running the model once for many light requests, without making any of them wait."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.http.api.replies import BatchAnswer
from eigenserve.http.messages import Reply

Rows = list[Any] | Array
Deliver = Callable[[Reply | Exception], None]

BATCH_ROWS = 256
"""Past this many rows, a larger batch is no cheaper for each."""


@dataclass(slots=True)
class Work:
    """A decoded request that is answered row by row. `run(rows, *options)` also checks the rows' values."""

    run: Callable[..., BatchAnswer]
    rows: Rows
    options: tuple[Hashable, ...]
    encode: Callable[[BatchAnswer, slice], Reply]
    light: bool  # quick enough for the event loop, which is cheaper than a thread

    def alone(self) -> Reply:
        return self.encode(self.run(self.rows, *self.options), slice(None))


@dataclass(slots=True)
class SoloWork:
    """A decoded request that cannot share a call with others."""

    alone: Callable[[], Reply]
    light: bool


class Batcher:
    def __init__(self) -> None:
        self._waiting: dict[tuple[Any, ...], list[tuple[Work, Deliver]]] = {}
        self._rows = 0

    async def answer(self, work: Work) -> Reply:
        answer: asyncio.Future[Reply | Exception] = asyncio.get_running_loop().create_future()
        self.join(work, lambda outcome: None if answer.done() else answer.set_result(outcome))
        if isinstance(outcome := await answer, Exception):
            raise outcome
        return outcome

    def join(self, work: Work, deliver: Deliver) -> None:
        """The work runs with all like it that arrives in the same turn of the event loop. There is no timer."""
        rows = work.rows
        if self._rows + len(rows) > BATCH_ROWS:
            self.flush()
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self.flush)
        form = (rows.dtype, rows.shape[1]) if isinstance(rows, np.ndarray) else type(rows[0] if rows else None)
        self._waiting.setdefault((work.run, work.options, form), []).append((work, deliver))
        self._rows += len(rows)

    def flush(self) -> None:
        waiting, self._waiting, self._rows = self._waiting, {}, 0
        for batch in waiting.values():
            for (_, deliver), outcome in zip(batch, _outcomes([work for work, _ in batch]), strict=True):
                try:
                    deliver(outcome)
                except Exception as error:  # such as a refusal that cannot be written; the others are still owed theirs
                    deliver(error)


def _outcomes(batch: list[Work]) -> list[Reply | Exception]:
    """Rows are checked together, which is far cheaper than one by one. A request that fails is found by halving.

    Whatever its fault, it is tried alone in the end, so no other request gets its error.
    """
    try:
        answer = batch[0].run(_rows(batch), *batch[0].options)
    except Exception as error:
        half = len(batch) // 2
        return _outcomes(batch[:half]) + _outcomes(batch[half:]) if half else [error]
    outcomes: list[Reply | Exception] = []
    start = 0
    for work in batch:
        try:
            outcomes.append(work.encode(answer, slice(start, start := start + len(work.rows))))
        except Exception as error:
            outcomes.append(error)
    return outcomes


def _rows(batch: list[Work]) -> Rows:
    if len(batch) == 1:
        return batch[0].rows
    parts = [work.rows for work in batch]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else list(chain.from_iterable(parts))
