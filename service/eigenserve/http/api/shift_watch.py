"""Testing a model's stream of rows for shift, without holding up a request."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.outliers.shift import LEAST_ROWS

TESTER = ThreadPoolExecutor(1, "eigenserve-shift")
"""One thread for all models. A test takes as long as hundreds of one-row requests, so no request may wait for it."""

_WINDOW_ROWS, _WINDOW_VALUES = 1000, 2**20  # wide rows fill a window sooner
_REST_SECONDS = 5.0  # between one window and the next, so that the tests cost little

log = logging.getLogger(__name__)


class ShiftWatch:
    def __init__(self, model: Model, show: Callable[[Model, float], None]) -> None:
        """`show` is given each window's score."""
        self._model, self._show, self._resume = model, show, 0.0
        self._full = max(LEAST_ROWS, min(_WINDOW_ROWS, _WINDOW_VALUES // model.reference.values))
        self._window: list[Queries] = []
        self._count = 0
        self._testing: Future[None] | None = None

    def add(self, queries: Queries) -> None:
        """Call it from one thread at a time. A model has one window at most, being filled or being tested."""
        if time.monotonic() < self._resume or not len(queries) or (self._testing and not self._testing.done()):
            return
        room = self._full - self._count
        self._window.append(queries[np.arange(min(len(queries), room))])  # a copy, not the whole request
        self._count += len(self._window[-1])
        if self._count == self._full:
            self._testing = TESTER.submit(self._test, self._window)
            self._window, self._count, self._resume = [], 0, time.monotonic() + _REST_SECONDS

    def _test(self, window: list[Queries]) -> None:
        try:
            self._show(self._model, self._model.shift(Queries.joined(window)).score)
        except Exception:  # nobody waits for the result
            log.exception("the test for shift failed")
