"""JSON: a record on each line, or one list of them. A record is an object, or a list of values."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.containers.records import objects, split_records
from eigenserve.schema import Schema
from eigenserve.schema.cells import Cells, Faults
from eigenserve.schema.columns import NO_SCHEMA
from eigenserve.schema.names import Keys, is_vector, numbered, require_short
from eigenserve.schema.spelling import LONGEST_TEXT, folded
from eigenserve.tables.source import Reading, Source, Upload, chunk_rows, estimated_rows, open_text

_HEAD_RECORDS = 100  # show how long the file is, and whether it has a model's columns
_OTHER_VALUES = 10_000  # in the lists beside a model's columns. Each gets a name, which may be long

Record = list[Any] | dict[str, Any]


class Records(Source):
    """An object may leave out a key. That is a gap, or a zero where the model was trained on sparse rows."""

    def __init__(self, path: Path | Upload, reading: Reading, expected: Schema | None, *, one_list: bool) -> None:
        self._path, self._listed, self._known = path, _read_list(path) if one_list else None, expected or NO_SCHEMA
        head = [record for _, record in islice(self._records(), _HEAD_RECORDS)]
        self.count = estimated_rows(path, head) if self._listed is None else len(self._listed)
        first = self._parsed(head[0]) if head else {}
        self._of_lists, known, early = isinstance(first, list), self._known, dict.fromkeys(self._keys(head))
        others = [key for key in early if known.keys.find(key) is None and not known.keys.vector(key)]
        if self._of_lists:
            self.names = self._spelled_rightly = numbered(len(first))
        elif known.columns and len(others) < len(early):
            texts = reading.id, reading.label, reading.group, known.id_column, known.label_column, known.group_column
            named = {folded(name) for name in texts if name is not None}
            short = {folded(key): key for key in reversed(others) if len(key) <= LONGEST_TEXT}
            self.names = [*short.values(), *self._late(named - short.keys()), *known.columns]
            self._spelled_rightly = [*named, *known.columns, *(known.file_columns or ())]
        else:
            self.names = self._spelled_rightly = _names(
                self._objects(record for _, record in self._records()), known.width
            )
        self.untyped = set(range(len(self.names)))

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        records, asked = self._records(), list(dict.fromkeys(numbers + texts))
        keys = self._known.keys.among([self.names[at] for at in asked], self._spelled_rightly)
        while block := list(islice(records, chunk_rows(len(asked)))):
            rows, unread = list[Any](), Faults()
            for row, (_, record) in enumerate(block):
                try:
                    rows.append(self._row(record))
                except InputError as fault:
                    rows.append([None] * len(self.names) if self._of_lists else {})
                    unread[row] = fault
            matrix, faults = self._split(rows, asked, keys)
            columns = [matrix[:, asked.index(at)] for at in texts]
            lines = np.array([line for line, _ in block]) if self._listed is None else None
            yield Cells(matrix[:, : len(numbers)], columns, faults | unread, lines)

    def _split(self, rows: list[Any], asked: list[int], keys: Keys) -> tuple[Array, Faults]:
        if self._of_lists:
            return objects(rows, len(self.names))[:, asked], {}
        if not self._known.sparse:
            return split_records(rows, keys, None, np.zeros(len(asked), bool))
        matrix, faults = split_records(rows, keys, 0)
        for at, name in enumerate(keys.names):
            if name not in self._known.keys.exact:  # an id or a label
                matrix[:, at] = split_records(rows, Keys([name]))[0][:, 0]
        return matrix, faults

    def _row(self, record: Any) -> Record:
        if isinstance(row := self._parsed(record), list) != self._of_lists:
            raise InputError("the file mixes lists and objects", "write all rows alike")
        if self._of_lists and len(row) != len(self.names):
            raise InputError(f"the row has {len(row)} values, but the first has {len(self.names)}")
        return row

    def _late(self, wanted: set[str]) -> list[str]:
        """Those of the folded keys that some record has, however late. Lines that cannot hold one are not parsed."""
        found: list[str] = []
        wanted = wanted - set(map(folded, self._known.columns or ()))
        for _, record in self._records():
            if not wanted:
                break
            if self._listed is None and "\\" not in record and record.isascii():
                line = record.lower()
                if not any(f'{name}"' in line or f"{name} " in line for name in wanted):
                    continue
            for key in self._keys([record]):
                if folded(key) in wanted:
                    wanted.remove(folded(key))
                    found.append(key)
        return found

    def _keys(self, records: Iterable[Any]) -> Iterator[str]:
        return (key for record in self._objects(records) for key in record)

    def _objects(self, records: Iterable[Any]) -> Iterator[dict[str, Any]]:
        for record in records:
            try:
                if isinstance(parsed := self._parsed(record), dict):
                    yield parsed
            except InputError:
                continue  # the row is refused when it is read

    def _records(self) -> Iterator[tuple[int, Any]]:
        if self._listed is not None:
            yield from enumerate(self._listed)
            return
        with open_text(self._path) as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())

    def _parsed(self, record: Any) -> Record:
        try:
            parsed = json.loads(record) if self._listed is None else record
        except (ValueError, RecursionError):
            raise InputError("the line is not JSON", "write one list or object on each line") from None
        if not isinstance(parsed, (list, dict)):
            raise InputError("the row is neither a list nor an object")
        return parsed


def _names(records: Iterable[dict[str, Any]], expected: int) -> list[str]:
    """The keys in order of appearance. Those that differ in letter case are one, unless a record has both.

    `expected` is a model's width, or 0.
    """
    spelling: dict[str, str] = {}
    lengths: dict[str, int] = {}  # of a key's first value that is not null: a vector's, or 0
    order: dict[str, None] = {}
    for record in records:
        if record.keys() <= lengths.keys():
            continue
        require_short(record)
        for key, value in record.items():
            twin = spelling.setdefault(folded(key), key)
            if twin == key or twin in record:
                order[key] = None
            if value is not None:
                lengths.setdefault(key, len(value) if is_vector(value) else 0)
    if expected and (longest := sum(lengths.values())) > expected + _OTHER_VALUES:
        raise InputError(f"its lists hold {longest:,} values in a row, but the model takes {expected:,}")
    return [name for key in order for name in [f"{key}[{at}]" for at in range(lengths.get(key, 0))] or [key]]


def _read_list(path: Path | Upload) -> list[Any]:
    with open_text(path) as file:
        text = file.read()
    try:
        parsed = json.loads(text) if text.strip() else []
    except json.JSONDecodeError as error:
        remedy = "if it has a record on each line, name it .jsonl" if error.msg == "Extra data" else ""
        raise InputError(f"it is not JSON: {error}", remedy) from None
    if not isinstance(parsed, list):
        raise InputError("it must hold a list of records", 'in pandas, use to_json(orient="records")')
    return parsed
