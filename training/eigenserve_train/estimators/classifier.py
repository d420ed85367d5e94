"""The b-matching classifier of Jebara, Shaw and Shchogolev."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from eigenserve.arrays import Array, squared_norms
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.errors import InputError
from eigenserve_train.solvers.matching.costs import Costs
from eigenserve_train.solvers.matching.solving import Matching, match


class BMatchingClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A row is classified by the votes of the `b` training rows that it would be matched to.

    `fit` solves the b-matching. A new row takes the rows with the least d² − price, so a hub, whose price is low,
    votes less often than under kNN. Each prediction is independent of the other rows predicted with it.
    """

    classes_: Array
    matching_: Matching
    _codes: Array
    _center: Array
    _points: Array

    def __init__(self, b: int = 5) -> None:
        self.b = b

    def fit(self, X: Any, y: Any) -> Self:
        rows, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(y)
        if not isinstance(self.b, Integral) or not 1 <= self.b < len(rows):
            raise InputError(f"b must be a whole number from 1 to {len(rows) - 1}, one less than the rows")
        self.classes_, self._codes = np.unique(y, return_inverse=True)
        self.matching_ = match(Costs.of_rows(rows), int(self.b))
        self._center = np.median(rows, axis=0)
        self._points = rows - self._center
        return self

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the votes. The best match's vote is a hair heavier, which settles ties."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        handicaps, weights = squared_norms(self._points) - self.matching_.prices, 1 + 1e-9 * 0.5 ** np.arange(self.b)

        def shares(part: slice) -> Array:
            costs = handicaps - 2 * (rows[part] - self._center) @ self._points.T
            best = np.argpartition(costs, self.b - 1, axis=1)[:, : self.b]
            best = np.take_along_axis(best, np.argsort(np.take_along_axis(costs, best, 1), axis=1), 1)
            votes = np.zeros((len(best), len(self.classes_)))
            np.add.at(votes, (np.arange(len(best))[:, None], self._codes[best]), weights / weights.sum())
            return votes

        return np.vstack(in_chunks(shares, len(rows), max(1, 2**22 // len(self._points)), available_cpus()))

    def predict(self, X: Any) -> Array:
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])
