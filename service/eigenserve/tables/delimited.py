"""CSV and TSV, as spreadsheets, pandas, numpy and R save them."""

import logging
import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import IO

import numpy as np

from eigenserve.errors import quoted
from eigenserve.inputs.columns import Columns
from eigenserve.tables.dialect import Record, decimal_mark, is_number, parse_number, records, sniff
from eigenserve.tables.source import EMPTY, Chunk, Reading, Upload, chunk_rows, estimated_rows, not_a_number

_HEAD_CHARACTERS = 2**19
_TRUTH = {"true": 1.0, "false": 0.0}
_TOTAL = re.compile(r"\s*((grand )?totals?|sum)\W*", re.IGNORECASE)

log = logging.getLogger(__name__)


class Delimited:
    def __init__(self, path: Path | Upload, reading: Reading, expected: Columns) -> None:
        self._path, self._reading, self.aside = path, reading, set[int]()
        with self._open() as file:
            head = list(islice(file, 20)) + file.readlines(_HEAD_CHARACTERS)
        self._dialect = sniff(head, reading, expected)
        self.names, self.count = self._dialect.names, estimated_rows(path, head)

    def chunks(self, features: list[int], texts: list[int]) -> Iterator[Chunk]:
        mark, size = decimal_mark(self._dialect, features, self._reading), chunk_rows(4 * len(self.names))
        with self._open() as file:
            rows = (row for row in records(file, self._dialect.separator) if row[0] > self._dialect.preamble)
            sums = np.zeros(len(features))
            while block := list(islice(rows, size)):
                chunk = self._convert(block, features, texts, mark)
                with np.errstate(all="ignore"):
                    sums += np.nansum(chunk.values, axis=0)
                    total = _TOTAL.fullmatch(block[-1][1][0]) and np.allclose(chunk.values[-1], sums / 2, rtol=1e-3)
                if not total:
                    yield chunk
                    continue
                log.warning("%s: line %d holds the columns' totals, so it is not a row", self._path, block[-1][0])
                if len(block) > 1:
                    yield self._convert(block[:-1], features, texts, mark)

    def _convert(self, block: list[Record], features: list[int], texts: list[int], mark: str) -> Chunk:
        chunk = Chunk(np.full((len(block), len(features)), np.nan), lines=[line for line, _ in block])
        chunk.texts = [[cells[at].strip() if at < len(cells) else "" for _, cells in block] for at in texts]
        width, pick = len(self.names), itemgetter(*features, features[0])
        for row, (_, cells) in enumerate(block):
            if len(cells) < width or any(map(str.strip, cells[width:])):
                cause = f"the row has {len(cells)} cells, but the table has {width} columns; check its separators"
                chunk.faults[row] = None, cause
                continue
            picked = pick(cells)[:-1]
            joined = "\0".join(picked)
            try:
                if "_" in joined or (mark == "," and "." in joined):
                    raise ValueError("float() would misread it")
                chunk.values[row] = list(map(float, joined.replace(",", ".").split("\0") if mark == "," else picked))
            except ValueError:
                _cell_by_cell(picked, mark, chunk, row)
        return chunk

    def _open(self) -> IO[str]:
        return self._path.open(encoding="utf-8-sig", newline="")


def _cell_by_cell(cells: tuple[str, ...], mark: str, chunk: Chunk, row: int) -> None:
    for feature, cell in enumerate(map(str.strip, cells)):
        try:
            chunk.values[row, feature] = _TRUTH[cell.lower()] if cell.lower() in _TRUTH else parse_number(cell, mark)
        except ValueError:
            if is_number(cell):
                cause = f"{quoted(cell)} is no number with the decimal mark {mark!r}; correct it or set --decimal"
            else:
                cause = not_a_number(quoted(cell)) if cell else EMPTY
            chunk.faults[row] = feature, cause
            return
