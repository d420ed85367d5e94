"""The one way in for new rows: parsed, encoded, and handed to the engines as `Queries`."""

from functools import cached_property
from typing import Any

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.preprocessing import Preprocessing, too_far
from eigenserve.inputs.queries import Queries
from eigenserve.inputs.rows import as_batch, as_matrix
from eigenserve.inputs.small_panels import without_small_panels
from eigenserve.matrices import Matrix, count_where, dense, sparse
from eigenserve.schema import Schema
from eigenserve.schema.cells import NO_COLUMNS, Batch

_CHUNK_VALUES = 2**19  # encoded at once, so that a large batch needs little memory beyond its result


class Encoder:
    def __init__(self, schema: Schema, encoding: Encoding, preprocessing: Preprocessing) -> None:
        self.schema, self.encoding, self._preprocessing = schema, encoding, preprocessing
        self._plain = not (encoding.categories or encoding.projection)  # encoded rows are the user's own numbers
        self._verbatim = self._plain and not (schema.has_markers or schema.never_negative) and schema.amounts == "any"

    def __call__(self, data: Any, fill_missing: bool = False) -> Queries:
        """Any form of rows. The first that cannot be used is an error."""
        if self._verbatim and _is_unnamed(data):
            data = as_matrix(data, self.schema)
            if data.dtype != object:
                if len(data) == 1:
                    data = data.astype(np.float64)  # once, for the check and both engines
                if self._preprocessing.surely_in_range(data):
                    return self.encoded(data)
        queries = self.valid_rows(batch := as_batch(data, self.schema, fill_missing))
        batch.require_valid()
        return queries

    def valid_rows(self, batch: Batch) -> Queries:
        """The rows that have no fault. Those that turn out to be out of range get one."""
        values = batch.values[np.flatnonzero(batch.valid)] if batch.faults else batch.values
        count = values.shape[0]
        size = values.size if self.encoding.projection else count * len(self._preprocessing.center)
        if size <= _CHUNK_VALUES:
            queries = self.encode(values, batch.absent)
        else:
            parts = spans(count, 1 + _CHUNK_VALUES * count // size)
            queries = Queries.joined([self.encode(values[part], batch.absent) for part in parts])
        if batch.unseen is not None:
            queries.unseen = batch.unseen[batch.valid]
        if queries.filled is not None and self.schema.amounts != "any" and not self.schema.gaps_allowed.any():
            queries = without_small_panels(batch, values, queries, self.schema)
        if self._preprocessing.surely_in_range(queries.rows):
            return queries
        beyond, rows = self._preprocessing.out_of_range(queries.rows), np.flatnonzero(batch.valid)
        for at in np.flatnonzero(beyond.any(axis=1)).tolist():
            feature = None if self.encoding.projection else int(self.encoding.features[beyond[at].argmax()])
            batch.faults[int(rows[at])] = too_far(None if feature is None else self.schema.name(feature))
        return queries[np.flatnonzero(~beyond.any(axis=1))]

    def encode(self, matrix: Matrix, absent: Array = NO_COLUMNS) -> Queries:
        """The values of a `Batch`. They may yet be out of range."""
        with np.errstate(all="ignore"):
            if projection := self.encoding.projection:
                axes, unknown = projection(rows := sparse(matrix), absent)
                filled = (count_where(rows, np.isnan(rows.data)) + len(absent)).astype(np.int32)
                return Queries(axes, self._preprocessing, filled, unknown)
            matrix = dense(matrix)
            if len(absent):
                matrix = matrix.astype(np.float64)
                matrix[:, absent] = np.nan
            if not np.count_nonzero(gaps := np.isnan(matrix)):
                return self.encoded(matrix if self._plain else self.encoding.encode(matrix))
            filled = gaps.sum(axis=1, dtype=np.int32)
            queries = self.encoded(self.encoding.encode(matrix), filled, gaps @ self._importance)
            queries.gaps = gaps
            return queries

    def encoded(self, rows: Array, filled: Array | None = None, unknown: Array | None = None) -> Queries:
        """Rows that are encoded already, as training's own are."""
        if self._preprocessing.unit and not (directed := self._preprocessing.directed(rows)).all():
            unknown = np.where(directed, 0.0 if unknown is None else unknown, 1.0)
        return Queries(rows, self._preprocessing, filled, unknown)

    @cached_property
    def _importance(self) -> Array:
        """(width,) each feature's share of the variance that distances are made of."""
        scaled = self.encoding.spreads * self._preprocessing.gain
        variances = np.bincount(self.encoding.features, (scaled / (scaled.max() or 1)) ** 2)
        return np.asarray(variances / max(variances.sum(), 1))


def _is_unnamed(data: Any) -> bool:
    if type(data) is list:
        return bool(data) and type(data[0]) in (list, float, int)
    return type(data) is np.ndarray and data.dtype != object
