"""One file of any format, as batches of rows that a schema has parsed."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import EigenserveError, InputError
from eigenserve.schema import Categories, Schema
from eigenserve.schema.cells import Batch, Cells, Faults
from eigenserve.schema.columns import NO_SCHEMA, Match
from eigenserve.schema.labels import parse_ids, parse_labels
from eigenserve.schema.names import find_columns, require_short
from eigenserve.schema.spelling import folded
from eigenserve.tables.decimals import Decimals
from eigenserve.tables.formats import open_source
from eigenserve.tables.source import Reading, Source, Upload

Origin = Path | Upload | Source

_TOTAL_ROUNDING = 1e-3

log = logging.getLogger(__name__)


class Table:
    """With `expected`, the file is read as a model's own were, unless `reading` says otherwise."""

    def __init__(self, origin: Origin, reading: Reading, expected: Schema | None = None) -> None:
        self.origin, self.reading = origin, reading
        with self.naming_the_file():
            self.source = origin if isinstance(origin, Source) else open_source(origin, reading, expected)
            self.names, self.count = self.source.names, self.source.count
            require_short(self.names)
            known = expected or NO_SCHEMA
            self.id = self._text_column(reading.id, known.id_column)
            self.label = self._text_column(reading.label, known.label_column)
            self.group = self._text_column(reading.group, known.group_column)
        if self.id is None:
            self.id = self.source.default_id
        unused = self.source.aside | {self.id, self.label, self.group}
        self.candidates = [at for at in range(len(self.names)) if at not in unused]

    def name(self, column: int | None) -> str | None:
        return None if column is None else self.names[column]

    def has(self, column: str) -> bool:
        return folded(column) in map(folded, self.names)

    def cells(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        with self.naming_the_file():
            yield from self.source.chunks(numbers, texts) if self.count else ()

    def batches(self, schema: Schema, *, fill_missing: bool = False) -> Iterator[Batch]:
        """The rows in order, each with its fault if it has one."""
        if not self.count:
            return
        with self.naming_the_file():
            match = schema.match([self.names[at] for at in self.candidates], fill_missing)
        yield from self.matched_batches(schema, match, fill_missing)

    def matched_batches(self, schema: Schema, match: Match, fill_missing: bool = False) -> Iterator[Batch]:
        """The same, where it is known which of the `candidates` the features are."""
        schema, start, sums = schema.with_gaps(self.reading.gaps), 0, np.zeros(schema.width)
        numbers, texts = (
            [self.candidates[at] for at in each] for each in (match.number_columns, match.category_columns)
        )
        others = [at for at in (self.id, self.label, self.group) if at is not None]
        decimals = Decimals(schema, match.numbers, self.reading.decimal_mark, self.source.separator)
        for cells in self.cells(numbers, texts + others):
            if fill_missing:
                cells.faults = {row: fault for row, fault in cells.faults.items() if fault.option != "fill_missing"}
            decimals.learn(cells.numbers)
            batch = decimals.schema.parse(cells, match, fill_missing)
            batch.start, columns = start, dict(zip(others, cells.texts[len(texts) :], strict=True))
            self._add_texts(batch, columns, decimals)
            batch.faults |= {row: InputError("the row is empty") for row in batch.blank if row in batch.faults}
            if cells.lines is not None:
                with np.errstate(all="ignore"):
                    sums += np.nansum(batch.values, axis=0)
                if cells.footer and _is_half_of(batch.values[-1, match.numbers], sums[match.numbers]):
                    log.warning(
                        "%s: line %d holds the columns' totals, so it is not a row", self.origin, cells.lines[-1]
                    )
                    batch = batch.without([len(batch) - 1])
            if len(batch):
                yield batch
            start += len(batch)

    def _add_texts(self, batch: Batch, columns: dict[int, Sequence[Any] | Array], decimals: Decimals) -> None:
        faults = Faults()
        if self.id is not None:
            batch.ids = parse_ids(columns[self.id], self.names[self.id], faults)
        if self.label is not None:
            label, comma = decimals.schema.label, decimals.has_commas
            batch.labels = parse_labels(columns[self.label], label, self.names[self.label], faults, comma=comma)
            batch.text_labels = self.source.separator is None and any(type(cell) is str for cell in columns[self.label])
        if self.group is not None:
            batch.groups = parse_labels(columns[self.group], Categories(("NA",)), self.names[self.group], faults)
        batch.faults = faults | batch.faults

    @contextmanager
    def naming_the_file(self) -> Iterator[None]:
        """Any failure to read it becomes an `InputError` that says which file it was."""
        origin = self.origin
        try:
            yield
        except Exception as error:  # each format's library has errors of its own
            if isinstance(error, InputError):
                named = error
            elif isinstance(error, (EigenserveError, MemoryError)) or isinstance(origin, Source):
                raise
            elif isinstance(error, UnicodeDecodeError):
                named = InputError("it is not UTF-8 text", "save it as UTF-8 (in Excel, 'CSV UTF-8')")
            else:
                named = InputError(f"it cannot be read as {origin.suffix}: {error}")
            named.file = str(origin) if isinstance(origin, Path) else None
            raise named from (None if named is error else error)

    def _text_column(self, asked: str | None, remembered: str | None) -> int | None:
        if asked is None or not self.count:
            asked = next((name for name in (asked, remembered) if name is not None and self.has(name)), None)
        return None if asked is None else find_columns(self.names, [asked])[0]


def _is_half_of(row: Array, sums: Array) -> bool:
    """A row of totals may leave some cells empty."""
    given = ~np.isnan(row)
    return bool(given.any()) and np.allclose(row[given], sums[given] / 2, rtol=_TOTAL_ROUNDING)
