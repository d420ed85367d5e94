"""The readers' messages, reworded for someone who has the explorer's form and no command line."""

import re

from eigenserve.errors import quoted
from eigenserve.model import Model

_NAMES_SHOWN = 8
_FLAG = r"(?<= )--[a-z]"
_REWORDINGS = {
    r"^the upload: ": "",
    r"^row \d+ \(line (\d+)\)": r"line \1",
    r"have it filled in with --fill-missing \([^)]*\)$": "tick “Fill in gaps”",
    r", or give the column to train's --ignore or --categorical$": "",
    r" or set --decimal$": "",
    r"say which mark .* --decimal comma$": "write the numbers with a decimal point, and no thousands separator",
    r"say which with --header or --no-header$": "put a line with the columns' names above the rows",
    r"^choose the sheet with --key; it has (.*)": r"the workbook has the sheets \1; save the one you want by itself",
    r", which --layer may hold$": "",
}
_TOO_WIDE = re.compile(r"the table has (\d+) feature columns, but the model takes \d+; name an id .* --label$")


def for_the_page(message: str, model: Model, added_lines: int) -> str:
    """`added_lines` were read above those that the user gave."""
    for pattern, replacement in _REWORDINGS.items():
        message = re.sub(pattern, replacement, message)
    message = re.sub(r"(?<=^line )\d+", lambda line: str(int(line[0]) - added_lines), message)
    if found := _TOO_WIDE.search(message):
        return f"a row has {found[1]} cells, but the model takes {model.width}" + _remedy_for_width(model)
    cause, _, remedy = message.rpartition("; ")
    return cause if cause and re.search(_FLAG, remedy) else message


def _remedy_for_width(model: Model) -> str:
    if not model.columns:
        return "; leave out any other columns"
    more = f" and {model.width - _NAMES_SHOWN:,} more" if model.width > _NAMES_SHOWN else ""
    names = ", ".join(map(quoted, model.columns[:_NAMES_SHOWN]))
    return f": {names}{more}. Give those in that order, or put a line with the columns' names above the rows"
