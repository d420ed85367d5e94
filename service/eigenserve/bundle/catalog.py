"""The rows that were given to `train`: their ids, labels, and which distinct point each one is."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from eigenserve.arrays import Array, ragged_ranges
from eigenserve.prediction.tally import ClassTally, Tally, ValueTally
from eigenserve.search.index import Found

BLANK, SKIPPED = -1, -2
"""The points of rows that are not in the graph: one of all zeros or with no edge, and an invalid one."""

LabelType = Literal["int64", "float64", "bool"]


@dataclass(frozen=True)
class Texts:
    """Strings end to end in UTF-8, so that one long id does not widen the rest."""

    data: Array
    offsets: Array

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        encoded = [text.encode(errors="replace") for text in texts]
        return cls(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def position(self, text: str) -> int | None:
        """Of the first that is this."""
        wanted = np.frombuffer(text.encode(errors="replace"), np.uint8)
        found = np.flatnonzero(np.diff(self.offsets) == len(wanted))
        for at, byte in enumerate(wanted.tolist() if len(found) else ()):
            found = found[self.data[self.offsets[found] + at] == byte]
        return int(found[0]) if len(found) else None

    def take(self, positions: Array) -> Array:
        """An array of str, shaped like `positions`."""
        data, flat = self.data.data, positions.ravel()
        ends = zip(self.offsets[flat].tolist(), self.offsets[flat + 1].tolist(), strict=True)
        return np.array([str(data[start:end], "utf-8") for start, end in ends], object).reshape(positions.shape)


@dataclass(frozen=True)
class Labels:
    names: Texts
    codes: Array  # (rows,) positions in names; −1 where the label was empty
    values: Array | None = None  # (names,) each one's number, where the label is a measurement
    type: LabelType | None = None  # of classes that the user did not give as text

    @property
    def measured(self) -> bool:
        return self.values is not None

    def of_rows(self, rows: Array) -> Array:
        """The codes of labelled rows, or their numbers for a measurement."""
        return np.asarray(self.codes[rows] if self.values is None else self.values[self.codes[rows]])

    def tally(self, rows: Array, points: Array, size: int, group_sizes: Array | None) -> Tally:
        """Of labelled `rows`, which lie at these of `size` points."""
        if self.measured:
            return ValueTally(points, self.of_rows(rows), size, group_sizes)
        return ClassTally(points, self.of_rows(rows), size, len(self.names), group_sizes)

    def text(self, codes: Array) -> Array:
        """The labels' names, with None for −1."""
        return self._texts.take(codes)

    def named(self, codes: Array, as_text: bool = False) -> Array:
        """As `text`, but numbers and booleans where the user's labels were. With a None, the array is of objects."""
        if as_text or self.type is None:
            return self.text(codes)
        return self._typed.take(codes) if codes.min(initial=0) >= 0 else self._typed_or_none.take(codes)

    def every(self, as_text: bool = False) -> Array:
        """All the classes, in the order of their codes."""
        return self.named(np.arange(len(self.names)), as_text)

    @cached_property
    def _texts(self) -> Array:
        return _or_none(self.names.take(np.arange(len(self.names))))

    @cached_property
    def _typed(self) -> Array:
        names = self._texts[:-1].astype(str)
        return np.asarray(np.char.lower(names) == "true" if self.type == "bool" else names.astype(self.type))

    @cached_property
    def _typed_or_none(self) -> Array:
        return _or_none(self._typed)


def _or_none(values: Array) -> Array:
    """With a last entry, which the code −1 takes."""
    return np.append(values.astype(object), np.array([None]))


def first_rows(points: Array) -> Array:
    """From each row's point to each point's first row."""
    distinct, first = np.unique(points, return_index=True)
    return np.asarray(first[distinct >= 0])


@dataclass(frozen=True)
class Catalog:
    points: Array  # (rows,) each row's position in the index; equal rows share one. Or BLANK, or SKIPPED
    ids: Texts | None
    labels: Labels | None
    group_sizes: Array | None = None  # (points,) the points in each one's group, where there are labels and groups

    @cached_property
    def in_graph(self) -> int:
        """How many rows can be a neighbour."""
        return int(np.count_nonzero(self.points >= 0))

    @property
    def classes(self) -> int:
        return 0 if self.labels is None or self.labels.measured else len(self.labels.names)

    @property
    def labelled(self) -> Array:
        """The rows that can vote."""
        return np.flatnonzero((self.points >= 0) & (False if self.labels is None else self.labels.codes >= 0))

    def tally(self, size: int) -> Tally:
        """Of an index of that size. Some row must have a label."""
        assert self.labels is not None
        return self.labels.tally(rows := self.labelled, self.points[rows], size, self.group_sizes)

    def names(self, rows: Array) -> Array:
        """The rows' ids, or their numbers where `train` was given none."""
        return rows if self.ids is None else self.ids.take(rows)

    def row_named(self, name: str) -> int | None:
        if self.ids is not None:
            return self.ids.position(name)
        digits = name.isascii() and name.isdigit() and len(name) <= len(str(len(self.points)))
        return int(name) if digits and int(name) < len(self.points) else None

    def rows(self, found: Found, k: int) -> Found:
        """The k nearest rows, duplicates included, from the nearest distinct points."""
        order, starts = self._groups
        if len(order) == len(starts) - 1:  # no two rows are equal
            return Found(order[found.ids[:, :k]], found.distances[:, :k])
        sizes = starts[found.ids + 1] - starts[found.ids]
        taken = np.diff(np.minimum(np.cumsum(sizes, axis=1), k), axis=1, prepend=0).ravel()
        rows = order[ragged_ranges(starts[found.ids].ravel(), taken)]
        return Found(rows.reshape(-1, k), np.repeat(found.distances.ravel(), taken).reshape(-1, k))

    @cached_property
    def _groups(self) -> tuple[Array, Array]:
        """The rows in the order of their points, and where in that order each point's rows start."""
        order = np.argsort(self.points, kind="stable")[len(self.points) - self.in_graph :]
        return order, np.concatenate([[0], np.cumsum(np.bincount(self.points[order]))])
