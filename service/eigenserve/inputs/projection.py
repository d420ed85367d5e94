"""From wide, sparse rows straight to their principal axes, so that they are never dense."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.panel import Factors
from eigenserve.matrices import Sparse, count_where, csr, entries_where, row_sums, with_values
from eigenserve.schema.cells import NO_COLUMNS

Normalisation = Literal["none", "unit", "counts", "hellinger"]

TOTAL_COUNT = 1e4
"""Each cell's counts are scaled to this sum, as Seurat and most of scanpy's users do."""

MOSTLY = 0.5
"""A row that lacks more than this share of the data's variance is not trusted, unless it can be placed as a panel."""

_LEAST_KNOWN = 0.25  # what is left of a row with gaps is scaled up by at most the inverse of this


def normalised(rows: Sparse, normalisation: Normalisation, known_share: Array | float = 1.0) -> Sparse:
    """Rows without gaps, divided by their length, as log1p of their share of TOTAL_COUNT, or as their shares' roots.

    Where some columns are missing, the others are expected to hold `known_share` of the total or squared length.
    """
    return with_values(
        rows, _normalised(rows.data, rows.indptr, normalisation, _sizes(rows, normalisation, known_share))
    )


def _sizes(rows: Sparse, normalisation: Normalisation, known_share: Array | float) -> Array:
    """What each row is divided by."""
    if normalisation == "none":
        return np.ones(rows.shape[0])
    totals = row_sums(rows, np.square(rows.data, dtype=float) if normalisation == "unit" else rows.data) / known_share
    sizes = np.sqrt(totals) if normalisation == "unit" else totals / (TOTAL_COUNT if normalisation == "counts" else 1)
    return np.where(sizes > 0, sizes, 1)


def _normalised(values: Array, starts: Array, normalisation: Normalisation, sizes: Array) -> Array:
    divided = np.repeat(sizes, np.diff(starts))
    np.divide(values, divided, out=divided)
    if normalisation == "hellinger":
        np.sqrt(divided, out=divided)
    return np.log1p(divided, out=divided) if normalisation == "counts" else divided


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
    factors: Factors | None = None

    def __call__(self, rows: Sparse, absent: Array = NO_COLUMNS) -> tuple[Array, Array]:
        """(n, axes), and the share of each row that is unknown. A row with nothing to normalise is all zeros.

        The `absent` columns are gaps in every row.
        """
        gaps, unknown, known_share = np.isnan(rows.data), np.zeros(rows.shape[0]), np.ones(1)
        if lacking := len(absent) or gaps.any():
            holes, rows = entries_where(with_values(rows, gaps), gaps), entries_where(rows, ~gaps)
            known_share = np.maximum(1 - holes @ self.shares - self.shares[absent].sum(), _LEAST_KNOWN)
        axes = self._scaled(rows, _sizes(rows, self.normalisation, known_share)) @ self.basis - self._origin
        if lacking:
            used_holes, everywhere = holes[:, self.used], np.isin(self.used, absent)
            # A mean adds nothing to any axis, so each axis shrinks by the squared weight of the missing columns.
            lost, means = (used_holes @ each + everywhere @ each for each in (self._squared_basis, self._mean_terms))
            axes = (axes + means) / np.maximum(1 - lost, _LEAST_KNOWN)
            unknown = np.minimum(lost.mean(axis=1), 1)
            if self.factors:
                for members, measured in _panels(holes, absent, unknown > MOSTLY):
                    panel = normalised(rows[members], self.normalisation, self.shares[measured].sum() or 1.0)
                    axes[members], unknown[members] = self.factors.place(panel, measured)
        if self.normalisation != "none":
            blank = (np.diff(rows.indptr) if rows.data.all() else count_where(rows, rows.data != 0)) == 0
            axes[blank], unknown[blank] = 0, 1
        return axes, unknown

    def _scaled(self, rows: Sparse, sizes: Array) -> Sparse:
        """The used columns alone. They are picked first, and by hand, since each of scipy's steps makes a matrix."""
        places = self._places[rows.indices]
        entries = np.flatnonzero(places >= 0)
        columns, starts = places[entries], np.searchsorted(entries, rows.indptr)
        values = _normalised(rows.data[entries], starts, self.normalisation, sizes)
        scaled = np.minimum(values, self.caps[columns], out=values) * self.gains[columns]
        return csr((scaled, columns, starts.astype(rows.indptr.dtype)), (rows.shape[0], len(self.used)))

    @cached_property
    def _places(self) -> Array:
        """(width,) each column's position in `used`, or −1."""
        places = np.full(len(self.shares), -1, np.int32)
        places[self.used] = np.arange(len(self.used))
        return places

    @cached_property
    def _mean_terms(self) -> Array:
        return np.asarray((self.means * self.gains)[:, None] * self.basis)

    @cached_property
    def _origin(self) -> Array:
        return np.asarray(self.means * self.gains @ self.basis)

    @cached_property
    def _squared_basis(self) -> Array:
        return self.basis**2


def _panels(holes: Sparse, absent: Array, chosen: Array) -> Iterator[tuple[list[int], Array]]:
    """The `chosen` rows that have the same gaps, and a mask of the columns that those rows have."""
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(chosen).tolist():
        alike.setdefault(holes.indices[holes.indptr[row] : holes.indptr[row + 1]].tobytes(), []).append(row)
    for gaps, members in alike.items():
        measured = np.ones(holes.shape[1], bool)
        measured[absent] = measured[np.frombuffer(gaps, holes.indices.dtype)] = False
        yield members, measured
