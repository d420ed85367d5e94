"""The training rows that have a label, and the search for those around a new row."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve.search.building import build_index
from eigenserve.search.index import Found, Index
from eigenserve.search.space import Space

_HIDDEN_SHARE = 0.5  # up to this share of unlabelled points, a search passes over them; beyond it, it would miss voters


class Voters:
    def __init__(self, index: Space, labelled: Array) -> None:
        """`labelled` is a mask of the index's points."""
        self._index, self._ids = index, None
        self._hidden = None if labelled.all() else ~labelled
        if isinstance(index, Index) and labelled.mean() < 1 - _HIDDEN_SHARE:
            self._ids = np.flatnonzero(labelled)
            self._index, self._hidden = build_index(index.points(self._ids)), None
        elif self._hidden is not None:
            self._index = index.hiding(self._hidden)

    def search(self, points: Array, count: int, hidden: Array | None = None) -> Found:
        """The nearest labelled points, by the whole index's ids. A trial passes a mask of those to be `hidden`."""
        index = self._index
        if hidden is not None:
            hidden = hidden if self._ids is None else hidden[self._ids]
            index = index.hiding(hidden if self._hidden is None else hidden | self._hidden)
        found = index.search(points, count)
        return found if self._ids is None else Found(self._ids.take(found.ids), found.distances)
