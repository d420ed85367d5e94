"""The training rows around a new row: who they are, and where they put it on the map."""

from functools import cached_property

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.contents import Contents, GivenContents
from eigenserve.engines.extensions.median import NEIGHBORS, commonest
from eigenserve.inputs.preprocessing import LIMIT
from eigenserve.results import Neighbors, Place, Space
from eigenserve.search.building import build_index
from eigenserve.search.index import Found, Index
from eigenserve.search.space import NOWHERE


class Neighborhoods:
    def __init__(self, contents: Contents) -> None:
        self._contents, self._partial = contents, isinstance(contents, GivenContents)
        self.placing = NEIGHBORS if contents.map is not None or contents.clusters is not None else 0
        """How many of a row's nearest points `place` needs."""

    def search_embedding(self, coordinates: Array, k: int) -> Found:
        return self._embedding_index.search(self._as_points(coordinates), k)

    def place(self, nearest: Found | None) -> Place:
        """The map and the cluster always follow from the `nearest` in the input."""
        contents, result = self._contents, Place()
        if nearest is None:
            return result
        if nearest.k > NEIGHBORS:
            nearest = Found(nearest.ids[:, :NEIGHBORS], nearest.distances[:, :NEIGHBORS])
        if contents.map is not None:
            result.map = contents.map.among(nearest)
        if contents.clusters is not None:
            result.cluster = commonest(contents.clusters, nearest)
        if self._partial and np.count_nonzero(alone := nearest.distances[:, 0] >= NOWHERE):
            for values, blank in (result.map, np.nan), (result.cluster, -1):
                if values is not None:
                    values[alone] = blank
        return result

    def describe(self, rows: Found, space: Space, outlier: Array, text_labels: bool) -> Neighbors:
        contents, catalog = self._contents, self._contents.catalog
        unit = contents.length if space == "input" else contents.spread
        result = Neighbors(rows.ids, catalog.names(rows.ids), rows.distances.astype(np.float64) * unit, outlier)
        if labels := catalog.labels:
            result.labels = labels.named(labels.codes[rows.ids], text_labels)
        if self._partial and np.count_nonzero(unknown := rows.distances >= NOWHERE):
            result.rows, result.distances[unknown] = np.where(unknown, -1, rows.ids), np.inf
            result.ids = np.where(unknown, np.array(None), result.ids)
            if labels:
                result.labels = labels.named(np.where(unknown, -1, labels.codes[rows.ids]), text_labels)
        return result

    def _as_points(self, coordinates: Array) -> Array:
        """Coordinates as `_embedding_index` holds them: centred, with a spread of 1."""
        scaled = (coordinates - self._contents.centre) / self._contents.spread
        return np.asarray(np.clip(scaled, -LIMIT, LIMIT), np.float32)

    @cached_property
    def _embedding_index(self) -> Index:
        return build_index(self._as_points(self._contents.coordinates))
