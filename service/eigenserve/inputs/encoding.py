"""From a table's own columns to rows of plain numbers. It is fitted in training and stored in the bundle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.columns import Columns, numbered
from eigenserve.inputs.layout import UNSEEN
from eigenserve.inputs.projection import Projection
from eigenserve.inputs.sparse import Matrix, Sparse, dense


@dataclass(frozen=True)
class Category:
    feature: int
    values: list[str]  # folded
    shares: Array  # (values,) of the training rows

    @cached_property
    def indicators(self) -> Array:
        """(values + 2, values): the encoding of each code, then of a gap, then of UNSEEN.

        An unseen value is −t in every column, with t such that it is a full mismatch, √2, from each known value:
        (1 + t)² + (count − 1) t² = 2.
        """
        count = len(self.values)
        return np.vstack([np.eye(count), self.shares, np.full(count, (1 - np.sqrt(1 + count)) / count)])


@dataclass(frozen=True)
class Encoding:
    """An encoded row has the numbers in their order, then one column for each value of each category.

    With a projection, it has the projection's axes instead.
    """

    fill: Array  # (width,) what stands in for a missing number
    had_gaps: Array  # (width,) bool
    spreads: Array  # (encoded width,) standard deviations
    categories: tuple[Category, ...] = ()
    indicator: float = 1.0  # a category's column holds this or 0
    sparse: bool = False  # the training rows were
    projection: Projection | None = None
    gap_shares: Array | None = None  # (width,) of the training rows

    @cached_property
    def numbers(self) -> Array:
        """The features that are no categories."""
        return np.setdiff1d(np.arange(len(self.fill)), [category.feature for category in self.categories]).astype(int)

    @cached_property
    def features(self) -> Array:
        """(encoded width,) the feature that each encoded column comes from, where there is no projection."""
        return np.concatenate([self.numbers, *(np.full(len(each.values), each.feature) for each in self.categories)])

    def names(self, columns: Columns) -> list[str]:
        """Of the encoded columns."""
        if self.projection:
            return [f"axis {at + 1}" for at in range(self.projection.basis.shape[1])]
        names = columns or numbered(len(self.fill))
        indicators = [f"{names[each.feature]}={value}" for each in self.categories for value in each.values]
        return [names[at] for at in self.numbers] + indicators

    def encode(self, matrix: Matrix) -> Array:
        if self.projection:
            return self.projection(Sparse.of(matrix))[0]
        rows = dense(matrix)
        gaps = np.isnan(rows)
        blocks = [np.where(gaps, self.fill, rows)[:, self.numbers]]
        for category in self.categories:
            codes = np.where(gaps[:, category.feature], UNSEEN - 1, rows[:, category.feature]).astype(int)
            blocks.append(self.indicator * category.indicators[codes])
        return np.hstack(blocks)
