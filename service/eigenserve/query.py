"""From checked rows to the parts of an answer that were asked for, with no step taken twice."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

from eigenserve.arrays import spans
from eigenserve.bundle.contents import Contents
from eigenserve.cpus import in_chunks
from eigenserve.engines.base import Engine
from eigenserve.engines.nystrom import Nystrom
from eigenserve.engines.routing import Router
from eigenserve.inputs.queries import Queries
from eigenserve.neighbors import Neighborhoods
from eigenserve.outliers.judge import Judge
from eigenserve.results import Answer, EngineChoice, Space, Timed, Wanted, joined
from eigenserve.search.blocks import block_rows
from eigenserve.search.index import Found

CHUNK = 512
"""Rows worked on at once, so that a batch needs little memory beyond its input and its answer."""
_LONG_CHUNK, _LONG_CHUNK_VALUES = 2048, 2**17  # narrow rows are embedded in longer ones, which share more of a search


@dataclass(slots=True)
class Question:
    """The arguments of `Model.query`, checked."""

    parts: Collection[Wanted]
    engine: EngineChoice
    max_error: float
    false_alarms: float
    k: int  # 0 where no part needs neighbours
    space: Space


class Answerer:
    def __init__(self, contents: Contents, network: Engine | None, nystrom: Nystrom, judge: Judge) -> None:
        self._contents, self._judge = contents, judge
        self.router, self._neighborhoods = Router(network, nystrom, judge), Neighborhoods(contents, nystrom.index)

    def __call__(self, queries: Queries, asked: Question, threads: int) -> Answer:
        count, width = queries.rows.shape
        if 0 < count <= CHUNK:
            return self._answer(queries, asked, self._search(queries, asked) if asked.k else None)
        if not count:  # the engines need a row, and its answer has the types and the shapes
            one = Queries(self._contents.probes.rows[:1], queries.preprocessing)
            return cast(Answer, joined([self(one, asked, threads)], slice(0)))
        # A search gains from far more rows at once than the other steps, whose arrays should stay in the cache.
        size = max(CHUNK, min(_LONG_CHUNK, _LONG_CHUNK_VALUES // width)) if "embedded" in asked.parts else CHUNK
        searched = max(CHUNK, min(-(-count // threads), block_rows(width) if asked.k else size))

        def answers(block: slice) -> list[Answer]:
            rows = queries[block]
            nearest = self._search(rows, asked) if asked.k else None
            return [self._answer(rows[part], asked, nearest and nearest[part]) for part in spans(len(rows), size)]

        parts = [each for block in in_chunks(answers, count, searched, threads) for each in block]
        return parts[0] if len(parts) == 1 else cast(Answer, joined(parts))

    def _search(self, queries: Queries, asked: Question) -> Found | None:
        """The rows' nearest points. Nyström's candidates cannot stand in for them: those miss more of the nearest."""
        return self._neighborhoods.search(queries.points, asked.k, asked.space)

    def _answer(self, queries: Queries, asked: Question, nearest: Found | None) -> Answer:
        parts, answer, known = asked.parts, Answer(), None
        if "by_engine" in parts:
            timed = self.router.by_engine(queries, nearest)
            known = {name: placed for name, (placed, _) in timed.items()}
            answer.by_engine = {name: Timed(placed.embeddings, seconds) for name, (placed, seconds) in timed.items()}
        embedded = None
        if "embedded" in parts or (asked.k and asked.space == "embedding"):
            embedded = self.router.embed(queries, asked.engine, asked.max_error, asked.false_alarms, nearest, known)
            answer.embedded = embedded if "embedded" in parts else None
        if not asked.k:
            return answer
        judged = embedded or self._judge.verdict(queries, asked.false_alarms, None, nearest)
        if embedded and asked.space == "embedding":
            found = self._neighborhoods.search_embedding(embedded.embeddings, asked.k)
        else:
            found = cast(Found, nearest)
        rows = self._contents.catalog.rows(found, asked.k)
        prediction = self._neighborhoods.predict(rows, nearest, judged.outlier)
        answer.prediction = prediction if "prediction" in parts else None
        if "neighbors" in parts:
            answer.neighbors = self._neighborhoods.describe(rows, asked.space, judged.outlier, prediction)
            answer.neighbors.p_value, answer.neighbors.filled = judged.p_value, queries.filled_counts()
        return answer
