"""What the training rows around a new row say of it: who they are, their vote, and its place on the map."""

from functools import cached_property

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.contents import Contents
from eigenserve.engines.extensions.median import NEIGHBORS, commonest
from eigenserve.inputs.preprocessing import LIMIT
from eigenserve.results import Neighbors, Prediction, Space
from eigenserve.search.building import build_index
from eigenserve.search.index import Found, Index


class Neighborhoods:
    def __init__(self, contents: Contents, index: Index) -> None:
        self._contents, self._index = contents, index
        self._drawn = contents.map is not None or contents.clusters is not None

    def search(self, points: Array, k: int, space: Space) -> Found | None:
        """The one search of the input that the k neighbours, the map and the cluster need, if they need any."""
        count = max(k * (space == "input"), NEIGHBORS * self._drawn)
        return self._index.search(points, count) if count else None

    def search_embedding(self, coordinates: Array, k: int) -> Found:
        return self._embedding_index.search(self._as_points(coordinates), k)

    def predict(self, rows: Found, nearest: Found | None, outlier: Array) -> Prediction:
        """The vote of the training `rows`. The map and the cluster always follow from the `nearest` in the input."""
        contents, labels, result = self._contents, self._contents.catalog.labels, Prediction()
        if labels is not None:
            result.predicted, result.confidence = labels.predict(labels.codes[rows.ids], outlier)
        if nearest is None:
            return result
        if nearest.k > NEIGHBORS:
            nearest = Found(nearest.ids[:, :NEIGHBORS], nearest.distances[:, :NEIGHBORS])
        if contents.map is not None:
            result.map = contents.map.among(nearest)
        if contents.clusters is not None:
            result.cluster = commonest(contents.clusters, nearest)
        return result

    def describe(self, rows: Found, space: Space, outlier: Array, said: Prediction) -> Neighbors:
        contents, catalog = self._contents, self._contents.catalog
        unit = contents.preprocessing.length if space == "input" else contents.spread
        result = Neighbors(rows.ids, catalog.names(rows.ids), rows.distances.astype(np.float64) * unit, outlier)
        if catalog.labels is not None:
            result.labels = catalog.labels.text(catalog.labels.codes[rows.ids])
        result.predicted, result.confidence = said.predicted, said.confidence
        result.map, result.cluster = said.map, said.cluster
        return result

    def _as_points(self, coordinates: Array) -> Array:
        """Coordinates as `_embedding_index` holds them: centred, with a spread of 1."""
        scaled = (coordinates - self._contents.centre) / self._contents.spread
        return np.asarray(np.clip(scaled, -LIMIT, LIMIT), np.float32)

    @cached_property
    def _embedding_index(self) -> Index:
        return build_index(self._as_points(self._contents.coordinates))
