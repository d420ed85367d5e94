"""A table's columns: their names, roles and types. Every door parses its cells by this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.matrices import Matrix, csr, dense, is_sparse, select_columns, with_values
from eigenserve.schema.amounts import Amounts, in_another_form
from eigenserve.schema.categories import UNSEEN, Categories
from eigenserve.schema.cells import NO_COLUMNS, Batch, Cells, Faults
from eigenserve.schema.genes import GeneKeys
from eigenserve.schema.names import MISSING, Columns, match_columns
from eigenserve.schema.numbers import PLAIN_FORMAT, Number
from eigenserve.schema.spelling import text_of

ColumnType = Number | Categories


@dataclass(frozen=True)
class Match:
    """The features that a table has, and their places among its columns. Numbers come first, then categories."""

    numbers: Array
    categories: list[int]
    number_columns: list[int]
    category_columns: list[int]


@dataclass(frozen=True, eq=False)
class Schema:
    """The features are the columns that distances are made of. Columns of one type share an entry in `types`."""

    columns: Columns  # the features' names
    types: tuple[ColumnType, ...]
    type_of: Array  # (features,) positions in `types`
    gaps_allowed: Array  # (features,) bool
    id_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    label: ColumnType = Categories()  # noqa: RUF009
    file_columns: Columns = None  # all of the first training file's, in its order
    key: str | None = None  # where the rows were in their file
    layer: str | None = None
    sparse: bool = False  # a record may leave out its zeros
    amounts: Amounts = "any"
    amount_limit: float | None = None  # tells rows in another form, as `in_another_form` says
    aliases: Columns = None  # each gene's other name, or ""
    never_negative: bool | None = None  # under --scale hellinger

    @classmethod
    def of(cls, columns: Columns, types: Sequence[ColumnType], *, gaps_allowed: bool = False, **fields: Any) -> Self:
        """From each feature's type."""
        return cls(columns, *_shared(types), np.full(len(types), gaps_allowed), **fields)

    @classmethod
    def of_numbers(cls, columns: Columns, width: int) -> Self:
        """Of plain numbers, any of which may be missing."""
        return cls(columns, (Number(),), np.zeros(width, np.int32), np.ones(width, bool))

    def retyped(self, types: Sequence[ColumnType]) -> Self:
        distinct, type_of = _shared(types)
        return replace(self, types=distinct, type_of=type_of)

    def with_gaps(self, markers: Sequence[str]) -> Self:
        """With more that marks a gap in every column."""

        def marked(kind: ColumnType) -> ColumnType:
            return replace(kind, gaps=tuple(dict.fromkeys([*kind.gaps, *markers])))

        return replace(self, types=tuple(map(marked, self.types)), label=marked(self.label)) if markers else self

    @property
    def width(self) -> int:
        return len(self.type_of)

    @property
    def column_types(self) -> list[ColumnType]:
        return [self.types[at] for at in self.type_of.tolist()]

    @cached_property
    def categories(self) -> dict[int, Categories]:
        """By feature, in order."""
        features = np.flatnonzero(np.array([isinstance(kind, Categories) for kind in self.types], bool)[self.type_of])
        return {at: kind for at in features.tolist() if isinstance(kind := self.types[self.type_of[at]], Categories)}

    @cached_property
    def takes_text(self) -> bool:
        """Whether some training cell was no plain number, so that a vector may hold text too."""
        return any(
            isinstance(kind, Categories) or kind.format != PLAIN_FORMAT or len(kind.gaps) > len(kind.markers)
            for kind in self.types
        )

    @cached_property
    def has_markers(self) -> bool:
        return any(isinstance(kind, Number) and kind.markers for kind in self.types)

    @cached_property
    def keys(self) -> GeneKeys:
        others = [*(self.file_columns or ()), self.id_column, self.label_column, self.group_column]
        return GeneKeys(self.columns or (), self.aliases, [name for name in others if name])

    def name(self, feature: int) -> str | int:
        return self.columns[feature] if self.columns else feature

    def match(self, names: Sequence[str], fill_missing: bool = False) -> Match:
        if self.columns and names != self.columns:
            self.keys.require_shared(names := self.keys.renamed(names), of_cells=self.amounts != "any")
        return self._match(np.array(match_columns(names, self.width, self.columns, fill_missing), int))

    @cached_property
    def in_order(self) -> Match:
        """For rows that hold just the features."""
        return self._match(np.arange(self.width))

    def _match(self, found: Array) -> Match:
        categories = [feature for feature in self.categories if found[feature] != MISSING]
        numbers = np.setdiff1d(np.flatnonzero(found != MISSING), categories) if categories else found != MISSING
        numbers = np.arange(self.width)[numbers]
        return Match(numbers, categories, found[numbers].tolist(), found[categories].tolist())

    def parse(self, cells: Cells, match: Match, fill_missing: bool = False) -> Batch:
        values, faults = self._numbers(cells.numbers, match.numbers)
        absent, unseen = NO_COLUMNS, None
        if is_sparse(values) and len(match.numbers) < self.width and not self.categories:
            absent = np.delete(np.arange(self.width), match.numbers)
            values = csr((values.data, match.numbers[values.indices], values.indptr), (values.shape[0], self.width))
        elif len(match.numbers) < self.width:
            numbers, values = dense(values), np.full((values.shape[0], self.width), np.nan)
            values[:, match.numbers] = numbers
            for feature, column in zip(match.categories, cells.texts, strict=False):
                values[:, feature], unread = self.categories[feature].parse(column)
                for row, fault in unread.items():
                    fault.column = self.name(feature)
                    faults.setdefault(row, fault)
            unseen = _unseen(values, match.categories, cells.texts)
        faults = self.faults(values, fill_missing) | faults | cells.faults
        return Batch(values, faults, absent, lines=cells.lines, blank=cells.blank, unseen=unseen)

    def _numbers(self, cells: Matrix, features: Array) -> tuple[Matrix, Faults]:
        """The cells of those `features`, which must be numbers."""
        if cells.dtype != object and not self.has_markers:
            return cells, {}
        if is_sparse(cells):
            values = cells.data.astype(np.result_type(cells.dtype, np.float32))
            for kind, own in self._number_types(features[cells.indices]):
                values[own] = kind.unmarked(values[own])
            return with_values(cells, values), {}
        values, faults = np.empty(cells.shape, np.float32 if cells.dtype == np.float32 else np.float64), Faults()
        for kind, own in self._number_types(features):
            values[:, own], unread = kind.parse(cells[:, own])
            for row, fault in unread.items():
                fault.column = self.name(int(features[own][int(fault.column or 0)]))
                faults.setdefault(row, fault)
        return values, faults

    def without_markers(self, values: Array) -> Array:
        """Rows that were parsed before their markers were known."""
        for kind, members in self._parsers.items():
            if kind.markers:
                values = np.where(members, kind.unmarked(values), values)
        return values

    def _number_types(self, features: Array) -> Iterator[tuple[Number, Array | slice]]:
        """Each way to parse a number, and which of the `features` it is for."""
        if len(self._parsers) == 1:
            yield next(iter(self._parsers)), slice(None)
            return
        for kind, members in self._parsers.items():
            if len(own := np.flatnonzero(members[features])):
                yield kind, own

    @cached_property
    def _parsers(self) -> dict[Number, Array]:
        parsers: dict[Number, Array] = {}
        for at, kind in enumerate(self.types):
            if isinstance(kind, Number):
                unscaled = replace(kind, scale=None)
                parsers[unscaled] = parsers.get(unscaled, False) | (self.type_of == at)
        return parsers

    def faults(self, matrix: Matrix, fill_missing: bool) -> Faults:
        """Infinities, what is no count, and gaps where none is allowed."""
        values = matrix.data if is_sparse(matrix) else matrix
        faults = in_another_form(matrix, self.amounts, self.amount_limit)
        suspect = ~np.isfinite(values)
        if self.amounts == "counts" or self.never_negative:
            suspect |= values < 0
        if not np.count_nonzero(suspect):
            return faults
        if is_sparse(matrix):
            rows, features = np.searchsorted(matrix.indptr, suspect.nonzero()[0], "right") - 1, matrix.indices[suspect]
        else:
            rows, features = suspect.nonzero()
        wrong = np.flatnonzero(~(np.isnan(values := values[suspect]) & (self.gaps_allowed[features] | fill_missing)))
        for at in wrong[np.unique(rows[wrong], return_index=True)[1]] if len(wrong) else ():
            faults[int(rows[at])] = _unusable(values[at], self.name(int(features[at])), self.amounts)
        return faults

    def cells_of(self, matrix: Matrix, match: Match | None = None) -> Cells:
        """Of a matrix of numbers, or of objects."""
        match = match or self.in_order
        texts = [dense(matrix[:, [at]])[:, 0] for at in match.category_columns]
        return Cells(
            matrix if match is self.in_order and not texts else select_columns(matrix, match.number_columns), texts
        )


def _unseen(values: Array, features: list[int], texts: Sequence[Sequence[Any] | Array]) -> Array | None:
    """For `Batch`. `texts` are the cells of those categories."""
    if not np.count_nonzero(new := values.take(features, axis=1) == UNSEEN):
        return None
    unseen = np.full(len(values), None, object)
    for row, at in np.argwhere(new).tolist():
        unseen[row] = (unseen[row] or {}) | {features[at]: text_of(texts[at][row])}
    return unseen


def _shared(types: Sequence[ColumnType]) -> tuple[tuple[ColumnType, ...], Array]:
    position: dict[ColumnType, int] = {}
    type_of = np.array([position.setdefault(kind, len(position)) for kind in types], np.int32)
    return tuple(position), type_of


def _unusable(value: float, column: str | int, amounts: Amounts) -> InputError:
    if np.isnan(value):
        return InputError("the value is missing (empty or NaN)", "supply it", "fill_missing", column=column)
    if np.isinf(value):
        return InputError(f"{value} is not a finite number", "correct it or leave the row out", column=column)
    if amounts != "counts":
        cause = f"{value:g} is negative, and --scale hellinger is for amounts or shares"
        return InputError(cause, "correct it", column=column)
    return InputError(f"{value:g} is negative, so it is no count", "give the raw counts", "layer", column=column)


NO_SCHEMA = Schema.of(None, [])
"""What is expected of a file that no model has seen."""
