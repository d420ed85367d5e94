"""The rows that were given to `train`: their ids, labels, and which distinct point each one is."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from eigenserve.arrays import Array, ragged_ranges
from eigenserve.search.index import Found

BLANK, SKIPPED = -1, -2
"""The points of rows that are not in the graph: one of all zeros has no direction, and an invalid one no values."""

_KEYS_PER_VOTE = 32  # up to here, counting every class of every row is faster than sorting the votes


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

    @property
    def measured(self) -> bool:
        return self.values is not None

    def predict(self, codes: Array, outlier: Array) -> tuple[Array, Array]:
        """Each row's label from its neighbours' (n, k) codes, and the confidence. An outlier gets none.

        A class is the vote's winner, with its share. A measurement is the mean, with 1 less the ratio of the
        neighbours' standard deviation to that of all rows.
        """
        if self.values is None:
            winner, share = vote(codes)
            return self.text(np.where(outlier, -1, winner)), np.where(outlier, 0.0, share)
        known = np.ma.masked_array(self.values[codes], (codes < 0) | outlier[:, None])
        agreement = 1 - known.std(axis=1).filled(self._deviation) / self._deviation
        return known.mean(axis=1).filled(np.nan), np.maximum(agreement, 0)

    @cached_property
    def _deviation(self) -> float:
        return float(np.asarray(self.values)[self.codes[self.codes >= 0]].std()) or 1.0

    def text(self, codes: Array) -> Array:
        """The labels' names, with None for −1."""
        return self._texts.take(codes)

    @cached_property
    def _texts(self) -> Array:
        return np.append(self.names.take(np.arange(len(self.names))), np.array([None]))


def vote(codes: Array) -> tuple[Array, Array]:
    """Each row's commonest code and its share of the row. −1 abstains, and a tie goes to the nearer neighbour."""
    keys = (codes + 1) + (codes.max(initial=0) + 2) * np.arange(len(codes))[:, None]
    if keys.max(initial=0) > _KEYS_PER_VOTE * keys.size:  # with so many classes, most counts would be 0
        keys = np.unique(keys, return_inverse=True)[1].reshape(codes.shape)
    support = np.where(codes < 0, 0, np.bincount(keys.ravel()).take(keys))
    best = np.arange(len(codes)), support.argmax(axis=1)
    return codes[best], support[best] / codes.shape[1]


@dataclass(frozen=True)
class Catalog:
    points: Array  # (rows,) each row's position in the index; equal rows share one. Or BLANK, or SKIPPED
    ids: Texts | None
    labels: Labels | None

    @cached_property
    def in_graph(self) -> int:
        """How many rows can be a neighbour."""
        return int(np.count_nonzero(self.points >= 0))

    def names(self, rows: Array) -> Array:
        """The rows' ids, or their numbers where `train` was given none."""
        return rows if self.ids is None else self.ids.take(rows)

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
