"""Which engine answers each row."""

import numpy as np

from eigenserve.engines.base import Engine, Placed
from eigenserve.inputs.preprocessing import LIMIT
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.judge import Judge
from eigenserve.results import ENGINES, Embedded, EngineChoice


class Router:
    """The fast engine sees every row. The exact one takes over those that are in doubt, or all where it is alone."""

    def __init__(self, fast: Engine | None, exact: Engine, judge: Judge) -> None:
        self._first, self._exact, self._judge = fast or exact, exact, judge
        self._codes = np.array([ENGINES.index(self._first.name), ENGINES.index(exact.name)], np.uint8)

    def embed(self, queries: Queries, choice: EngineChoice, max_error: float, false_alarms: float) -> Embedded:
        placed = self._first.place(queries)
        max_error = min(max_error, LIMIT)  # a larger bound would overflow float32
        if len(placed.embeddings) == 1 and (answer := self._ordinary(queries, placed, choice, max_error, false_alarms)):
            return answer
        verdict = self._judge.verdict(queries, false_alarms, placed.novelty, placed.expected_error)
        outlier, expected_error = verdict.outlier, verdict.expected_error
        if self._first is self._exact or choice == self._first.name:
            doubted = np.zeros(len(outlier), bool)
        elif choice == self._exact.name:
            doubted = np.ones(len(outlier), bool)
        else:
            doubted = (expected_error > max_error) | outlier
        embeddings, doubts = placed.embeddings, np.count_nonzero(doubted)
        if doubts == len(doubted):
            embeddings = self._exact.place(queries).embeddings
        elif doubts:
            embeddings[doubted] = self._exact.place(queries[doubted]).embeddings
        codes = self._codes.take(doubted)
        return Embedded(embeddings, expected_error, outlier, codes, queries.filled_counts(), verdict.p_value)

    def _ordinary(
        self, queries: Queries, placed: Placed, choice: EngineChoice, max_error: float, false_alarms: float
    ) -> Embedded | None:
        """One row that is no suspect. `embed`'s array operations would take a third as long as the network."""
        error, novelty = placed.expected_error, placed.novelty
        if (
            error is None
            or novelty is None
            or (p_value := self._judge.ordinary(queries, false_alarms, novelty)) is None
        ):
            return None
        if choice == self._exact.name or (choice == "auto" and error[0] > max_error):
            embeddings, code = self._exact.place(queries).embeddings, self._codes[1:]
        else:
            embeddings, code = placed.embeddings, self._codes[:1]
        return Embedded(embeddings, error, np.zeros(1, bool), code.copy(), queries.filled_counts(), p_value)
