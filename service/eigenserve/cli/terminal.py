"""Progress and messages, on stderr."""

import logging

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

# Column names and labels are the user's text, so nothing printed is read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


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
