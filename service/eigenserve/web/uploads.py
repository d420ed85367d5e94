"""What is pasted into the explorer, or uploaded to it, as a table in the model's columns."""

import csv
import io
import json
import re
import zipfile
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import replace

from eigenserve.bulk.reading import open_for
from eigenserve.errors import InputError
from eigenserve.given.edge_lists import first_cells, holds_fractions
from eigenserve.model import Model
from eigenserve.schema.names import numbered
from eigenserve.schema.notation import is_number
from eigenserve.schema.spelling import folded
from eigenserve.tables import Reading, Table, Upload
from eigenserve.tables.text.dialect import SEPARATORS

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".npy")
"""Pasted text is sent as .txt."""

MOST_ROWS = 2000
TOO_MANY = f"the explorer takes up to {MOST_ROWS:,} rows at once; for more, run eigenserve embed on the file"

_CONTAINERS_IN_A_ROW = 8  # of JSON. Millions of empty lists would cost thirty times their bytes, so they are counted.
_WORKBOOK_BYTES = 2**26  # once unpacked
_MOST_CELLS = 2**22  # up to the last row and column in use, unless the model's own columns are more
_WIDER = 16  # a table of few rows may be so many times as wide as one of MOST_ROWS
_TRIED_IDS = 8  # columns
_SEPARATORS = "\t;,"
_OPENS_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\{\s*\"|\[\s*[\[{\]\"\d-])")
_CELL_COLUMN, _CELL_ROW = (  # of a cell that holds something. One that is only formatted closes itself.
    re.compile(rb"""\sr\s*=\s*["']%s[^<>]{0,200}+(?<!/)""" % part) for part in (rb"([A-Za-z]++)", rb"[A-Za-z]++(\d++)")
)
_ROW_WITHOUT_PLACES = re.compile(
    rb"""row\s[^<>]{0,200}?r\s*=\s*["'](\d++)[^<>]{0,200}+>\s*<(?:\w+:)?c(?![^<>]{0,200}\sr\s*=)"""
)


def readable(model: Model, upload: Upload) -> tuple[Upload, int]:
    """The upload in a form that `embed` would read, and the number of lines that were put above its own."""
    if upload.suffix not in SUFFIXES:
        raise InputError(f"the file must be one of {', '.join(SUFFIXES)}")
    if upload.suffix == ".npy":
        return upload, 0
    if upload.suffix == ".xlsx":
        _require_small_workbook(upload.data)
        return upload, 0
    if max(upload.data.count(mark) for mark in (SEPARATORS + "\n\r").encode()) > _most_cells(model):
        raise InputError(TOO_MANY)
    if upload.suffix in (".json", ".jsonl") or _OPENS_JSON.match(upload.data):
        return _as_records(model, upload.data), 0
    if header := _missing_header(model, upload.data):
        return Upload(upload.suffix, header + upload.data.removeprefix(BOM_UTF8)), 1
    return upload, 0


def open_upload(model: Model, upload: Upload, *, headed: bool) -> Table:
    """It is `headed` if `readable` has added the names."""
    table = open_for(model, upload, reading := Reading(header=headed or None))
    if len(table.names) * MOST_ROWS > _most_cells(model) * _WIDER:
        raise InputError(f"the table has {len(table.names):,} columns", "leave out those that the model does not take")
    if type(table) is Table and table.id is None and table.count and (name := _own_id(model, table)) is not None:
        return open_for(model, upload, replace(reading, id=name))
    return table


def _own_id(model: Model, table: Table) -> str | None:
    """A column that the model does not take, and that is named id or tells the rows apart by words or whole numbers."""
    known = set(map(folded, model.columns or numbered(model.width)))
    spare = [at for at in table.candidates if folded(table.names[at]) not in known][:_TRIED_IDS]
    if len(table.candidates) - len(spare) < model.width and (
        not model.columns or table.names == numbered(len(table.names))
    ):
        spare = spare[: len(table.candidates) - model.width]  # its columns go by position
    if named := [table.names[at] for at in spare if folded(table.names[at]) == "id"]:
        return named[0]
    rows = len(first_cells(table, table.candidates[:1])[0])
    for at, cells in zip(spare, first_cells(table, spare), strict=True):
        if (
            len(set(cells)) == len(cells) >= max(rows, 1)
            and not holds_fractions(table, [at])
            and table.names.count(table.names[at]) == 1
        ):
            return table.names[at]
    return None


def _most_cells(model: Model) -> int:
    return max(_MOST_CELLS, 2 * MOST_ROWS * model.width)


def _as_records(model: Model, text: bytes) -> Upload:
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
    names = _whole_row(model)
    if isinstance(rows, list) and names and all(isinstance(row, list) and len(row) == len(names) for row in rows):
        rows = [dict(zip(names, row, strict=True)) for row in rows]
    return Upload(".json", json.dumps(rows).encode())


def _missing_header(model: Model, text: bytes) -> bytes | None:
    """The line of names for rows that were copied without it: the training file's, or only the model's columns."""
    line = next(filter(bytes.strip, io.BytesIO(text)), b"").decode("utf-8-sig", "replace").splitlines()[:1]
    separator = next((mark for mark in _SEPARATORS if line and mark in line[0]), None)
    if not separator or not model.reference.has_columns:
        return None
    try:
        cells = next(csv.reader(line, delimiter=separator))
    except csv.Error:
        return None
    layouts = _whole_row(model), model.columns or numbered(model.width)
    names = next((each for each in layouts if len(each) == len(cells)), None)
    if not names or _is_header(cells, names, model.width):
        return None
    csv.writer(header := io.StringIO(), delimiter=separator).writerow(names)
    return header.getvalue().encode()


def _whole_row(model: Model) -> list[str]:
    """The training file's columns, if they are more than the model's."""
    names = model.schema.file_columns or []
    return names if model.columns and len(names) > model.width else []


def _is_header(cells: list[str], names: Sequence[str], width: int) -> bool:
    words = set(map(folded, cells))
    known = words & set(map(folded, names)) - {""}
    numbers_columns = 2 * len(known) > len(names) or words >= set(numbered(width))
    return numbers_columns or not all(map(is_number, known)) or not any(map(is_number, words))


def _require_small_workbook(data: bytes) -> None:
    """A sheet is read whole, as one block up to its farthest cell, however small its file is."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            small = sum(part.file_size for part in book.infolist()) <= _WORKBOOK_BYTES
            small = small and sum(_block_size(book.read(part)) for part in book.infolist()) <= _MOST_CELLS
    except Exception as error:  # each kind of damage has its own
        raise InputError("the file is not an Excel workbook; save it again as .xlsx or CSV") from error
    if not small:
        raise InputError("the workbook is too large for the explorer; copy the rows that you want, and paste them")


def _block_size(sheet: bytes) -> int:
    last_column = max(map(bytes.upper, set(_CELL_COLUMN.findall(sheet))), key=lambda at: (len(at), at), default=b"")
    columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last_column)))
    rows = {*_CELL_ROW.findall(sheet), *_ROW_WITHOUT_PLACES.findall(sheet)}
    return int(max(columns, 1) * max(map(int, rows), default=0))
