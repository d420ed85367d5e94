"""A row's outlier flag and error bar, from what the engine has already computed of them."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.gate import NO_NETWORK_ERROR, Gate, widened
from eigenserve.search.index import Index

_MOSTLY = 0.5  # a row with more of its variance filled in is not trusted


@dataclass(frozen=True)
class Judge:
    gate: Gate
    index: Index

    def verdict(
        self, queries: Queries, novelty: Array | None = None, expected_error: Array | None = None
    ) -> tuple[Array, Array]:
        """(outlier, expected_error). The given `expected_error` is changed in place."""
        if novelty is None:
            novelty = self.gate.screen.novelty(queries.scaled)
        if expected_error is None:
            expected_error = np.full(len(queries), NO_NETWORK_ERROR, np.float32)
        outlier: Array = novelty > 0
        if np.count_nonzero(outlier):
            outlier[outlier] = self.gate.confirm(self.index, queries[outlier].points, novelty[outlier])
            expected_error[outlier] = widened(expected_error[outlier], novelty[outlier])
        if queries.unknown is not None:
            empty = queries.unknown > _MOSTLY
            outlier[empty], expected_error[empty] = True, NO_NETWORK_ERROR
        return outlier, expected_error
