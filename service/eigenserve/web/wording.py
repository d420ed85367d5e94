"""Mistakes, worded for someone who has the explorer's form and no command line."""

from eigenserve.errors import InputError, Option

_OPTIONS: dict[Option, str] = {"fill_missing": "tick “Fill in gaps”"}


def for_the_page(error: InputError, added_lines: int) -> InputError:
    """`added_lines` were read above those that the user gave."""
    row = None if error.row is None else f"row {error.row}"
    return InputError(error.in_row(_OPTIONS, f"line {error.line - added_lines}" if error.line else row))
