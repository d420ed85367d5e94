"""From a table's own columns to rows of plain numbers. It is fitted in training and stored in the bundle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.projection import Projection
from eigenserve.matrices import Matrix, dense, sparse
from eigenserve.schema import Schema
from eigenserve.schema.categories import UNSEEN


@dataclass(frozen=True)
class Indicators:
    """A column of categories is encoded as one column for each of its values."""

    feature: int
    shares: Array  # (values,) of the training rows

    def write_unknown(self, codes: Array, columns: Array, indicator: float) -> None:
        """Fill `columns` for the rows that have no known value. A gap is the values' shares.

        An unseen value is −t in every column, with t such that it is a full mismatch, √2, from each known value:
        (1 + t)² + (count − 1) t² = 2.
        """
        count = len(self.shares)
        columns[np.isnan(codes)] = indicator * self.shares
        columns[codes == UNSEEN] = indicator * ((1 - np.sqrt(1 + count)) / count)


@dataclass(frozen=True)
class Encoding:
    """An encoded row has the numbers in their order, then one column for each value of each category.

    With a projection, it has the projection's axes instead.
    """

    fill: Array  # (width,) what stands in for a missing number
    spreads: Array  # (encoded width,) standard deviations
    categories: tuple[Indicators, ...] = ()
    indicator: float = 1.0  # a category's column holds this or 0
    projection: Projection | None = None
    gap_shares: Array | None = None  # (width,) of the training rows

    @cached_property
    def numbers(self) -> Array:
        """The features that are no categories."""
        return np.setdiff1d(np.arange(len(self.fill)), [category.feature for category in self.categories]).astype(int)

    @cached_property
    def features(self) -> Array:
        """(encoded width,) the feature that each encoded column comes from, where there is no projection."""
        return np.concatenate([self.numbers, *(np.full(len(each.shares), each.feature) for each in self.categories)])

    def names(self, schema: Schema) -> list[str]:
        """Of the encoded columns."""
        if self.projection:
            return [f"axis {at + 1}" for at in range(self.projection.basis.shape[1])]
        indicators = [f"{schema.name(at)}={key}" for at, kind in schema.categories.items() for key in kind.keys]
        return [str(schema.name(at)) for at in self.numbers.tolist()] + indicators

    def encode(self, matrix: Matrix) -> Array:
        if self.projection:
            return self.projection(sparse(matrix))[0]
        rows = dense(matrix)
        encoded = np.zeros((len(rows), len(self.features)))
        encoded[:, : len(self.numbers)] = np.where(np.isnan(rows), self.fill, rows).take(self.numbers, axis=1)
        features, starts = self._places
        known = (codes := rows.take(features, axis=1)) >= 0
        row, category = known.nonzero()
        encoded[row, starts.take(category) + codes[known].astype(int)] = self.indicator
        for at in np.flatnonzero(~known.all(axis=0)) if len(row) < known.size else ():
            each = self.categories[at]
            each.write_unknown(codes[:, at], encoded[:, starts[at] : starts[at] + len(each.shares)], self.indicator)
        return encoded

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        """Each category's feature, and its first encoded column."""
        sizes = np.array([len(each.shares) for each in self.categories], int)
        return np.array([each.feature for each in self.categories], int), len(self.numbers) + np.cumsum(sizes) - sizes
