"""From wide, sparse rows straight to their principal axes, so that they are never dense."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.panel import Factors
from eigenserve.matrices import Sparse, count_where, entries_where, with_values
from eigenserve.schema.cells import NO_COLUMNS

Normalisation = Literal["none", "unit", "counts"]

TOTAL_COUNT = 1e4
"""Each cell's counts are scaled to this sum, as Seurat and most of scanpy's users do."""

MOSTLY = 0.5
"""A row that lacks more than this share of what the axes are made of is a panel, and is placed as one."""

_LEAST_KNOWN = 0.25  # what is left of a row with gaps is scaled up by at most the inverse of this


def normalised(rows: Sparse, normalisation: Normalisation, known_share: Array | float = 1.0) -> Sparse:
    """Rows without gaps, divided by their length, or as log1p of their share of TOTAL_COUNT.

    Where some columns are missing, the others are expected to hold `known_share` of the total or squared length.
    """
    values = rows.data.astype(np.float64)
    if normalisation == "none":
        return with_values(rows, values)
    totals = with_values(rows, values**2 if normalisation == "unit" else values).sum(axis=1) / known_share
    sizes = np.sqrt(totals) if normalisation == "unit" else totals / TOTAL_COUNT
    values /= np.repeat(np.where(sizes > 0, sizes, 1), np.diff(rows.indptr))
    return with_values(rows, np.log1p(values, out=values) if normalisation == "counts" else values)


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
        chosen = normalised(rows, self.normalisation, known_share)[:, self.used]
        chosen.data = np.minimum(chosen.data, self.caps[chosen.indices]) * self.gains[chosen.indices]
        axes = chosen @ self.basis - self._origin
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
            blank = count_where(rows, rows.data != 0) == 0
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


def _panels(holes: Sparse, absent: Array, chosen: Array) -> Iterator[tuple[list[int], Array]]:
    """The `chosen` rows that have the same gaps, and a mask of the columns that those rows have."""
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(chosen).tolist():
        alike.setdefault(holes.indices[holes.indptr[row] : holes.indptr[row + 1]].tobytes(), []).append(row)
    for gaps, members in alike.items():
        measured = np.ones(holes.shape[1], bool)
        measured[absent] = measured[np.frombuffer(gaps, holes.indices.dtype)] = False
        yield members, measured
