"""The mistakes that a user can make. Each names its cause and its remedy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

Option = Literal["fill_missing", "gap", "decimal", "header", "roles", "key", "coordinates_key", "matrix", "layer"]
"""A setting that would mend a mistake. Each door has its own words for it, or does not offer it."""

ON_THE_COMMAND_LINE: dict[Option, str] = {
    "fill_missing": "have it filled in with --fill-missing",
    "gap": "name it with --gap if it means a gap, or give the column to train's --ignore or --categorical",
    "decimal": "say which mark the file's decimals use with --decimal point or --decimal comma",
    "header": "say which it is with --header or --no-header",
    "roles": "name an id or label column with --id or --label",
    "key": "choose one with --key",
    "coordinates_key": "choose one with --coordinates-key",
    "matrix": "choose from obsm with --key, or a layer with --layer",
    "layer": "name the layer that holds them with --layer",
}
_IN_PYTHON: dict[Option, str] = {
    "fill_missing": "have it filled in with fill_missing=True",
    "gap": "fit with it in `gap` if it means a gap, or with the column in `ignore` or `categorical`",
    "matrix": "fit with another `layer`",
}


class EigenserveError(Exception):
    """Shown to the user as one message, without a traceback."""


class InputError(EigenserveError, ValueError):
    """Rows or settings that cannot be used. `row`, `line` and `column` are None where no single one is at fault."""

    def __init__(
        self,
        cause: str,
        remedy: str = "",
        option: Option | None = None,
        *,
        row: int | None = None,
        column: str | int | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.option, self.row, self.column = cause, remedy, option, row, column
        self.line: int | None = None  # of a text file, or of a sheet
        self.file: str | None = None
        self.argument: str | None = None  # of a call that takes rows twice

    def __str__(self) -> str:
        return self.worded(ON_THE_COMMAND_LINE if self.file else _IN_PYTHON)  # only commands read files

    def worded(self, options: Mapping[Option, str]) -> str:
        """The whole message, for a door that offers these `options`."""
        row = None if self.row is None else f"row {self.row}" + (f" (line {self.line})" if self.line else "")
        return ": ".join(filter(None, [self.file, self.argument, self.in_row(options, row)]))

    def in_row(self, options: Mapping[Option, str], row: str | None = None) -> str:
        """The message from the column on, after any words for the `row`."""
        column = quoted(self.column) if isinstance(self.column, str) else self.column
        place = ", ".join(filter(None, [row, None if column is None else f"column {column}"]))
        remedies = ", or ".join(filter(None, [self.remedy, self.option and options.get(self.option)]))
        about_it = place and self.cause.startswith("it ")  # "row 3 has 5 values"
        cause = place + self.cause.removeprefix("it") if about_it else ": ".join(filter(None, [place, self.cause]))
        return "; ".join(filter(None, [cause, remedies]))


class BundleError(EigenserveError):
    """A bundle that is missing, damaged, or from a newer release."""


class UnavailableError(EigenserveError):
    """The engine that was asked for is not loaded."""


class ConvergenceError(EigenserveError):
    """A solver spent its budget without a checked answer."""


def quoted(text: object) -> str:
    """A user's name or value, short and inert enough for a message or a log."""
    shown = str(text)
    return repr(shown if len(shown) <= 40 else shown[:37] + "...")


def inert(text: str) -> str:
    """Whole, with whatever a terminal would act on spelled out."""
    return text if text.isprintable() else repr(text)[1:-1]


@contextmanager
def naming(argument: str) -> Iterator[None]:
    """Say which argument an `InputError` from the block is about."""
    try:
        yield
    except InputError as error:
        error.argument = argument
        raise


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into an install hint."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EigenserveError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing). "
            f"In the eigenserve checkout, run: pip install '.[{extra}]'"
        ) from error
