"""The engine that places a row by its neighbours among the training rows."""

from dataclasses import dataclass

from eigenserve.arrays import Array
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions import Extension
from eigenserve.search.index import Index


@dataclass(frozen=True)
class Nystrom:
    index: Index
    rule: Rule
    extension: Extension

    def __call__(self, points: Array) -> Array:
        """(n, dim) float32 coordinates for at least one preprocessed point."""
        return self.extension.extend(self.rule, self.index, points)
