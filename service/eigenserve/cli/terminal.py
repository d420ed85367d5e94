"""Progress and messages, on stderr, and text that any console can print."""

import io
import logging
import sys

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

# Column names and labels are the user's text, so nothing printed is read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def escape_unprintable() -> None:
    """Have stdout write a character that its encoding lacks as an escape, as Python's stderr does, and not fail.

    On Windows, output to a pipe or a file is in a code page such as cp1252, which has no arrows and no Greek.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a notebook's or a caller's own stream takes any text
        sys.stdout.reconfigure(errors="backslashreplace")


def progress_bar() -> Progress:
    """Live bars on a terminal, and nothing in a log file."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(("note: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def log_to_terminal() -> None:
    for name in ("eigenserve", "eigenserve_train"):
        logging.getLogger(name).handlers = [_Handler()]
        logging.getLogger(name).setLevel(logging.INFO)
