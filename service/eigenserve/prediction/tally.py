"""The labels of each point's rows, added up. Equal rows share a point, so all of them vote, in any order."""

from functools import cached_property

import numpy as np

from eigenserve.arrays import Array, ragged_ranges


class _Tally:
    def __init__(self, points: Array, size: int, group_sizes: Array | None) -> None:
        """`points` has an entry for each labelled row. There are `size` points, each in a group of some size."""
        self.rows = np.bincount(points, minlength=size).astype(np.float32)
        self.one_row_each = bool(self.rows.max() == 1)
        self.independence = None if group_sizes is None else (1 / group_sizes).astype(np.float32)


class ClassTally(_Tally):
    """A row's label is a vector of zeros with a one for its class."""

    def __init__(self, points: Array, codes: Array, size: int, classes: int, group_sizes: Array | None) -> None:
        super().__init__(points, size, group_sizes)
        self.width, self.overall = classes, np.bincount(codes, minlength=classes) / len(codes)
        pairs, counts = np.unique(points.astype(np.int64) * classes + codes, return_counts=True)
        self._codes, self._counts = (pairs % classes).astype(np.int32), counts.astype(np.float32)
        self._starts = np.searchsorted(pairs, classes * np.arange(size + 1))

    def vectors(self, codes: Array) -> Array:
        vectors: Array = codes[:, None] == np.arange(self.width)
        return vectors

    def sums(self, ids: Array, weights: Array) -> Array:
        """(n, classes): the weighted sum of the labels at each row of (n, k) points."""
        entries, offsets = ids, np.arange(0, len(ids) * self.width, self.width)[:, None]
        if not self._one_class_each:
            sizes = self._starts.take(ids + 1) - self._starts.take(ids)
            entries = ragged_ranges(self._starts.take(ids).ravel(), sizes.ravel())
            offsets, weights = offsets.repeat(sizes.sum(axis=1)), weights.repeat(sizes.ravel())
        keys, amounts = self._codes.take(entries) + offsets, weights * self._counts.take(entries)
        return np.bincount(keys.ravel(), amounts.ravel(), len(ids) * self.width).reshape(-1, self.width)

    @cached_property
    def _one_class_each(self) -> bool:
        return bool(np.all(np.diff(self._starts) == 1))


class ValueTally(_Tally):
    """A row's label is the vector of its standardised value and that value's square."""

    width, overall = 2, np.array([0.0, 1.0])

    def __init__(self, points: Array, values: Array, size: int, group_sizes: Array | None) -> None:
        super().__init__(points, size, group_sizes)
        self.least, self.most = float(values.min()), float(values.max())
        unit = max(-self.least, self.most) or 1.0  # so that no square overflows
        self.mean, self.deviation = unit * float(np.mean(values / unit)), unit * (float(np.std(values / unit)) or 1.0)
        self._sums = np.column_stack([np.bincount(points, column, size) for column in self.vectors(values).T])

    def vectors(self, values: Array) -> Array:
        vectors: Array = ((values[:, None] - self.mean) / self.deviation) ** [1, 2]
        return vectors

    def sums(self, ids: Array, weights: Array) -> Array:
        """(n, 2): the weighted sum of the labels at each row of (n, k) points."""
        sums: Array = (weights[:, None] @ self._sums.take(ids, axis=0))[:, 0]
        return sums


Tally = ClassTally | ValueTally
