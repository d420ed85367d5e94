"""The engine that places a row by its neighbours among the training rows."""

from dataclasses import dataclass
from typing import ClassVar

from eigenserve.arrays import Array
from eigenserve.engines.attachment import Rule
from eigenserve.engines.base import Placed
from eigenserve.engines.extensions import Extension
from eigenserve.inputs.queries import Queries
from eigenserve.search.index import Index


@dataclass(frozen=True)
class Nystrom:
    name: ClassVar[str] = "nystrom"

    index: Index
    rule: Rule
    extension: Extension

    def __call__(self, points: Array) -> Array:
        """(n, dim) float32 coordinates for at least one preprocessed point."""
        return self.extension.extend(self.rule, self.index, points)

    def place(self, queries: Queries) -> Placed:
        return Placed(self(queries.points))
