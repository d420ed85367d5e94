"""Some rows before and after they are parsed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.matrices import Matrix

Faults = dict[int, InputError]
"""Why each unusable row is so, by its position."""

NO_COLUMNS = np.empty(0, int)


@dataclass(slots=True)
class Cells:
    """As a reader split them. The columns are those that it was asked for."""

    numbers: Matrix  # (rows, columns that should hold numbers): real numbers, or objects of any type
    texts: Sequence[Sequence[Any] | Array] = ()  # each of the other columns
    faults: Faults = field(default_factory=dict)  # the rows that could not be split
    lines: Array | None = None  # each row's line in a text file or a sheet
    blank: Sequence[int] = ()  # the rows whose cells are all empty
    footer: bool = False  # the last row ends its file, and calls itself the total


@dataclass(slots=True)
class Batch:
    """As a schema parsed them."""

    values: Matrix  # (rows, features): NaN for a gap, and for a category its position among the values
    faults: Faults
    absent: Array = field(default_factory=lambda: NO_COLUMNS)  # features that sparse rows all lack, and do not store
    start: int = 0  # the first row's number in its file
    lines: Array | None = None
    ids: list[str] | None = None
    labels: list[str] | None = None  # empty where unknown
    groups: list[str] | None = None
    blank: Sequence[int] = ()  # as in `Cells`. Their faults never stop a run
    text_labels: bool = False  # the labels were text, in a format that could have held numbers
    unseen: Array | None = None  # for each row None, or {feature: the text of a category that training never saw}

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def valid(self) -> Array:
        valid = np.ones(len(self), bool)
        valid[list(self.faults)] = False
        return valid

    def without(self, rows: Sequence[int]) -> "Batch":
        kept = np.delete(np.arange(len(self)), list(rows)).tolist()
        ids, labels, groups = (texts and [texts[row] for row in kept] for texts in (self.ids, self.labels, self.groups))
        faults = {at: self.faults[row] for at, row in enumerate(kept) if row in self.faults}
        blank, lines = (
            np.flatnonzero(np.isin(kept, self.blank)).tolist(),
            None if self.lines is None else self.lines[kept],
        )
        return replace(
            self,
            values=self.values[kept],
            faults=faults,
            lines=lines,
            ids=ids,
            labels=labels,
            groups=groups,
            blank=blank,
            unseen=None if self.unseen is None else self.unseen[kept],
        )

    def fault(self, row: int) -> InputError:
        """With its place in the file."""
        fault = self.faults[row]
        fault.row, fault.line = self.start + row, None if self.lines is None else int(self.lines[row])
        return fault

    def require_valid(self) -> None:
        if self.faults and (rows := self.faults.keys() - self.blank):
            raise self.fault(min(rows))
