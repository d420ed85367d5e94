"""A model in service: the calls that batches make to it, and what those calls will cost."""

import threading
from functools import cached_property
from typing import cast

import numpy as np

from eigenserve.answering.query import PREDICTED
from eigenserve.arrays import Array
from eigenserve.comparing.coordinates import pairwise
from eigenserve.comparing.models import checked_by_both, differences
from eigenserve.http.api.batching import Rows
from eigenserve.http.api.replies import BatchAnswer, present, whole
from eigenserve.http.api.schemas import EmbedOptions
from eigenserve.http.api.shift_watch import ShiftWatch
from eigenserve.http.messages import Reply
from eigenserve.http.metrics import ModelMetrics
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.results import MAX_ERROR, Answer, Embedded, EngineChoice, Metric, Neighbors, Prediction, Space, Wanted

EMBEDDED_FIELDS = ("embeddings", "engines", "expected_error", "outlier", "p_value", "filled")
"""What `/embed` says of each row, in every format."""
_PREDICTED_FIELDS = ("predicted", "confidence", "outlier", "p_value", "filled", "probabilities", "low", "high")

# Work is weighed in rows through the network, which take a few microseconds each.
_LIGHT_COST = 768  # up to here it runs on the event loop: a usual batch of 256, with a tenth searched, does
_SEARCH_COST = 12  # of a row that needs its neighbours
_CELL_COST = 0.1  # of one value of a record, or one entry of a matrix in a reply
_SHARE_ROWS = 2000  # the recent rows over which Nyström's share of `auto` is averaged
_STRICT_ERROR = MAX_ERROR / 2  # with a lower `max_error`, most rows may go to Nyström whatever that share is


class Served:
    def __init__(self, model: Model, metrics: ModelMetrics) -> None:
        self.model, self._metrics = model, metrics
        self._watch = ShiftWatch(model, metrics.show_shift) if model.calibrated else None
        self._counting = threading.Lock()
        self._nystrom_share = 0.0
        self.indexed: set[Space] = {"input"}  # the other index is built on first use, which is slow
        self.has_explained = False  # the first time is slow too
        metrics.show(model)

    def embed(
        self, rows: Rows, fill_missing: bool, engine: EngineChoice, max_error: float, false_alarms: float
    ) -> BatchAnswer:
        queries = self.model.checked(rows, fill_missing)
        result = self.model.embed(queries, engine, max_error, false_alarms=false_alarms)
        return BatchAnswer(self.model, self._counted(queries, result, engine))

    def predict(self, rows: Rows, fill_missing: bool, coverage: float, false_alarms: float) -> BatchAnswer:
        queries = self.model.checked(rows, fill_missing)
        answer = self.model.query(queries, PREDICTED, false_alarms=false_alarms, coverage=coverage, text_labels=True)
        self.count(queries, cast(Prediction, answer.prediction).outlier)
        return self._with_prediction({}, answer)

    def embed_and_predict(
        self,
        rows: Rows,
        fill_missing: bool,
        parts: tuple[Wanted, ...],
        engine: EngineChoice,
        max_error: float,
        false_alarms: float,
        coverage: float,
    ) -> BatchAnswer:
        queries, options = self.model.checked(rows, fill_missing), (engine, max_error, false_alarms)
        answer = self.model.query(queries, ("embedded", *parts), *options, coverage=coverage, text_labels=True)
        return self._with_prediction(self._counted(queries, cast(Embedded, answer.embedded), engine), answer)

    def neighbors(self, rows: Rows, fill_missing: bool, k: int, space: Space, false_alarms: float) -> BatchAnswer:
        queries = self.model.checked(rows, fill_missing)
        result = self.model.query(queries, ["neighbors"], "auto", MAX_ERROR, false_alarms, k, space, text_labels=True)
        self.count(queries, cast(Neighbors, result.neighbors).outlier)
        if len(rows):
            self.indexed.add(space)
        return BatchAnswer(self.model, vars(result.neighbors) | {"rows": None})

    def explain(self, rows: Rows, fill_missing: bool, false_alarms: float) -> BatchAnswer:
        found = self.model.explain(queries := self.model.checked(rows, fill_missing), false_alarms)
        self.count(queries, found.outlier)
        self.has_explained = True
        columns = np.fromiter(found.columns, object, len(found.columns))
        fields = {name: getattr(found, name) for name in ("reason", "nearest", "outlier", "p_value")}
        return BatchAnswer(self.model, {"columns": columns} | fields)

    def compare(self, rows: Rows, fill_missing: bool, false_alarms: float) -> Reply:
        compared = self.model.compare(queries := self.model.checked(rows, fill_missing), false_alarms)
        self.count(queries, compared.outlier)
        return whole(self.model, vars(compared))

    def against(self, old: "Served", rows: Rows, fill_missing: bool, false_alarms: float) -> Reply:
        queries = checked_by_both(self.model, old.model, rows, fill_missing)
        found = differences(self.model, old.model, queries, false_alarms)
        self.count(queries[0], found.new.outlier)
        if old is not self:
            old.count(queries[1], found.old.outlier)
        return whole(self.model, vars(found) | {"new": present(vars(found.new)), "old": present(vars(found.old))})

    def similarity(self, a: Rows, b: Rows, metric: Metric, fill_missing: bool) -> Reply:
        sets = self.model.checked_sets(a, b, fill_missing)
        left, right = (self._counted(queries, self.model.embed(queries), "auto")["embeddings"] for queries in sets)
        return whole(self.model, {"matrix": pairwise(cast(Array, left), cast(Array, right), metric)})

    def count(self, queries: Queries, outlier: Array) -> None:
        """Every route that takes rows shows them here, or to `_counted`, for the outlier share and the shift."""
        with self._counting:
            self._metrics.count_judged(outlier)
            self._look_for_shift(queries)

    @cached_property
    def clusters(self) -> Reply:
        return whole(self.model, {"clusters": list(self.model.describe_clusters())})

    def _counted(self, queries: Queries, result: Embedded, engine: EngineChoice) -> dict[str, Array | None]:
        with self._counting:
            self._metrics.count_embedded(result)
            self._look_for_shift(queries)
            if engine == "auto":
                surprise = result.count("nystrom") - len(queries) * self._nystrom_share
                self._nystrom_share += surprise / max(len(queries), _SHARE_ROWS)
        return {name: getattr(result, name) for name in EMBEDDED_FIELDS}

    def _with_prediction(self, fields: dict[str, Array | None], answer: Answer) -> BatchAnswer:
        said = cast(Prediction, answer.prediction)
        return BatchAnswer(self.model, fields | {name: getattr(said, name) for name in _PREDICTED_FIELDS}, said.classes)

    def _look_for_shift(self, queries: Queries) -> None:
        if self._watch:
            self._watch.add(queries)

    def searched_share(self, options: EmbedOptions) -> float:
        """The share of rows that Nyström is likely to answer."""
        if options.engine == "auto" and options.max_error >= _STRICT_ERROR and self.model.has_network:
            return self._nystrom_share
        return options.engine != "dnn"


def is_light(rows: int, searched_share: float, cells: int) -> bool:
    return rows * (1 + searched_share * _SEARCH_COST) + cells * _CELL_COST <= _LIGHT_COST
