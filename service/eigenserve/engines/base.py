"""What an engine is to the router."""

from dataclasses import dataclass
from typing import Protocol

from eigenserve.arrays import Array
from eigenserve.inputs.queries import Queries
from eigenserve.search.index import Found


@dataclass(slots=True)
class Placed:
    """An engine's answer, in arrays that the caller may change."""

    embeddings: Array  # (n, dim) float32
    expected_error: Array | None = None  # (n,) from an engine that estimates its own error
    novelty: Array | None = None  # (n,) from an engine that judges the rows on its way

    def __getitem__(self, chosen: Array) -> "Placed":
        """A copy of the answer for the chosen rows."""
        errors, novelty = (None if each is None else each[chosen] for each in (self.expected_error, self.novelty))
        return Placed(self.embeddings[chosen], errors, novelty)


class Engine(Protocol):
    @property
    def name(self) -> str:
        """One of `results.ENGINES`."""

    def place(self, queries: Queries, nearest: Found | None = None) -> Placed:
        """Coordinates for at least one row. No row's answer depends on the others.

        `nearest` is a search that has been made for these rows already, which the engine need not repeat.
        """
