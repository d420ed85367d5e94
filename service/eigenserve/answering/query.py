"""From checked rows to the parts of an answer that were asked for, with no step taken twice."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import cast, get_args

import numpy as np

from eigenserve.answering.neighbors import Neighborhoods
from eigenserve.answering.predictor import Ballot, predictor_of
from eigenserve.arrays import spans
from eigenserve.bundle.contents import Contents, RowContents
from eigenserve.cpus import in_chunks
from eigenserve.engines.base import Engine
from eigenserve.engines.nystrom import Nystrom
from eigenserve.engines.routing import Router
from eigenserve.errors import InputError, UnavailableError
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.judge import Judged, Judging
from eigenserve.results import (
    NEIGHBORS,
    Answer,
    Embedded,
    EngineChoice,
    Place,
    Prediction,
    Space,
    Timed,
    Wanted,
    joined,
)
from eigenserve.search.blocks import block_rows
from eigenserve.search.index import Found

CHUNK = 512
"""Rows worked on at once, so that a batch needs little memory beyond its input and its answer."""
_LONG_CHUNK, _LONG_CHUNK_VALUES = 2048, 2**17  # narrow rows are embedded in longer ones, which share more of a search

PREDICTED: tuple[Wanted, ...] = "prediction", "probabilities"
"""The parts of `Model.predict`."""
_ENGINES, _SPACES = get_args(EngineChoice), get_args(Space)
_PREDICTING = frozenset([*PREDICTED, "neighbors"])
_SEARCHING = _PREDICTING | {"place"}


@dataclass(slots=True)
class Question:
    """The arguments of `Model.query`, checked."""

    parts: Collection[Wanted]
    engine: EngineChoice
    max_error: float
    false_alarms: float
    k: int
    space: Space
    coverage: float
    text_labels: bool


class Answerer:
    def __init__(
        self, contents: Contents, network: Engine | None, nystrom: Nystrom, judge: Judging, damage: str | None
    ) -> None:
        self._no_network = None if network else damage or "this bundle has none, as after train --no-network or --input"
        self._contents, self._judge, self._index = contents, judge, nystrom.index
        trusting = isinstance(contents, RowContents) and bool(contents.network_first)
        self.router, self.neighborhoods = Router(network, nystrom, judge, trusting=trusting), Neighborhoods(contents)
        self.predictor = predictor_of(contents.catalog, contents.vote, nystrom.index)

    def check(self, engine: EngineChoice, max_error: float, false_alarms: float) -> None:
        if engine not in _ENGINES:
            raise InputError("engine must be auto, dnn or nystrom")
        if not (isinstance(max_error, (float, Real)) and max_error >= 0):
            raise InputError("max_error must be a number, 0 or more")
        if engine == "dnn" and self._no_network:
            raise UnavailableError(f"the network is unavailable ({self._no_network}); use engine auto or nystrom")
        self._judge.check(false_alarms)

    def neighbor_count(self, k: int | None, space: Space) -> int:
        most = self._contents.catalog.in_graph
        if space not in _SPACES:
            raise InputError("space must be input or embedding")
        if k is None:
            return min(NEIGHBORS, most)
        if not isinstance(k, (int, Integral)) or not 1 <= k <= most:
            raise InputError(f"k must be a whole number from 1 to the {most} training rows")
        return int(k)

    def __call__(self, queries: Queries, asked: Question, threads: int) -> Answer:
        answer, labels = self._in_chunks(queries, asked, threads), self._contents.catalog.labels
        if labels and answer.prediction and answer.prediction.probabilities is not None:
            answer.prediction.classes = labels.every(asked.text_labels)
        return answer

    def _in_chunks(self, queries: Queries, asked: Question, threads: int) -> Answer:
        count, width = queries.rows.shape
        if 0 < count <= CHUNK:
            return self._answer(queries, asked, self._search(queries, asked))
        if not count:  # the engines need a row, and its answer has the types and the shapes
            one = self._contents.probe_queries()[:1]
            return cast(Answer, joined([self._in_chunks(one, asked, threads)], slice(0)))
        # A search gains from far more rows at once than the other steps, whose arrays should stay in the cache.
        size = max(CHUNK, min(_LONG_CHUNK, _LONG_CHUNK_VALUES // width)) if "embedded" in asked.parts else CHUNK
        most = size if _SEARCHING.isdisjoint(asked.parts) else block_rows(width)
        searched = max(CHUNK, min(-(-count // threads), most))

        def answers(block: slice) -> list[Answer]:
            rows = queries[block]
            nearest = self._search(rows, asked)
            return [self._answer(rows[part], asked, nearest and nearest[part]) for part in spans(len(rows), size)]

        parts = [each for block in in_chunks(answers, count, searched, threads) for each in block]
        return parts[0] if len(parts) == 1 else cast(Answer, joined(parts))

    def _search(self, queries: Queries, asked: Question) -> Found | None:
        """The one search for the rows' nearest points. Nyström's candidates would miss more of them."""
        if _SEARCHING.isdisjoint(asked.parts):
            return None
        shared = self.predictor.shared if self.predictor else 0
        placing = self.neighborhoods.placing if "place" in asked.parts or "neighbors" in asked.parts else 0
        count = max(asked.k * (asked.space == "input" and self._needs_rows(asked)), placing, shared)
        return self._index.search(queries.points, count) if count else None

    def _needs_rows(self, asked: Question) -> bool:
        """Whether the k nearest training rows are needed."""
        voting = self.predictor is not None and self.predictor.by_asked_rows
        return "neighbors" in asked.parts or (voting and not _PREDICTING.isdisjoint(asked.parts))

    def _answer(self, queries: Queries, asked: Question, nearest: Found | None) -> Answer:
        parts, answer, known, needs_rows = asked.parts, Answer(), None, self._needs_rows(asked)
        if "by_engine" in parts:
            timed = self.router.by_engine(queries, nearest)
            known = {name: placed for name, (placed, _) in timed.items()}
            answer.by_engine = {name: Timed(placed.embeddings, seconds) for name, (placed, seconds) in timed.items()}
        embedded, found = None, nearest
        if "embedded" in parts or (needs_rows and asked.space == "embedding"):
            embedded = self.router.embed(queries, asked.engine, asked.max_error, asked.false_alarms, nearest, known)
            answer.embedded = embedded if "embedded" in parts else None
            if needs_rows and asked.space == "embedding":
                found = self.neighborhoods.search_embedding(embedded.embeddings, asked.k)
        place = self.neighborhoods.place(nearest) if "place" in parts or "neighbors" in parts else Place()
        answer.place = place if "place" in parts else None
        if _PREDICTING.isdisjoint(parts):
            return answer
        judged = embedded or self._judge.verdict(queries, asked.false_alarms, None, nearest)
        rows = self._contents.catalog.rows(cast(Found, found), asked.k) if needs_rows else None
        said = self._predict(Ballot(queries.points, nearest, rows, asked.coverage), asked, judged, queries)
        answer.prediction = said if "prediction" in parts or "probabilities" in parts else None
        if rows and "neighbors" in parts:
            near = answer.neighbors = self.neighborhoods.describe(rows, asked.space, judged.outlier, asked.text_labels)
            near.p_value, near.filled = judged.p_value, queries.filled_counts()
            near.map, near.cluster = place.map, place.cluster
            if said:
                near.predicted, near.confidence = said.predicted, said.confidence
        return answer

    def _predict(self, ballot: Ballot, asked: Question, judged: Embedded | Judged, rows: Queries) -> Prediction | None:
        if self.predictor is None or (labels := self._contents.catalog.labels) is None:
            return None
        said, outlier = self.predictor(ballot, "probabilities" in asked.parts), judged.outlier
        if np.count_nonzero(outlier):
            said.withhold(outlier)
        predicted = said.label if labels.measured else labels.named(said.label, asked.text_labels)
        extras = said.probabilities, said.low, said.high
        return Prediction(predicted, said.confidence, outlier, judged.p_value, rows.filled_counts(), None, *extras)
