"""One file of any format, as batches of rows in a given layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from eigenserve.errors import EigenserveError, InputError, naming
from eigenserve.inputs.columns import MISSING, find_columns, match_columns
from eigenserve.inputs.faults import find_faults, in_words, refuse
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.sparse import Matrix, dense, select_columns
from eigenserve.inputs.values import folded, is_gap, without_point_zero
from eigenserve.tables.formats import open_source
from eigenserve.tables.source import Reading, Source, Upload

Origin = Path | Upload | Source


@dataclass(frozen=True)
class Batch:
    start: int  # the first row's number in the file
    values: Matrix
    ids: list[str] | None
    labels: list[str] | None  # empty where unknown
    groups: list[str] | None
    invalid: dict[int, str]  # position in the batch: why the row cannot be used


class Table:
    """With `expected`, the file is read as a model's own were, unless `reading` says otherwise."""

    def __init__(self, origin: Origin, reading: Reading, expected: Layout | None = None) -> None:
        self.origin = origin
        with self.naming_the_file():
            self.source = origin if isinstance(origin, Source) else open_source(origin, reading, expected)
            self.names, self.count = self.source.names, self.source.count
            known = expected or Layout(0, None)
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

    def texts(self, columns: list[int]) -> Iterator[list[list[str]]]:
        """The given columns' cells, a chunk of rows at a time."""
        with self.naming_the_file():
            yield from (chunk.texts for chunk in self.source.chunks([], columns)) if self.count else ()

    def batches(self, layout: Layout, *, skip_invalid: bool = False, fill_missing: bool = False) -> Iterator[Batch]:
        """The rows in order. An unusable row is an error, or with `skip_invalid` is listed in its batch."""
        if not self.count:
            return
        with self.naming_the_file():
            found = match_columns(
                [self.names[at] for at in self.candidates], layout.width, layout.columns, fill_missing
            )
            present = {feature: self.candidates[at] for feature, at in enumerate(found) if at != MISSING}
            categories = {feature: present.pop(feature) for feature in layout.categories if feature in present}
            features, sources = list(present), np.full(layout.width, MISSING)
            sources[features] = np.arange(len(features))
            asked = list(dict.fromkeys([*categories.values(), self.id, self.label, self.group]))
            start, texts = 0, [at for at in asked if at is not None]
            for chunk in self.source.chunks(list(present.values()), texts):
                cells: dict[int | None, list[str]] = dict(zip(texts, chunk.texts, strict=True))
                values = select_columns(chunk.values, sources)
                if categories:
                    values = dense(values)
                    for feature, at in categories.items():
                        values[:, feature] = layout.codes(feature, cells[at])
                unread = {row: (at if at is None else features[at], why) for row, (at, why) in chunk.faults.items()}
                faults = find_faults(values, layout, fill_missing) | unread
                if not skip_invalid:
                    refuse(faults, layout, start, chunk.lines)
                ids = list(map(without_point_zero, cells[self.id])) if self.id in cells else None
                invalid = {row: in_words(fault, layout) for row, fault in faults.items()}
                yield Batch(start, values, ids, _known(cells.get(self.label)), _known(cells.get(self.group)), invalid)
                start += len(values)

    @contextmanager
    def naming_the_file(self) -> Iterator[None]:
        origin = self.origin
        try:
            with nullcontext() if isinstance(origin, Source) else naming(origin):
                yield
        except UnicodeDecodeError as error:
            raise InputError(f"{origin} is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')") from error
        except Exception as error:  # each format's library has errors of its own
            if isinstance(error, (EigenserveError, MemoryError)) or isinstance(origin, Source):
                raise
            raise InputError(f"{origin} cannot be read as {origin.suffix}: {error}") from error

    def _text_column(self, asked: str | None, remembered: str | None) -> int | None:
        if asked is None or not self.count:
            asked = next((name for name in (asked, remembered) if name is not None and self.has(name)), None)
        return None if asked is None else find_columns(self.names, [asked])[0]


def _known(cells: Sequence[str] | None) -> list[str] | None:
    return (
        None
        if cells is None
        else ["" if is_gap(cell) else without_point_zero(normalize("NFC", cell)) for cell in cells]
    )
