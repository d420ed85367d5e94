"""A loaded bundle: the one object behind Python, the command line and HTTP."""

import logging
import time
from functools import cached_property
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np

from eigenserve.arrays import Array, nrmse, spans, squared_norms
from eigenserve.bundle.catalog import vote
from eigenserve.bundle.manifest import NETWORK
from eigenserve.bundle.reading import Bundle, read_bundle
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.errors import BundleError, InputError, UnavailableError, naming
from eigenserve.inputs.preprocessing import LIMIT, unit_length
from eigenserve.inputs.rows import as_rows
from eigenserve.outliers.gate import NO_NETWORK_ERROR, widened
from eigenserve.results import MAX_ERROR, Compared, Embedded, Engine, Metric, Neighbors, Space, Timed
from eigenserve.search.index import Index, Shard

CHUNK = 512
"""Rows worked on at once, so that a batch needs little memory beyond its input and its answer."""

_ENGINES = get_args(Engine)
_SURELY = 0.999  # a batch compares in float32, and a row near the limit must be routed as it would be there
log = logging.getLogger(__name__)


class Model:
    """Places new rows in a fitted embedding. It never changes, and may be shared between threads.

    `rows` is an (n, width) array, one vector, lists, objects keyed by column name, or a DataFrame.
    """

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self.manifest, self.contents, self.nystrom = bundle.manifest, bundle.contents, bundle.nystrom
        self.id, self.width, self.dim = self.manifest.id, self.manifest.width, self.manifest.dim
        self.columns, self.threads = self.manifest.columns, threads or available_cpus()
        self.damage = bundle.damage
        self._network, self._preprocessing = bundle.network, bundle.contents.preprocessing
        with np.errstate(over="ignore"):
            surely_in_range = (LIMIT / self._preprocessing.gain - np.abs(self._preprocessing.center)).min()
        self._safe_energy = float(np.clip(surely_in_range, 0, 1e150)) ** 2
        self._replay_probes()
        if self.damage:
            log.warning("degraded, answering by Nyström alone: %s", self.damage)

    @classmethod
    def load(cls, path: str | PathLike[str], *, threads: int | None = None, mmap: bool | None = None) -> Self:
        """Verify and load a bundle. `threads` defaults to the CPU quota, and `mmap` to on above 1 GiB."""
        return cls(read_bundle(Path(path), mmap), threads)

    @property
    def has_network(self) -> bool:
        return self._network is not None

    @property
    def degraded(self) -> bool:
        """The bundle was trained with a network that cannot be used now."""
        return self.damage is not None

    @cached_property
    def coordinates(self) -> Array:
        """(rows given to train, dim): the exact embedding, in their order, duplicates included. Read-only."""
        coordinates: Array = self.contents.coordinates[self.contents.catalog.points]
        coordinates.flags.writeable = False
        return coordinates

    def info(self) -> dict[str, Any]:
        described = self.manifest.model_dump(exclude={"id", "shards", "contents", "files"})
        engines = ["auto", "dnn", "nystrom"] if self.has_network else ["auto", "nystrom"]
        return {"model": self.id, **described, "engines": engines, "degraded": self.degraded, "damage": self.damage}

    def checked(self, rows: Any) -> Array:
        """The rows as a matrix that no method of this model will refuse."""
        matrix = as_rows(rows, self.width, self.columns)
        if len(matrix) <= CHUNK:
            return self._in_range(matrix, 0)
        for part in spans(len(matrix), CHUNK):
            self._in_range(matrix[part], part.start)
        return matrix

    def embed(self, rows: Any, engine: Engine = "auto", max_error: float = MAX_ERROR) -> Embedded:
        """Coordinates, with each row's engine, expected error and outlier flag."""
        if engine not in _ENGINES:
            raise InputError("engine must be auto, dnn or nystrom")
        if not (isinstance(max_error, (float, Real)) and max_error >= 0):
            raise InputError("max_error must be a number, 0 or more")
        if engine == "dnn" and self._network is None:
            cause = self.damage or "this bundle was trained with --no-network"
            raise UnavailableError(f"the network is unavailable ({cause}); use engine auto or nystrom")
        matrix = as_rows(rows, self.width, self.columns)
        if len(matrix) <= CHUNK:
            return self._embed(matrix, 0, engine, max_error)
        return Embedded.joined(
            in_chunks(
                lambda part: self._embed(matrix[part], part.start, engine, max_error), len(matrix), CHUNK, self.threads
            )
        )

    def compare(self, rows: Any) -> Compared:
        """Both engines on the same rows, each timed."""
        matrix = as_rows(rows, self.width, self.columns)
        start = time.perf_counter()
        network = self.embed(matrix, "dnn")
        middle = time.perf_counter()
        parts = in_chunks(lambda part: self.nystrom(self._points(matrix[part])), len(matrix), CHUNK, self.threads)
        dnn = Timed(network.embeddings, middle - start)
        nystrom = Timed(np.concatenate(parts or [dnn.embeddings]), time.perf_counter() - middle)
        return Compared(
            dnn,
            nystrom,
            distance=np.linalg.norm(dnn.embeddings.astype(np.float64) - nystrom.embeddings, axis=1),
            cosine=np.clip((unit_length(dnn.embeddings) * unit_length(nystrom.embeddings)).sum(axis=1), -1, 1),
            outlier=network.outlier,
            nrmse=nrmse(dnn.embeddings, nystrom.embeddings),
            speedup=nystrom.seconds / max(dnn.seconds, 1e-9),
        )

    def similarity(self, a: Any, b: Any, metric: Metric = "euclidean") -> Array:
        """(len(a), len(b)): distances or cosines between two sets of rows, in the embedding."""
        if metric not in get_args(Metric):
            raise InputError("metric must be euclidean or cosine")
        left, right = (self._embed_set(name, rows) for name, rows in (("a", a), ("b", b)))
        if metric == "cosine":
            cosines: Array = np.clip(unit_length(left) @ unit_length(right).T, -1, 1)
            return cosines
        distances = np.empty((len(left), len(right)))
        for part in spans(len(left), max(1, 2**20 // max(right.size, 1))):
            distances[part] = np.sqrt(squared_norms(left[part, None] - right))
        return distances

    def neighbors(self, rows: Any, k: int = 10, space: Space = "input") -> Neighbors:
        """The k nearest training rows and, where those have labels, their vote."""
        if space not in get_args(Space):
            raise InputError("space must be input or embedding")
        if not isinstance(k, Integral) or not 1 <= k <= self.manifest.rows:
            raise InputError(f"k must be a whole number from 1 to the {self.manifest.rows} training rows")
        matrix, catalog = as_rows(rows, self.width, self.columns), self.contents.catalog

        def search(part: slice) -> tuple[Array, Array, Array]:
            if space == "embedding":
                embedded = self._embed(matrix[part], part.start, "auto", MAX_ERROR)
                index, outlier = self._embedding_index, embedded.outlier
                queries = np.clip(embedded.embeddings / self.contents.norm, -LIMIT, LIMIT)
            else:
                scaled = self._preprocessing.standardize(matrix[part], self.columns, part.start)
                index, queries = self.nystrom.index, self._preprocessing.project(scaled)
                outlier = self._outliers(matrix[part], self.contents.gate.screen.novelty(scaled))
            found = catalog.rows(index.search(queries, int(k)), k)
            return found.ids, found.distances.astype(np.float64), outlier

        nothing = np.empty((0, k), int), np.empty((0, k)), np.empty(0, bool)
        parts = in_chunks(search, len(matrix), CHUNK, self.threads) or [nothing]
        nearest, distances, outlier = (np.concatenate(column) for column in zip(*parts, strict=True))
        distances *= self._preprocessing.length if space == "input" else self.contents.norm
        if catalog.labels is None:
            return Neighbors(nearest, catalog.names(nearest), distances, outlier)
        codes = catalog.labels.codes[nearest]
        winner, share = vote(codes)
        return Neighbors(
            nearest,
            catalog.names(nearest),
            distances,
            outlier,
            labels=catalog.labels.text(codes),
            predicted=catalog.labels.text(np.where(outlier, -1, winner)),
            confidence=np.where(outlier, 0.0, share),
        )

    def _in_range(self, rows: Array, first_row: int) -> Array:
        rows = np.ascontiguousarray(rows, np.float64)
        if not np.vdot(rows, rows) < self._safe_energy:  # one cheap call settles the range for ordinary rows
            self._preprocessing.standardize(rows, self.columns, first_row)
        return rows

    def _embed(self, rows: Array, first_row: int, engine: Engine, max_error: float) -> Embedded:
        rows, count = self._in_range(rows, first_row), len(rows)
        if self._network is not None and count:
            embeddings, expected, novelty = self._network(rows)
            # For one ordinary row, the array operations below would take a quarter as long as the network.
            if count == 1 and engine != "nystrom" and novelty.item() <= 0 and expected.item() / _SURELY <= max_error:
                return Embedded(embeddings, expected, np.zeros(1, bool), np.zeros(1, bool))
        else:
            embeddings = np.empty((count, self.dim), np.float32)
            expected = np.full(count, NO_NETWORK_ERROR, np.float32)
            novelty = self.contents.gate.screen.novelty(self._preprocessing.standardize(rows))
            engine = "nystrom"
        outlier = self._outliers(rows, novelty)
        if np.count_nonzero(outlier):
            expected[outlier] = widened(expected[outlier], novelty[outlier])
        if engine == "dnn":
            return Embedded(embeddings, expected, outlier, np.zeros(count, bool))
        by_nystrom = (expected > min(max_error, LIMIT)) | outlier if engine == "auto" else np.ones(count, bool)
        if np.count_nonzero(by_nystrom):
            embeddings[by_nystrom] = self.nystrom(self._points(rows[by_nystrom]))
        return Embedded(embeddings, expected, outlier, by_nystrom)

    def _outliers(self, rows: Array, novelty: Array) -> Array:
        outlier: Array = novelty > 0
        if np.count_nonzero(outlier):
            suspects = self._points(rows[outlier])
            outlier[outlier] = self.contents.gate.confirm(self.nystrom.index, suspects, novelty[outlier])
        return outlier

    def _embed_set(self, name: str, rows: Any) -> Array:
        with naming(name):
            return self.embed(rows).embeddings.astype(np.float64)

    def _points(self, rows: Array) -> Array:
        return self._preprocessing.project(self._preprocessing.standardize(rows))

    @cached_property
    def _embedding_index(self) -> Index:
        return Index([Shard.build(self.contents.coordinates / np.float32(self.contents.norm), exact=True)])

    def _replay_probes(self) -> None:
        """Catch a library that reads the files but computes something else. It also warms both engines."""
        probes, tolerance = self.contents.probes, 1e-3 * self.contents.norm

        def strays(answer: Array, stored: Array) -> bool:
            # On another processor a tie may fall the other way for a row or two; a real fault moves most rows.
            return not np.median(np.linalg.norm(answer - stored, axis=1)) <= tolerance

        if strays(self.nystrom(self._points(probes.rows)), probes.nystrom):
            raise BundleError(
                f"{self.manifest.shards[0]} does not reproduce the bundle's probe rows; "
                "install the faiss-cpu version that trained it, or retrain"
            )
        if self._network and probes.dnn is not None and strays(self._network(probes.rows)[0], probes.dnn):
            self._network, self.damage = None, f"{NETWORK} does not reproduce the bundle's probe rows"
