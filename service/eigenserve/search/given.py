"""The `Space` of distances that the user gave. Its queries are links, so nothing is searched for."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.links import as_links, links_of
from eigenserve.matrices import Matrix, is_sparse
from eigenserve.search.index import Found
from eigenserve.search.space import NOWHERE

_TIE = 1e-8  # the most that a point's place among `ties` stretches a distance by, which is under float32's step
_SORTED_WHOLE = 256  # a longer row is first cut down to its nearest


@dataclass
class Given:
    ties: Array  # (n,) each point's turn where distances are equal, from 0
    pairs: Matrix | None = None  # (n, n) among the points: an array if all are known. A bundle seldom needs them
    radii: Array | None = None
    hidden: Array | None = None
    usual_probes: int = field(default=1, init=False)

    def __post_init__(self) -> None:
        self.size = len(self.ties)
        self.width = self.size if self.pairs is None else max(1, self.pairs.size // self.size)

    def search(self, queries: Array, k: int) -> Found:
        nearest = []
        for ids, distances in self.visible(queries).tolist():
            ranks = distances * self._stretch.take(ids)
            if len(ids) > max(k, _SORTED_WHOLE):
                few = ranks.argpartition(k)[:k]
                order = few[ranks[few].argsort()]
            else:
                order = ranks.argsort()[:k]
            nearest.append((ids[order], distances[order]))
        return _padded(nearest, min(k, self.size))

    def candidates(self, queries: Array, count: int, probes: int | None = None, *, plain: bool = False) -> Found:
        chosen = []
        for ids, distances in self.visible(queries).tolist():
            if len(ids) > count:
                reach = np.partition(distances, count - 1)[count - 1]
                near = distances <= (reach if self.radii is None else np.maximum(self.radii.take(ids), reach))
                ids, distances = ids[near], distances[near]
            chosen.append((ids, distances))
        return _padded(chosen, max(count, *(len(ids) for ids, _ in chosen)))

    def distances(self, queries: Array, ids: Array) -> Array:
        found, every = np.empty(ids.shape, np.float32), np.full(self.size + 1, NOWHERE)  # the last is for an id of −1
        for at, (known, distances) in enumerate(queries.tolist()):
            every[known] = distances
            found[at] = every[ids[at]]
            every[known] = NOWHERE
        return found

    def gram(self, queries: Array, ids: Array) -> Array:
        """By the law of cosines. Without `pairs` the offsets are taken to be at right angles.

        Distances that are not Euclidean give negative eigenvalues too. Their size is kept, as that of noise would be.
        """
        squares = np.square(self.distances(queries, ids), dtype=np.float64)
        if self.pairs is None or is_sparse(self.pairs):
            return np.asarray(squares[:, None] * np.eye(ids.shape[1]))
        among = np.square(self.pairs[ids[:, :, None], ids[:, None]], dtype=np.float64)
        values, vectors = np.linalg.eigh((squares[:, :, None] + squares[:, None] - among) / 2)
        return np.asarray(vectors * np.abs(values)[:, None] @ vectors.transpose(0, 2, 1))

    def points(self, ids: Array) -> Array:
        assert self.pairs is not None
        links = links_of(self.pairs[ids])
        if not is_sparse(self.pairs):
            return links
        zero, own = np.zeros(1, np.float32), ids[:, None]
        rows = zip(own, links.tolist(), strict=True)
        return as_links(((np.concatenate([it, row[0]]), np.concatenate([zero, row[1]])) for it, row in rows), len(ids))

    def between(self, starts: Array, ends: Array) -> Array:
        assert self.pairs is not None
        starts = starts.repeat(ends.shape[1])
        found = np.asarray(self.pairs[starts, ends.ravel()])
        return np.where((found > 0) | (starts == ends.ravel()), found, NOWHERE).reshape(ends.shape)

    def hiding(self, hidden: Array) -> "Given":
        return replace(self, hidden=hidden)

    def reaching(self, radii: Array | None) -> "Given":
        return replace(self, radii=radii)

    def visible(self, links: Array) -> Array:
        """Without the hidden points."""
        if (hidden := self.hidden) is None:
            return links
        rows = ((ids, distances, ~hidden.take(ids)) for ids, distances in links.tolist())
        return as_links(((ids[shown], distances[shown]) for ids, distances, shown in rows), len(links))

    @cached_property
    def _stretch(self) -> Array:
        return np.asarray(1 + _TIE / self.size * self.ties)


def _padded(rows: list[tuple[Array, Array]], k: int) -> Found:
    found = Found(np.zeros((len(rows), k), np.int64), np.full((len(rows), k), NOWHERE))
    for at, (ids, distances) in enumerate(rows):
        if count := len(ids):
            found.ids[at, :count], found.ids[at, count:], found.distances[at, :count] = ids, ids[0], distances
    return found
