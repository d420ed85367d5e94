"""Rows that have passed the checks, on their way to the engines."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.links import Linking
from eigenserve.inputs.preprocessing import Preprocessing


class Queries:
    """Valid, encoded rows, with each step of their preprocessing done on first use and then kept.

    `filled` counts each row's gaps. `unknown` is the share of the data's variance that lies in them, and 1 for a row
    with no direction under `--scale unit` or `counts`. Either is None where it would be all zeros. So is `gaps`, which
    marks them in the user's columns, and it is None under a projection too.

    With `Linking` as their `steps`, the rows are links. They are their own points, and an empty one is all `unknown`.
    """

    __slots__ = ("_points", "_scaled", "filled", "gaps", "index", "rows", "steps", "unknown", "unmoved", "unseen")

    def __init__(
        self, rows: Array, steps: Preprocessing | Linking, filled: Array | None = None, unknown: Array | None = None
    ) -> None:
        self.rows, self.steps, self.filled, self.unknown = rows, steps, filled, unknown
        self.gaps: Array | None = None
        self.unseen: Array | None = None  # as in `Batch`
        self.unmoved: Array | None = None  # the rows before --match-batch moved them, if it did
        self.index: Any = None  # as in `Result`; a part of the rows has none
        self._scaled: Array | None = None
        self._points: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Several callers' rows for one model, in order."""
        joined = cls(np.concatenate([part.rows for part in parts]), parts[0].steps)
        if any(part.filled is not None for part in parts):
            joined.filled = np.concatenate([part.filled_counts() for part in parts])
        if any(part.unknown is not None for part in parts):
            joined.unknown = np.concatenate([np.zeros(len(p)) if p.unknown is None else p.unknown for p in parts])
        if masks := [part.gaps for part in parts if part.gaps is not None]:
            width = masks[0].shape[1]
            joined.gaps = np.concatenate([np.zeros((len(p), width), bool) if p.gaps is None else p.gaps for p in parts])
        if any(part.unseen is not None for part in parts):
            joined.unseen = np.concatenate([np.full(len(p), None) if p.unseen is None else p.unseen for p in parts])
        if any(part.unmoved is not None for part in parts):
            joined.unmoved = np.concatenate([part.as_sent for part in parts])
        return joined

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | Array) -> "Queries":
        part = Queries(self.rows[chosen], self.steps)
        part.filled = None if self.filled is None else self.filled[chosen]
        part.unknown = None if self.unknown is None else self.unknown[chosen]
        part.gaps = None if self.gaps is None else self.gaps[chosen]
        part.unseen = None if self.unseen is None else self.unseen[chosen]
        part.unmoved = None if self.unmoved is None else self.unmoved[chosen]
        part._scaled = None if self._scaled is None else self._scaled[chosen]
        part._points = None if self._points is None else self._points[chosen]
        return part

    def moved_to(self, rows: Array) -> "Queries":
        """The same rows in another place. They keep their gaps, and remember their own values."""
        moved = Queries(rows, self.steps, self.filled, self.unknown)
        moved.gaps, moved.unseen, moved.unmoved = self.gaps, self.unseen, self.as_sent
        return moved

    @property
    def as_sent(self) -> Array:
        """Encoded. Only these say what the user's values were, and which categories are new."""
        return self.rows if self.unmoved is None else self.unmoved

    def filled_counts(self) -> Array:
        return np.zeros(len(self.rows), np.int32) if self.filled is None else self.filled

    @property
    def scaled(self) -> Array:
        """(n, width) float64, centred and scaled."""
        if self._scaled is None:
            self._scaled = self._preprocessing.scale(self.rows)
        return self._scaled

    @property
    def points(self) -> Array:
        """(n, axes) float32, as the graph's points are."""
        if self._points is None:
            self._points = self.rows if isinstance(self.steps, Linking) else self.steps.project(self.scaled)
        return self._points

    @property
    def plain_points(self) -> Array:
        """The same without any learnt distance."""
        return self.points if self._preprocessing.learnt is None else self._preprocessing.plain.project(self.scaled)

    @property
    def _preprocessing(self) -> Preprocessing:
        assert isinstance(self.steps, Preprocessing)
        return self.steps
