"""What an engine is to the router."""

from dataclasses import dataclass
from typing import Protocol

from eigenserve.arrays import Array
from eigenserve.inputs.queries import Queries


@dataclass(slots=True)
class Placed:
    """An engine's answer, in arrays that the caller may change."""

    embeddings: Array  # (n, dim) float32
    expected_error: Array | None = None  # (n,) from an engine that estimates its own error
    novelty: Array | None = None  # (n,) from an engine that judges the rows on its way


class Engine(Protocol):
    @property
    def name(self) -> str:
        """One of `results.ENGINES`."""

    def place(self, queries: Queries) -> Placed:
        """Coordinates for at least one row. No row's answer depends on the others."""
