"""JSON Lines: each line a list of numbers, or an object whose values are numbers or lists of them."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve.errors import InputError, naming, quoted
from eigenserve.inputs.columns import find_columns, numbered, spread
from eigenserve.tables.source import EMPTY, Chunk, chunk_rows, estimated_rows, not_a_number


class JsonLines:
    def __init__(self, path: Path) -> None:
        self._path, self.aside = path, set[int]()
        number, first = next(self._lines(), (1, "[]"))
        self.count = estimated_rows(path, [first])
        with naming(f"line {number}"):
            self.names = _record(first)[0]

    def chunks(self, features: list[int], texts: list[int]) -> Iterator[Chunk]:
        lines = self._lines()
        while block := list(islice(lines, chunk_rows(len(self.names)))):
            chunk = Chunk(np.full((len(block), len(features)), np.nan), lines=[number for number, _ in block])
            chunk.texts = [[""] * len(block) for _ in texts]
            for row, (_, line) in enumerate(block):
                try:
                    self._read(line, features, texts, chunk, row)
                except InputError as error:
                    chunk.faults[row] = None, str(error)
            yield chunk

    def _read(self, line: str, features: list[int], texts: list[int], chunk: Chunk, row: int) -> None:
        names, values = _record(line)
        if names != self.names:
            if names == numbered(len(names)) or any(name.endswith("]") for name in set(names) - set(self.names)):
                raise InputError(f"the row has {len(names)} values, but the first has {len(self.names)}")
            record = dict(zip(names, values, strict=True))
            wanted = find_columns(names, [self.names[at] for at in features])
            given, values = values, [record.get(name) for name in self.names]
            for at, found in zip(features, wanted, strict=True):
                values[at] = given[found]
        for column, at in zip(chunk.texts, texts, strict=True):
            column[row] = "" if values[at] is None else str(values[at])
        numbers = [values[at] for at in features]
        if set(map(type, numbers)) <= {int, float}:
            chunk.values[row] = numbers
        else:
            feature = next(at for at, value in enumerate(numbers) if type(value) not in (int, float))
            chunk.faults[row] = feature, EMPTY if numbers[feature] is None else not_a_number(quoted(numbers[feature]))

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self._path.open(encoding="utf-8-sig") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())


def _record(line: str) -> tuple[list[str], list[Any]]:
    try:
        parsed = json.loads(line)
    except (ValueError, RecursionError):
        raise InputError("the line is not JSON; write one list or object on each line") from None
    if isinstance(parsed, list):
        return numbered(len(parsed)), parsed
    if not isinstance(parsed, dict):
        raise InputError("the line is neither a list nor an object")
    return spread(parsed)
