"""`Model.explain`, `describe_clusters` and `inverse`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from eigenserve.answering.neighbors import Neighborhoods
from eigenserve.arrays import Array
from eigenserve.bundle.catalog import first_rows
from eigenserve.bundle.contents import Contents
from eigenserve.cpus import in_chunks
from eigenserve.errors import InputError
from eigenserve.explaining.groups import Describer
from eigenserve.explaining.places import AVERAGED, typical_rows
from eigenserve.explaining.reasons import Reasoner
from eigenserve.explaining.results import Clusters, Explanation, Reason, Typical
from eigenserve.inputs.decoding import Decoder
from eigenserve.inputs.preprocessing import LIMIT
from eigenserve.inputs.queries import Queries
from eigenserve.inputs.rows import as_rows
from eigenserve.references import Reference
from eigenserve.results import joined
from eigenserve.search.building import build_index
from eigenserve.search.index import Index
from eigenserve.search.space import NOWHERE, Space

Plane = Literal["map", "embedding"]

_NEAREST = 3  # training rows that are named for each row
_CHUNK = 2048


class Explainer:
    def __init__(self, contents: Contents, reference: Reference, space: Space, neighborhoods: Neighborhoods) -> None:
        self._contents, self._reference, self._space, self._neighborhoods = contents, reference, space, neighborhoods

    def explain(self, queries: Queries, false_alarms: float | None, threads: int) -> Explanation:
        """With no `false_alarms`, the rows are known to be outliers, and are not judged again."""

        def chunk(part: slice) -> Explanation:
            return self._explain(queries[part], false_alarms)

        if not len(queries):  # the steps need a row, and its answer has the types and the shapes
            parts, kept = [self._explain(self._contents.probe_queries()[:1], false_alarms)], slice(0)
        elif len(queries) <= _CHUNK:
            return self._explain(queries, false_alarms)
        else:
            parts, kept = in_chunks(chunk, len(queries), _CHUNK, threads), slice(None)
        whole: Explanation = joined(parts, kept)
        return whole

    def of_outliers(self, queries: Queries, outlier: Array, threads: int) -> tuple[Array, list[Sequence[Reason]]]:
        """Each row's `reason` and `columns`. Only the rows of the mask are looked into, and the others have none."""
        words, columns = np.full(len(queries), None, object), list[Sequence[Reason]]([()]) * len(queries)
        if outlier.any():
            explained = self.explain(queries[outlier], None, threads)
            words[outlier] = explained.reason
            for row, reasons in zip(np.flatnonzero(outlier).tolist(), explained.columns, strict=True):
                columns[row] = reasons
        return words, columns

    def _explain(self, queries: Queries, false_alarms: float | None) -> Explanation:
        catalog, outlier, p_value = self._contents.catalog, np.ones(len(queries), bool), None
        if false_alarms is not None:
            judged = self._reference.judge.verdict(queries, false_alarms, None, None)
            outlier, p_value = judged.outlier, judged.p_value
        if self._reasoner:
            reasons, found = self._reasoner(queries)
            rows = self._first_rows.take(found.ids[:, :_NEAREST])
            return Explanation(outlier, p_value, catalog.names(rows), reasons)
        nearest = catalog.rows(self._space.search(queries.points, _NEAREST), min(_NEAREST, catalog.in_graph))
        names = np.where(nearest.distances < NOWHERE, catalog.names(nearest.ids), np.array(None))
        return Explanation(outlier, p_value, names, None)

    def clusters(self) -> Clusters:
        if (codes := self._contents.clusters) is None:
            raise InputError("this model has no clusters", "train it without --no-map, or with map=True in Python")
        rows = np.flatnonzero((points := self._contents.catalog.points) >= 0)
        order = np.argsort(codes := codes[points[rows]], kind="stable")
        numbers, starts = np.unique(codes[order], return_index=True)
        return Clusters(map(self.describe, np.split(rows[order], starts[1:]), numbers.tolist()))

    def inverse(self, decoder: Decoder, places: Any, space: Plane) -> Typical:
        contents = self._contents
        if space not in ("map", "embedding"):
            raise InputError("space must be map or embedding")
        if space == "map" and contents.map is None:
            raise InputError("this model has no map", 'give coordinates with space="embedding", or train it with a map')
        width = 2 if space == "map" else contents.coordinates.shape[1]
        if (places := as_rows(places)).size and places.shape[1] != width:
            raise InputError(f"a place in the {space} has {width} values, and these have {places.shape[1]}")
        some = places if len(places) else np.zeros((1, width))
        if space == "map":
            found = self._map_index.search(some.clip(-LIMIT, LIMIT).astype(np.float32), AVERAGED)
        else:
            found = self._neighborhoods.search_embedding(some, AVERAGED)
        return typical_rows(decoder, found[: len(places)])

    @cached_property
    def describe(self) -> Describer:
        return Describer(self._contents.catalog, self._contents.coordinates, self._reference.decoder)

    @cached_property
    def _reasoner(self) -> Reasoner | None:
        decoder, index = self._reference.decoder, self._reference.column_index
        return Reasoner(decoder, index) if decoder and index else None

    @cached_property
    def _first_rows(self) -> Array:
        return first_rows(self._contents.catalog.points)

    @cached_property
    def _map_index(self) -> Index:
        assert self._contents.map is not None
        return build_index(np.array(self._contents.map.values))
