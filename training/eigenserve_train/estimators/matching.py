"""b-matching by itself."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from eigenserve.errors import InputError
from eigenserve.inputs.rows import as_rows
from eigenserve.matrices import is_sparse, with_values
from eigenserve.tables import Reading
from eigenserve_train.data.given.pairs import symmetric
from eigenserve_train.data.given.reading import read_supplied
from eigenserve_train.execution.progress import Progress
from eigenserve_train.solvers.matching.costs import Costs
from eigenserve_train.solvers.matching.solving import Matching, match


def b_matching(X: Any, b: int = 5, metric: Literal["euclidean", "precomputed", "affinity"] = "euclidean") -> Matching:
    """Join each row of X to b others, by the least total squared distance.

    X is (n, d) rows, or (n, n) distances if the `metric` is "precomputed". If it is "affinity", X is (n, n) weights,
    the matching has the most weight, and its cost is what that falls short of twice the heaviest on every edge.
    Up to 300 rows the result is optimal; see its `gap` above that.
    """
    costs = _costs(X, metric)
    size = len(costs)
    if not isinstance(b, Integral) or not 1 <= b < size:
        raise InputError(f"b must be a whole number from 1 to {size - 1}, one less than the rows; it is {b}")
    if size * b % 2:
        raise InputError(
            f"{size} rows of degree {b} is an odd total, and every edge adds 2; change b or the rows by one"
        )
    return match(costs, int(b))


def _costs(X: Any, metric: str) -> Costs:
    if metric == "euclidean":
        return Costs.of_rows(as_rows(X))
    if metric not in ("precomputed", "affinity"):
        raise InputError("metric must be euclidean, precomputed or affinity")
    kind: Any = "affinities" if metric == "affinity" else "distances"
    linking, distances = symmetric(read_supplied(X, Reading(), kind, progress := Progress()), progress)
    if linking.affinity:
        return replace(Costs.of_weights(with_values(distances, 1 / distances.data)), unit=1 / linking.length)
    exact = distances if is_sparse(distances) else distances.astype(np.float64)
    return replace(Costs.of_distances(exact), unit=linking.length**2)
