"""From wide, sparse rows straight to their principal axes, so that they are never dense."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError
from eigenserve.inputs.sparse import Sparse

Normalisation = Literal["none", "unit", "counts"]

TOTAL_COUNT = 1e4
"""Each cell's counts are scaled to this sum, as Seurat and most of scanpy's users do."""

_ENTRIES = 2**14  # multiplied at once; each takes a vector of memory
_LEAST_KNOWN = 0.25  # what is left of a row with gaps is scaled up by at most the inverse of this
_LARGEST_LOG = 14  # log1p of counts per million stays below it
_ENOUGH_ENTRIES = 20  # to tell logarithms from counts


def normalised(rows: Sparse, normalisation: Normalisation, known_share: Array | float = 1.0) -> Sparse:
    """Rows without gaps, divided by their length, or as log1p of their share of TOTAL_COUNT.

    Where some columns are missing, the others are expected to hold `known_share` of the total or squared length.
    """
    values = rows.values.astype(np.float64)
    if normalisation == "none":
        return replace(rows, values=values)
    if normalisation == "unit":
        sizes = np.sqrt(rows.row_sums(values**2) / known_share)
    else:
        sizes = rows.row_sums(values) / known_share / TOTAL_COUNT
    values /= np.repeat(np.where(sizes > 0, sizes, 1), np.diff(rows.starts))
    return replace(rows, values=np.log1p(values, out=values) if normalisation == "counts" else values)


@dataclass(frozen=True)
class Projection:
    """axes = (min(normalised[used], caps) − means) · gains @ basis. A gap takes its column's mean."""

    normalisation: Normalisation
    shares: Array  # (width,) each column's usual share of a row's total, or of its squared length
    used: Array  # (m,) the columns that count, such as the variable genes
    means: Array  # (m,)
    gains: Array  # (m,)
    caps: Array  # (m,)
    basis: Array  # (m, axes), orthonormal
    whole: bool  # every count in training was a whole number

    def __call__(self, rows: Sparse) -> tuple[Array, Array]:
        """(n, axes), and the share of each row that is unknown. A row with nothing to normalise is all zeros."""
        if self.whole:
            _refuse_logarithms(rows.values)
        gaps = np.isnan(rows.values)
        known, holes = rows.where(~gaps), rows.where(gaps)
        known_share = np.maximum(1 - _over_gaps(holes, self.shares), _LEAST_KNOWN)
        chosen, holes = normalised(known, self.normalisation, known_share).select(self.used), holes.select(self.used)
        scaled = replace(
            chosen, values=np.minimum(chosen.values, self.caps[chosen.columns]) * self.gains[chosen.columns]
        )
        axes = _product(scaled, self.basis) - self._origin
        unknown = np.zeros(len(rows))
        if holes.size or holes.absent.size:
            # A mean adds nothing to any axis, so each axis shrinks by the squared weight of the missing columns.
            lost = _over_gaps(holes, self._squared_basis)
            axes = (axes + _over_gaps(holes, self._mean_terms)) / np.maximum(1 - lost, _LEAST_KNOWN)
            unknown = np.minimum(lost.mean(axis=1), 1)
        if self.normalisation != "none":
            blank = known.row_sums(known.values != 0) == 0
            axes[blank], unknown[blank] = 0, 1
        return axes, unknown

    @cached_property
    def _mean_terms(self) -> Array:
        return np.asarray((self.means * self.gains)[:, None] * self.basis)

    @cached_property
    def _origin(self) -> Array:
        return np.asarray(self.means * self.gains @ self.basis)

    @cached_property
    def _squared_basis(self) -> Array:
        return self.basis**2


def _product(rows: Sparse, table: Array) -> Array:
    """rows @ table."""
    product = np.empty((len(rows), table.shape[1]))
    for part in spans(len(rows), 1 + _ENTRIES * len(rows) // max(rows.size, 1)):
        some = rows[part]
        product[part] = some.row_sums(table[some.columns] * some.values[:, None])
    return product


def _over_gaps(holes: Sparse, table: Array) -> Array:
    """For each row, the sum of the table's entries for the columns that the row lacks."""
    columns = table.reshape(len(table), -1)
    sums = _product(replace(holes, values=np.ones(holes.size)), columns) + columns[holes.absent].sum(axis=0)
    return np.asarray(sums.reshape(len(holes), *table.shape[1:]))


def _refuse_logarithms(values: Array) -> None:
    positive = values[values > 0]
    if len(positive) >= _ENOUGH_ENTRIES and positive.max() < _LARGEST_LOG and np.mean(positive % 1 > 0) > 0.99:
        raise InputError(
            "the model takes raw counts, but these values are small fractions, as after normalisation and log1p; "
            "give the counts, which --layer may hold"
        )
