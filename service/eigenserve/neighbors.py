"""What the training rows around a new row say of it: who they are, their vote, and its place on the map."""

from functools import cached_property

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.contents import Contents
from eigenserve.engines.extensions.median import NEIGHBORS, commonest
from eigenserve.inputs.preprocessing import LIMIT
from eigenserve.results import Neighbors
from eigenserve.search.building import build_index
from eigenserve.search.index import Found, Index


class Neighborhoods:
    def __init__(self, contents: Contents, index: Index) -> None:
        self._contents, self._index = contents, index
        self._drawn = contents.map is not None or contents.clusters is not None

    def around(
        self, points: Array, k: int, outlier: Array, p_value: Array | None, coordinates: Array | None = None
    ) -> Neighbors:
        """The k rows nearest to each of `points` or, if those are given, to its `coordinates`.

        The map and the cluster always follow from the same number of neighbours in the input.
        """
        contents = self._contents
        if coordinates is None:
            found = nearest = _search(self._index, points, max(k, NEIGHBORS * self._drawn))
            result = self._described(found, k, contents.preprocessing.length, outlier)
        else:
            found = _search(self._embedding_index, self._as_points(coordinates), k)
            result = self._described(found, k, contents.spread, outlier)
            nearest = _search(self._index, points, NEIGHBORS) if self._drawn else found
        result.p_value = p_value
        if nearest.ids.shape[1] > NEIGHBORS:
            nearest = Found(nearest.ids[:, :NEIGHBORS], nearest.distances[:, :NEIGHBORS])
        if contents.map is not None:
            result.map = contents.map.among(nearest)
        if contents.clusters is not None:
            result.cluster = commonest(contents.clusters, nearest)
        return result

    def _described(self, points: Found, k: int, unit: float, outlier: Array) -> Neighbors:
        catalog = self._contents.catalog
        found = catalog.rows(points, k)
        result = Neighbors(found.ids, catalog.names(found.ids), found.distances.astype(np.float64) * unit, outlier)
        if catalog.labels is not None:
            codes = catalog.labels.codes[found.ids]
            result.labels = catalog.labels.text(codes)
            result.predicted, result.confidence = catalog.labels.predict(codes, outlier)
        return result

    def _as_points(self, coordinates: Array) -> Array:
        """Coordinates as `_embedding_index` holds them: centred, with a spread of 1."""
        scaled = (coordinates - self._contents.centre) / self._contents.spread
        return np.asarray(np.clip(scaled, -LIMIT, LIMIT), np.float32)

    @cached_property
    def _embedding_index(self) -> Index:
        return build_index(self._as_points(self._contents.coordinates))


def _search(index: Index, points: Array, k: int) -> Found:
    if len(points):
        return index.search(points, k)
    return Found(np.empty((0, k), np.int64), np.empty((0, k), np.float32))
