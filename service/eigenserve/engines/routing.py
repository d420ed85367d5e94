"""Which engine answers each row."""

import time

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.base import Engine, Placed
from eigenserve.inputs.preprocessing import LIMIT
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.judge import Judging
from eigenserve.results import ENGINES, Embedded, EngineChoice
from eigenserve.search.index import Found

UNKNOWN_ERROR = 1.0
"""The `expected_error` where no engine has one: as large as the spread."""


class Router:
    """The fast engine sees every row. The exact one takes over those that are in doubt, or all where it is alone."""

    def __init__(self, fast: Engine | None, exact: Engine, judge: Judging, *, trusting: bool = False) -> None:
        """If it is `trusting`, the exact engine is known to do no better, and takes over only the outliers."""
        self._trusting = trusting
        self._first, self._exact, self._judge = fast or exact, exact, judge
        self._codes = np.array([ENGINES.index(self._first.name), ENGINES.index(exact.name)], np.uint8)
        self._first_code, self._exact_code = self._codes[:, None]

    def by_engine(self, queries: Queries, nearest: Found | None) -> dict[str, tuple[Placed, float]]:
        """Each engine's answer for every row, and the seconds that it took."""
        answers = {}
        for engine in dict.fromkeys([self._first, self._exact]):
            start = time.perf_counter()
            answers[engine.name] = engine.place(queries, nearest), time.perf_counter() - start
        return answers

    def embed(
        self,
        queries: Queries,
        choice: EngineChoice,
        max_error: float,
        false_alarms: float,
        nearest: Found | None = None,
        known: dict[str, Placed] | None = None,
    ) -> Embedded:
        """`nearest` is the rows' search and `known` every engine's answer, where the caller has those already."""
        placed = known[self._first.name][np.arange(len(queries))] if known else self._first.place(queries, nearest)
        max_error = LIMIT if self._trusting and max_error else min(max_error, LIMIT)  # more would overflow float32
        if len(placed.embeddings) == 1 and not known:
            answer = self._ordinary(queries, placed, choice, max_error, false_alarms, nearest)
            if answer:
                return answer
        verdict = self._judge.verdict(queries, false_alarms, placed.novelty, nearest)
        embeddings, errors, outlier = placed.embeddings, placed.expected_error, verdict.outlier
        if errors is None:
            errors = np.full(len(outlier), UNKNOWN_ERROR, np.float32)
        elif self._first is self._exact:
            errors = _widened(errors, verdict.excess)
        elif verdict.least_error is not None:
            np.maximum(errors, verdict.least_error, out=errors)
        if self._first is self._exact or choice == self._first.name:
            doubted = np.zeros(len(outlier), bool)
        elif choice == self._exact.name:
            doubted = np.ones(len(outlier), bool)
        else:
            doubted = (errors > max_error) | outlier
        if doubts := np.count_nonzero(doubted):
            if known:
                exact = known[self._exact.name][doubted]
            elif doubts == len(doubted):
                exact = self._exact.place(queries, nearest)
            else:
                exact = self._exact.place(queries[doubted], nearest and nearest[doubted])
            embeddings[doubted] = exact.embeddings
            if exact.expected_error is not None:  # an older bundle has only the network's
                excess = None if verdict.excess is None else verdict.excess[doubted]
                errors[doubted] = _widened(exact.expected_error, excess)
        codes = self._codes.take(doubted)
        return Embedded(embeddings, errors, outlier, codes, queries.filled_counts(), verdict.p_value)

    def _ordinary(
        self,
        queries: Queries,
        placed: Placed,
        choice: EngineChoice,
        max_error: float,
        false_alarms: float,
        nearest: Found | None,
    ) -> Embedded | None:
        """One row that is no suspect. `embed`'s array operations would add a seventh to its whole call."""
        error, novelty = placed.expected_error, placed.novelty
        if (
            error is None
            or novelty is None
            or (p_value := self._judge.ordinary(queries, false_alarms, novelty)) is None
        ):
            return None
        if choice == self._exact.name or (choice == "auto" and error[0] > max_error):
            exact = self._exact.place(queries, nearest)
            embeddings, code = exact.embeddings, self._exact_code
            error = error if exact.expected_error is None else exact.expected_error
        else:
            embeddings, code = placed.embeddings, self._first_code
        return Embedded(embeddings, error, np.zeros(1, bool), code.copy(), queries.filled_counts(), p_value)


def _widened(errors: Array, excess: Array | None) -> Array:
    """Past the outlier limit, Nyström's error bar grows with the squared distance, which is 1 + the novelty.

    Few of a refit's rows are near such a row, so the new ones among them have a say that the scatter cannot show.
    """
    if excess is None:
        return errors
    return np.asarray(np.minimum(np.maximum(errors, np.finfo(np.float32).tiny) * (1 + excess), 1), np.float32)
