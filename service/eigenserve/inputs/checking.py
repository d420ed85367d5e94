"""The one way in for new rows: checked, encoded, and handed to the engines as `Queries`."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.faults import Faults, find_faults, refuse
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.preprocessing import TOO_FAR, Preprocessing
from eigenserve.inputs.queries import Queries
from eigenserve.inputs.rows import as_matrix
from eigenserve.inputs.sparse import Matrix, Sparse, dense

_CHUNK_VALUES = 2**19  # checked and encoded at once, so that a large batch needs little memory beyond its result


class Encoder:
    def __init__(self, layout: Layout, encoding: Encoding, preprocessing: Preprocessing) -> None:
        """`layout` has the columns' names; what they hold is taken from the `encoding`."""
        self.encoding, self._preprocessing = encoding, preprocessing
        self.plain = not (encoding.categories or encoding.projection)  # encoded rows are the user's own numbers
        self.layout = replace(
            layout,
            categories={category.feature: category.values for category in encoding.categories},
            gaps_allowed=encoding.had_gaps,
            sparse=encoding.sparse,
            counts=encoding.projection is not None and encoding.projection.normalisation == "counts",
        )

    def __call__(self, data: Any, fill_missing: bool = False) -> Queries:
        """Any form of rows. The first that cannot be used is an error."""
        matrix = as_matrix(data, self.layout, fill_missing)
        if self.plain and isinstance(matrix, np.ndarray):
            if len(matrix) == 1:
                matrix = matrix.astype(np.float64)  # once, for the check and both engines
            if self._preprocessing.surely_in_range(matrix):
                return self.encoded(matrix)
        size = matrix.size if self.encoding.projection else len(matrix) * self.layout.width
        parts = []
        for rows in spans(len(matrix), 1 + _CHUNK_VALUES * len(matrix) // max(size, 1)):
            refuse(find_faults(chunk := matrix[rows], self.layout, fill_missing), self.layout, rows.start)
            parts.append(self.encode(chunk))
            refuse(self.out_of_range(parts[-1]), self.layout, rows.start)
        return Queries.joined(parts) if parts else self.encode(matrix)

    def encode(self, matrix: Matrix) -> Queries:
        """Rows in the layout, in which `find_faults` finds nothing. They may yet be `out_of_range`."""
        with np.errstate(all="ignore"):
            if projection := self.encoding.projection:
                rows = Sparse.of(matrix)
                axes, unknown = projection(rows)
                filled = rows.row_sums(np.isnan(rows.values)).astype(np.int32) + len(rows.absent)
                return Queries(axes, self._preprocessing, filled, unknown)
            gaps = np.isnan(matrix := dense(matrix))
            if not gaps.any():
                return self.encoded(matrix if self.plain else self.encoding.encode(matrix))
            filled = gaps.sum(axis=1, dtype=np.int32)
            queries = self.encoded(self.encoding.encode(matrix), filled, gaps @ self._importance)
            queries.gaps = gaps
            return queries

    def encoded(self, rows: Array, filled: Array | None = None, unknown: Array | None = None) -> Queries:
        """Rows that are encoded already, as training's own are."""
        if self._preprocessing.unit and not (directed := rows.any(axis=1)).all():
            unknown = np.where(directed, 0.0 if unknown is None else unknown, 1.0)
        return Queries(rows, self._preprocessing, filled, unknown)

    def out_of_range(self, queries: Queries) -> Faults:
        if self._preprocessing.surely_in_range(queries.rows):
            return {}
        beyond = self._preprocessing.out_of_range(queries.rows)
        return {
            row: (None if self.encoding.projection else int(self.encoding.features[beyond[row].argmax()]), TOO_FAR)
            for row in np.flatnonzero(beyond.any(axis=1)).tolist()
        }

    @cached_property
    def _importance(self) -> Array:
        """(width,) each feature's share of the variance that distances are made of."""
        scaled = self.encoding.spreads * self._preprocessing.gain
        variances = np.bincount(self.encoding.features, (scaled / (scaled.max() or 1)) ** 2)
        return np.asarray(variances / max(variances.sum(), 1))
