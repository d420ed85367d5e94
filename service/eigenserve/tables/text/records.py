"""JSON: a record on each line, or one list of them. A record is an object, or a list of values."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve.errors import InputError, quoted
from eigenserve.inputs.columns import is_vector, numbered, spread
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.values import folded, number_of, text_of
from eigenserve.tables.source import Chunk, Reading, Source, Upload, chunk_rows, estimated_rows, open_text

_HEAD_RECORDS = 100


class Records(Source):
    """An object may leave out a key. That is a gap, or a zero where the model was trained on sparse rows."""

    def __init__(self, path: Path | Upload, reading: Reading, expected: Layout | None, *, one_list: bool) -> None:
        self._path, self._listed = path, _read_list(path) if one_list else None
        self._lengths: dict[str | None, int] = {}  # of each vector, and under None of a record that is a list
        self._absent = 0 if expected and expected.sparse else None
        head = [record for _, record in islice(self._records(), _HEAD_RECORDS)]
        self.count = estimated_rows(path, head) if self._listed is None else len(self._listed)
        names = self._names_in(iter(head))
        asked = {folded(name) for name in (reading.id, reading.label, reading.group) if name}
        if expected is None or not asked <= names.keys():  # a key may first appear anywhere
            names = self._names_in(record for _, record in self._records())
        self.names = list(names.values())
        features = set(map(folded, (expected and expected.columns) or ()))
        if expected and expected.columns and features & names.keys() and None not in self._lengths:
            self.names = [*(name for name in self.names if folded(name) not in features), *expected.columns]
        self.untyped, self._layout = set(range(len(self.names))), Layout(len(self.names), self.names)

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Chunk]:
        records = self._records()
        wanted = {self.names[at].rpartition("[")[0] for at in numbers + texts}
        lengths = {name: length for name, length in self._lengths.items() if name is None or name in wanted}
        while block := list(islice(records, chunk_rows(len(self.names)))):
            values, lines = np.full((len(block), len(numbers)), np.nan), np.array([line for line, _ in block])
            chunk = Chunk(values, [[""] * len(block) for _ in texts], lines=lines if self._listed is None else None)
            for row, (_, record) in enumerate(block):
                feature = None
                try:
                    cells = self._cells(self._parsed(record), lengths)
                    for column, at in zip(chunk.texts, texts, strict=True):
                        column[row] = text_of(cells.get(at))
                    picked = [cells.get(at, self._absent) for at in numbers]
                    if set(map(type, picked)) <= {float}:
                        values[row] = picked
                        continue
                    for feature, cell in enumerate(picked):
                        values[row, feature] = number_of(cell)
                except InputError as error:
                    chunk.faults[row] = feature, str(error)
            yield chunk

    def _cells(self, record: list[Any] | dict[str, Any], lengths: dict[str | None, int]) -> dict[int, Any]:
        if isinstance(record, list) != (None in lengths):
            raise InputError("the file mixes lists and objects; write all rows alike")
        for name, length in lengths.items():
            vector = record if isinstance(record, list) else record.get(name or "")
            if isinstance(vector, list) and len(vector) != length:
                what = "the row" if name is None else f"the list {quoted(name)}"
                raise InputError(f"{what} has {len(vector)} values, but the first has {length}")
        if isinstance(record, list):
            return dict(enumerate(record))
        unused = self._lengths.keys() - lengths.keys()
        return self._layout.cells({name: value for name, value in record.items() if name not in unused})

    def _names_in(self, records: Iterator[Any]) -> dict[str, str]:
        """The keys in order of appearance, by their folded form. It also learns the vectors' lengths."""
        names: dict[str, str] = {}
        seen: set[str] = set()
        for record in records:
            try:
                record = self._parsed(record)
            except InputError:
                if not names:
                    raise
                continue  # the row is refused when it is read
            if isinstance(record, list):
                if names:
                    continue
                self._lengths[None] = len(record)
                return {name: name for name in numbered(len(record))}
            fresh = {name: value for name, value in record.items() if name not in seen and value is not None}
            seen.update(fresh)
            self._lengths |= {name: len(value) for name, value in fresh.items() if is_vector(value)}
            for name in spread(fresh if names else record):
                # Keys that differ in letter case are one column, unless one record has both.
                twin = names.get(folded(name), name)
                names.setdefault(name + "\0" if twin != name and twin in record else folded(name), name)
        return names

    def _records(self) -> Iterator[tuple[int, Any]]:
        if self._listed is not None:
            yield from enumerate(self._listed)
            return
        with open_text(self._path) as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())

    def _parsed(self, record: Any) -> list[Any] | dict[str, Any]:
        try:
            parsed = json.loads(record) if self._listed is None else record
        except (ValueError, RecursionError):
            raise InputError("the line is not JSON; write one list or object on each line") from None
        if not isinstance(parsed, (list, dict)):
            raise InputError("the row is neither a list nor an object")
        return parsed


def _read_list(path: Path | Upload) -> list[Any]:
    with open_text(path) as file:
        text = file.read()
    try:
        parsed = json.loads(text) if text.strip() else []
    except json.JSONDecodeError as error:
        remedy = "; if it has a record on each line, name it .jsonl" if error.msg == "Extra data" else ""
        raise InputError(f"it is not JSON: {error}{remedy}") from None
    if not isinstance(parsed, list):
        raise InputError('it must hold a list of records; in pandas, use to_json(orient="records")')
    return parsed
