"""A loaded bundle: the one object behind Python, the command line and HTTP."""

import logging
from collections.abc import Collection
from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast, get_args

import numpy as np

from eigenserve.answering.query import CHUNK, PREDICTED, Answerer, Question
from eigenserve.arrays import Array
from eigenserve.batch_shift import BatchShift, find_shift
from eigenserve.bundle.catalog import BLANK, SKIPPED
from eigenserve.bundle.manifest import NETWORK
from eigenserve.bundle.probes import reproduces
from eigenserve.bundle.reading import Bundle, read_bundle
from eigenserve.comparing.coordinates import compared, pairwise
from eigenserve.comparing.models import Differences, checked_by_both, differences
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.errors import BundleError, InputError, naming
from eigenserve.explaining.explainer import Explainer, Plane
from eigenserve.explaining.results import Clusters, Explanation, Typical
from eigenserve.inputs.checking import Encoder
from eigenserve.inputs.containers.frames import index_of
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.inputs.queries import Queries
from eigenserve.prediction.vote import ValueVote
from eigenserve.references import RowReference, reference_of
from eigenserve.results import (
    COVERAGE,
    FALSE_ALARMS,
    MAX_ERROR,
    NEIGHBORS,
    Answer,
    Compared,
    Embedded,
    EngineChoice,
    Metric,
    Neighbors,
    Prediction,
    Result,
    Shift,
    Space,
    Wanted,
)

if TYPE_CHECKING:
    from eigenserve.web.plotting import Plot

_PARTS = frozenset(get_args(Wanted))
R = TypeVar("R", bound=Result)

log = logging.getLogger(__name__)


class Model:
    """Places new rows in a fitted embedding. It never changes, and may be shared between threads.

    `rows` is an (n, width) array, one vector, lists, objects keyed by column name, a data frame, a sparse
    matrix or an AnnData. `fill_missing` accepts gaps and missing columns where training had none.

    A model of the user's own graph or distances takes each row's edges or distances to the training rows: a matrix
    with a column for each, or objects keyed by their ids.
    """

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self.manifest, self._contents, self.nystrom = bundle.manifest, bundle.contents, bundle.nystrom
        self.id, self.width, self.dim = self.manifest.id, self.manifest.width, self.manifest.dim
        self.columns, self.threads = self.manifest.columns, threads or available_cpus()
        self.schema, self.catalog = bundle.contents.schema, bundle.contents.catalog
        self.reference = reference_of(bundle)
        self.centre, self.spread = bundle.contents.centre, bundle.contents.spread
        self._network, self.damage = bundle.network, bundle.damage
        self._replay_probes()
        self._answerer = Answerer(bundle.contents, self._network, self.nystrom, self.reference.judge, self.damage)
        self.explainer = Explainer(bundle.contents, self.reference, self.nystrom.index, self._answerer.neighborhoods)
        if self.damage:
            log.warning("degraded, answering by Nyström alone: %s", self.damage)

    @classmethod
    def load(cls, path: str | PathLike[str], *, threads: int | None = None, mmap: bool | None = None) -> Self:
        """Verify and load a bundle. `threads` defaults to the CPU quota, and `mmap` to on above 1 GiB."""
        return cls(read_bundle(Path(path), mmap), threads)

    @property
    def by_columns(self) -> RowReference:
        """Whatever needs columns starts here, and is refused for a model that has none."""
        if not isinstance(self.reference, RowReference):
            raise InputError("this needs a model of rows with columns, and this one has only their edges or distances")
        return self.reference

    @property
    def encoder(self) -> Encoder:
        return self.by_columns.intake

    @property
    def preprocessing(self) -> Preprocessing:
        return self.by_columns.steps

    @property
    def has_network(self) -> bool:
        return self._network is not None

    @property
    def has_labels(self) -> bool:
        return self._answerer.predictor is not None

    @property
    def has_intervals(self) -> bool:
        return isinstance(self._contents.vote, ValueVote)

    @property
    def calibrated(self) -> bool:
        """Whether it gives a `p_value` and tests for shift. If not, retraining adds both."""
        return self.reference.calibrated

    @property
    def degraded(self) -> bool:
        """The bundle was trained with a network that cannot be used now."""
        return self.damage is not None

    @cached_property
    def coordinates(self) -> Array:
        """(rows given to train, dim): the exact embedding, in their order, duplicates included. Read-only.

        A row with no direction or no edge is where `embed` puts one, and a row that was skipped is NaN.
        """
        blank = self.nystrom.place(self.reference.blank()).embeddings[0] if BLANK in self.catalog.points else np.nan
        return self._by_row(self._contents.coordinates, blank, np.nan)

    @cached_property
    def map(self) -> Array | None:
        """(rows given to train, 2): their places on the map, if the bundle has one. Read-only."""
        return None if self._contents.map is None else self._by_row(self._contents.map.values, np.nan, np.nan)

    @cached_property
    def clusters(self) -> Array | None:
        """(rows given to train,): their clusters, numbered from 0, if the bundle has them. Read-only."""
        return None if self._contents.clusters is None else self._by_row(self._contents.clusters, -1, -1)

    def coordinates_of(self, rows: Array) -> Array:
        """`coordinates[rows]`, without a copy of all the others."""
        coordinates: Array = self._contents.coordinates[self.catalog.points[rows]]
        return coordinates

    def info(self) -> dict[str, Any]:
        described = self.manifest.model_dump(exclude={"id", "contents", "files", "frame"})
        engines = ["auto", "dnn", "nystrom"] if self.has_network else ["auto", "nystrom"]
        state = {"calibrated": self.calibrated, "degraded": self.degraded, "damage": self.damage}
        return {"model": self.id, **described, "engines": engines, **state}

    def checked(self, rows: Any, fill_missing: bool = False) -> Queries:
        """The rows in a form that every method of this model takes with no further check."""
        if not isinstance(rows, Queries):
            queries = self.reference.intake(rows, fill_missing)
            if queries.index is None and type(rows) is not np.ndarray:
                queries.index = index_of(rows)
            return queries
        if rows.steps is not self.reference.steps:
            raise InputError("these rows were checked by another model; pass the rows themselves")
        return rows

    def checked_sets(self, a: Any, b: Any, fill_missing: bool) -> tuple[Queries, Queries]:
        """The two of `similarity`."""
        with naming("a"):
            left = self.checked(a, fill_missing)
        with naming("b"):
            return left, self.checked(b, fill_missing)

    def shift(self, rows: Any, *, fill_missing: bool = False) -> Shift:
        """Whether the rows as a group differ from the reference, and in which columns most. Keep them in order."""
        return self.reference.shift(self.checked(rows, fill_missing))

    def batch_shift(self, rows: Any, *, fill_missing: bool = False) -> BatchShift:
        """How the rows, as a batch, are shifted from the training rows."""
        points, queries = self.by_columns.plain_points, self.checked(rows, fill_missing)
        return find_shift(points, self.catalog, self.preprocessing, queries, self.predict)

    def match_batch(self, rows: Any, *, fill_missing: bool = False) -> Queries:
        """The rows without that shift, for any other method. Each row's answer then depends on the others."""
        queries = self.checked(rows, fill_missing)
        shift = self.batch_shift(queries)
        parts = in_chunks(lambda part: shift.removed_from(queries[part]), len(queries), CHUNK, self.threads)
        (matched := Queries.joined(parts or [queries])).index = queries.index
        return matched

    def query(
        self,
        rows: Any,
        parts: Collection[Wanted],
        engine: EngineChoice = "auto",
        max_error: float = MAX_ERROR,
        false_alarms: float = FALSE_ALARMS,
        k: int | None = None,
        space: Space = "input",
        *,
        coverage: float = COVERAGE,
        fill_missing: bool = False,
        text_labels: bool = False,
    ) -> Answer:
        """The wanted `parts` of an `Answer`. They share one check, one verdict and one search for neighbours.

        `k` defaults to `NEIGHBORS`, or to all the training rows where those are fewer. With `text_labels`, classes
        are text even if they are numbers, as in files and over HTTP.
        """
        if not _PARTS.issuperset(parts):
            raise InputError(f"parts must be a list of {', '.join(get_args(Wanted))}")
        self._answerer.check(engine, max_error, false_alarms)
        if not (isinstance(coverage, (float, Real)) and 0 < coverage < 1):
            raise InputError("coverage must be a number between 0 and 1, such as 0.9")
        k = self._answerer.neighbor_count(k, space)
        asked = Question(parts, engine, max_error, false_alarms, k, space, coverage, text_labels)
        answer = self._answerer(queries := self.checked(rows, fill_missing), asked, self.threads)
        for part in () if queries.index is None else (answer, *answer.parts):
            part.index = queries.index
        return answer

    def embed(
        self,
        rows: Any,
        engine: EngineChoice = "auto",
        max_error: float = MAX_ERROR,
        false_alarms: float = FALSE_ALARMS,
        *,
        fill_missing: bool = False,
    ) -> Embedded:
        """Coordinates, with each row's engine, expected error, p-value and outlier flag."""
        self._answerer.check(engine, max_error, false_alarms)
        queries = self.checked(rows, fill_missing)
        if 0 < len(queries.rows) <= CHUNK:  # `query` makes the same call, but would add 6% to that of one row
            return _indexed(self._answerer.router.embed(queries, engine, max_error, false_alarms), queries.index)
        return cast(Embedded, self.query(queries, ["embedded"], engine, max_error, false_alarms).embedded)

    def predict(
        self, rows: Any, coverage: float = COVERAGE, false_alarms: float = FALSE_ALARMS, fill_missing: bool = False
    ) -> Prediction:
        """Each row's class with the probabilities of all, or its measurement with an interval of that `coverage`."""
        self.require_labels()
        options: dict[str, Any] = {"coverage": coverage, "false_alarms": false_alarms, "fill_missing": fill_missing}
        return cast(Prediction, self.query(rows, PREDICTED, **options).prediction)

    def require_labels(self) -> None:
        if not self.has_labels:
            raise InputError("this model has no labels to predict from", "train it with --label")

    def compare(self, rows: Any, false_alarms: float = FALSE_ALARMS, *, fill_missing: bool = False) -> Compared:
        """Both engines on the same rows, each timed."""
        answer = self.query(rows, ["embedded", "by_engine"], "dnn", MAX_ERROR, false_alarms, fill_missing=fill_missing)
        return _indexed(compared(answer, self.centre), getattr(answer, "index", None))

    def against(
        self, old: "Model", rows: Any, false_alarms: float = FALSE_ALARMS, *, fill_missing: bool = False
    ) -> Differences:
        """How far the rows move from the `old` model to this one, and which labels, clusters and flags change."""
        queries = checked_by_both(self, old, rows, fill_missing)
        return _indexed(differences(self, old, queries, false_alarms), queries[0].index)

    def similarity(self, a: Any, b: Any, metric: Metric = "euclidean", *, fill_missing: bool = False) -> Array:
        """(len(a), len(b)): distances or cosines between two sets of rows, in the embedding."""
        if metric not in get_args(Metric):
            raise InputError("metric must be euclidean or cosine")
        left, right = (self.embed(queries).embeddings for queries in self.checked_sets(a, b, fill_missing))
        return pairwise(left, right, metric)

    def neighbors(
        self,
        rows: Any,
        k: int = NEIGHBORS,
        space: Space = "input",
        false_alarms: float = FALSE_ALARMS,
        *,
        fill_missing: bool = False,
    ) -> Neighbors:
        """The k nearest training rows, the row's label as `predict` gives it, and its place on the map."""
        found = self.query(rows, ["neighbors"], "auto", MAX_ERROR, false_alarms, k, space, fill_missing=fill_missing)
        return cast(Neighbors, found.neighbors)

    def explain(self, rows: Any, false_alarms: float = FALSE_ALARMS, *, fill_missing: bool = False) -> Explanation:
        """For each row, the few columns that make it unusual, with its value and the usual one."""
        self.reference.judge.check(false_alarms)
        queries = self.checked(rows, fill_missing)
        return _indexed(self.explainer.explain(queries, false_alarms, self.threads), queries.index)

    def describe_clusters(self) -> Clusters:
        """Each one's size, labels and typical rows, and the columns that set it apart."""
        return self.explainer.clusters()

    def inverse(self, places: Any, space: Plane = "map") -> Typical:
        """The typical row at each place on the map, or in the embedding, in the user's columns."""
        return _indexed(self.explainer.inverse(self.by_columns.decoder, places, space), index_of(places))

    def plot(self, rows: Any = None, *, fill_missing: bool = False) -> "Plot":
        """The map, with any new rows on it. A notebook shows it inline, and its `save` writes it as a page."""
        from eigenserve.web.plotting import plot

        return plot(self, rows, fill_missing)

    def __deepcopy__(self, _: object) -> Self:
        return self

    def _by_row(self, of_points: Array, blank: Any, skipped: Any) -> Array:
        values: Array = of_points[self.catalog.points]
        values[self.catalog.points == BLANK], values[self.catalog.points == SKIPPED] = blank, skipped
        values.flags.writeable = False
        return values

    def _replay_probes(self) -> None:
        probes = self._contents.probes, self._contents.probe_queries(), self.centre, self.spread
        if not reproduces(self.nystrom, *probes):
            raise BundleError(
                "Nyström does not reproduce the bundle's probe rows; install the versions that trained it, or retrain"
            )
        if self._network and not reproduces(self._network, *probes):
            self._network, self.damage = None, f"{NETWORK} does not reproduce the bundle's probe rows"


def _indexed(result: R, index: Any) -> R:
    if index is not None:
        object.__setattr__(result, "index", index)  # some results are frozen
    return result
