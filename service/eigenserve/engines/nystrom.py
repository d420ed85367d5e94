"""The engine that places a row by its neighbours among the training rows."""

from dataclasses import replace
from typing import ClassVar, cast

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.attachment import KnnRule, Rule
from eigenserve.engines.base import Placed
from eigenserve.engines.extensions import Extension
from eigenserve.inputs.queries import Queries
from eigenserve.search.blocks import in_blocks
from eigenserve.search.index import SKETCHED, Found, Index
from eigenserve.search.space import Space


class Nystrom:
    name: ClassVar[str] = "nystrom"

    def __init__(
        self,
        index: Space,
        rule: Rule,
        extension: Extension,
        error_factor: float | None = None,
        centre: Array | None = None,
    ) -> None:
        """`error_factor` turns the scatter of a row's neighbours into its expected error.

        A row that knows no training row goes to the `centre`.
        """
        self.index, self.rule, self.extension = index.reaching(rule.radius), rule, extension
        self._error_factor, self._centre = error_factor, centre

    def __call__(self, points: Array) -> Array:
        """(n, dim) float32 coordinates for at least one preprocessed point."""
        return self.extension.extend(self.rule, self.index, points).coordinates

    def place(self, queries: Queries, nearest: Found | None = None) -> Placed:
        extended = self.extension.extend(self.rule, self.index, queries.points, nearest)
        if self._centre is not None and queries.unknown is not None:
            extended.coordinates[queries.unknown == 1] = self._centre
        if self._error_factor is None:
            return Placed(extended.coordinates)
        return Placed(extended.coordinates, np.minimum(self._error_factor * extended.scatter(), 1).astype(np.float32))

    def in_bulk(self, points: Array, threads: int) -> Array:
        """Coordinates for very many vectors, list by list. They are the usual ones, but for rounding."""
        placed = np.empty((len(points), self(points[:1]).shape[1]), np.float32)

        def place(suited: Index, rows: Array) -> None:
            placed[rows] = self.extension.extend(self.rule, suited, points[rows]).coordinates

        in_blocks(cast(Index, self.index), points, place, threads)
        return placed

    def hiding(self, hidden: Array) -> "Nystrom":
        """Answers as if the training rows where the (n,) mask is true were not there."""
        rule, index = self.rule, self.index.hiding(hidden)
        if isinstance(rule, KnnRule) and rule.breadth and rule.breadth.probes != SKETCHED:
            rule = replace(rule, breadth=rule.usual_breadth(index))
        return Nystrom(index, rule, self.extension)
