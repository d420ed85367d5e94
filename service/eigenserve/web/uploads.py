"""What is pasted into the explorer, or uploaded to it, as a table in the model's columns."""

import io
import json
import re
import zipfile

from eigenserve.bulk.reading import open_for
from eigenserve.errors import InputError
from eigenserve.inputs.cells import folded
from eigenserve.inputs.columns import numbered
from eigenserve.model import Model
from eigenserve.tables import Reading, Table, Upload
from eigenserve.tables.text.numerals import is_number

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".npy")
"""Pasted text is sent as .txt."""

MOST_ROWS = 2000
TOO_MANY = f"the explorer takes up to {MOST_ROWS:,} rows at once; for more, run eigenserve embed on the file"

_CONTAINERS_IN_A_ROW = 8  # of JSON. Millions of empty lists would cost thirty times their bytes, so they are counted.
_WORKBOOK_BYTES, _WORKBOOK_CELLS = 2**26, 2**22  # once unpacked, and up to the last row and column in use
_OPENS_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\{\s*\"|\[\s*[\[{\]\"\d-])")
_CELL_COLUMN, _CELL_ROW = (
    re.compile(rb"""\sr\s*=\s*["']%s""" % part) for part in (rb"([A-Za-z]+)", rb"[A-Za-z]*(\d+)")
)


def open_upload(model: Model, upload: Upload) -> Table:
    if upload.suffix not in SUFFIXES:
        raise InputError(f"the file must be one of {', '.join(SUFFIXES)}")
    if upload.suffix == ".xlsx":
        _require_small_workbook(upload.data)
    elif upload.suffix in (".json", ".jsonl") or _OPENS_JSON.match(upload.data):
        upload = _as_records(upload.data)
    if table := _in_training_layout(model, upload):
        return table
    table = open_for(model, upload, Reading())
    if table.id is None and table.has("id") and "id" not in map(folded, model.columns or ()):
        return open_for(model, upload, Reading(id="id"))
    return table


def _as_records(text: bytes) -> Upload:
    """From a list of rows, one row, a row on each line, or the body of an HTTP call."""
    if text.count(b"[") + text.count(b"{") > _CONTAINERS_IN_A_ROW * MOST_ROWS:
        raise InputError(TOO_MANY)
    try:
        rows = json.loads(text)
    except (ValueError, RecursionError) as error:
        return Upload(".jsonl" if getattr(error, "msg", "") == "Extra data" else ".json", text)
    if isinstance(rows, dict):
        rows = rows["inputs"] if isinstance(rows.get("inputs"), list) else [rows]
    if isinstance(rows, list) and rows and not isinstance(rows[0], (list, dict)):
        rows = [rows]
    return Upload(".json", json.dumps(rows).encode())


def _in_training_layout(model: Model, upload: Upload) -> Table | None:
    """Whole rows with no header, as copied from a sheet like the training file. Its last cells may be empty."""
    header, features = model.manifest.file_columns, set(model.columns or ())
    if not (header and features) or len(header) == model.width:
        return None
    bare = open_for(model, upload, Reading(header=False))
    names = header[: len(bare.names)]
    if bare.names != numbered(len(names)) or len(names) == model.width or not features <= set(names):
        return None
    first = {folded(column[0]) for column in next(bare.texts(list(range(len(names)))), [])}
    is_header = 2 * len(first & set(map(folded, features))) > model.width or first >= set(numbered(model.width))
    if is_header or not any(map(is_number, first)):
        return None
    bare.source.names = names
    table = Table(bare.source, Reading(), model.layout)
    table.origin = upload
    return table


def _require_small_workbook(data: bytes) -> None:
    """A sheet is read whole, as one block up to its farthest cell, however small its file is."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            small = sum(part.file_size for part in book.infolist()) <= _WORKBOOK_BYTES
            small = small and sum(_block_size(book.read(part)) for part in book.infolist()) <= _WORKBOOK_CELLS
    except Exception as error:  # each kind of damage has its own
        raise InputError("the file is not an Excel workbook; save it again as .xlsx or CSV") from error
    if not small:
        raise InputError("the workbook is too large for the explorer; copy the rows that you want, and paste them")


def _block_size(sheet: bytes) -> int:
    last_column = max(map(bytes.upper, set(_CELL_COLUMN.findall(sheet))), key=lambda at: (len(at), at), default=b"")
    columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last_column)))
    return int(columns * max(map(int, set(_CELL_ROW.findall(sheet))), default=0))
