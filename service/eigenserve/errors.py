"""The mistakes that a user can make. Each message names the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class EigenserveError(Exception):
    """Shown to the user as one message, without a traceback."""


class InputError(EigenserveError, ValueError):
    """Rows or settings that cannot be used."""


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


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Say where an `InputError` from the block arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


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
