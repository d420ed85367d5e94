"""How training tells of its stages."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import rich.progress

T = TypeVar("T")
log = logging.getLogger(__name__)


class Progress:
    """Logs each finished stage, and moves the given bars, if any."""

    def __init__(self, bars: rich.progress.Progress | None = None, *, quiet: bool = False) -> None:
        self._level = logging.DEBUG if quiet else logging.WARNING
        self._bars = bars or rich.progress.Progress(disable=True)
        self.notes: list[str] = []

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        with self._bar(name, None):
            yield
        log.info("%-10s %6.1f s", name, time.perf_counter() - start)

    def track(self, steps: Sequence[T], name: str) -> Iterator[T]:
        with self._bar(f"  {name}", len(steps)) as bar:
            for step in steps:
                yield step
                self._bars.advance(bar)

    def note(self, text: str) -> None:
        """Something that the user should know. It goes to the log and into the bundle."""
        log.log(self._level, "%s", text)
        self.notes.append(text)

    @contextmanager
    def _bar(self, name: str, total: int | None) -> Iterator[rich.progress.TaskID]:
        bar = self._bars.add_task(name, total=total)
        try:
            yield bar
        finally:
            self._bars.remove_task(bar)
