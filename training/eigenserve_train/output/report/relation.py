"""Whether the data's columns have anything to do with one another, as measured on a sample.

A graph can be built on pure noise, and embedded without an error, so no figure of the fit itself can tell. The rows
are compared with the same rows after each column is shuffled by itself, which keeps every column's values and loses
all that links them. If no difference shows, that is no proof of noise: a pattern within one column survives.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean, stdev

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.preprocessing import Preprocessing, unit_length
from eigenserve.inputs.projection import Projection, normalised
from eigenserve.matrices import Sparse, entries_where
from eigenserve_train.output.report.measures import LEAST_ROWS, among_nearest, near_count, probes_of, squares_from

_SPARSE_COLUMNS = 1000  # the commonest
_SHUFFLES, _SHUFFLED_ROWS = (5, 20), 4000  # the fewest and most shuffles, and the rows in all that are aimed at
_DEVIATIONS, _LEAST_MARGIN = 4, 0.04  # by how much a share must pass the shuffles' own to be beyond chance
_COPY = 0.5  # of a row's distance to the nearest shuffled row; what is nearer is its near copy


@dataclass(frozen=True)
class Relation:
    """In an even mix of real and shuffled rows, the `share` of a real row's neighbours that are real."""

    share: float
    chance: float  # the most that unrelated columns would give
    rows: int  # that it was measured on


@dataclass(frozen=True)
class Sample:
    """Encoded rows, and how they are shuffled and measured."""

    rows: Array
    features: Array  # (width,) columns with one number here are shuffled together, as a category's indicators are
    scale: Callable[[Array], Array]

    @classmethod
    def of_dense(cls, rows: Array, encoding: Encoding, preprocessing: Preprocessing) -> "Sample":
        """Columns that put the rows in the same order are one column, given twice or in two units."""
        features, numbers, firsts = encoding.features.copy(), len(encoding.numbers), dict[bytes, int]()
        for at in range(numbers):
            ranks = np.unique(rows[:, at], return_inverse=True)[1]
            features[at] = firsts.setdefault(ranks.tobytes(), features[at])
        return cls(rows, features, preprocessing.scale)

    @classmethod
    def of_sparse(cls, rows: Sparse, projection: Projection) -> "Sample":
        """By the rows' directions in the commonest columns. The model's own axes would favour the real rows."""
        rows = normalised(entries_where(rows, ~np.isnan(rows.data)), projection.normalisation)[:, projection.used]
        commonest = np.argsort(-np.bincount(rows.indices, minlength=rows.shape[1]), kind="stable")[:_SPARSE_COLUMNS]
        values = np.minimum(rows[:, commonest].toarray(), projection.caps[commonest]) - projection.means[commonest]
        return cls((values * projection.gains[commonest]).astype(np.float32), np.arange(len(commonest)), unit_length)

    def shuffled(self, random: np.random.Generator) -> Array:
        """Scaled."""
        numbers = np.tile(np.arange(len(self.rows), dtype=np.int32)[:, None], self.features.max() + 1)
        return self.scale(np.take_along_axis(self.rows, random.permuted(numbers, axis=0)[:, self.features], axis=0))


def relation(sample: Sample) -> Relation | None:
    """None if there are no two columns to relate."""
    if len(np.unique(sample.features)) < 2:
        return None
    sample, random = replace(sample, rows=sample.rows[_originals(sample)]), np.random.default_rng(0)
    real, last, found, by_luck = sample.scale(sample.rows), sample.shuffled(random), [], []
    for _ in range(np.clip(_SHUFFLED_ROWS // len(real), *_SHUFFLES)):
        strangers = sample.shuffled(random)
        found.append(_own_share(real, strangers))
        by_luck.append(_own_share(last, strangers))
        last = strangers
    chance = max(fmean(by_luck), 0.5) + max(_DEVIATIONS * stdev(by_luck), _LEAST_MARGIN)
    return Relation(fmean(found), chance, len(real))


def _originals(sample: Sample) -> Array:
    """The numbers of the rows that are no copy, or near copy, of an earlier one.

    A row's twin is a real neighbour that says nothing of the columns. But a clump is a real group, and all its
    rows stay, if it fills a neighbourhood and holds one row in `LEAST_ROWS` of the sample.
    """
    count = len(sample.rows)
    mixed = np.vstack([sample.scale(sample.rows), sample.shuffled(np.random.default_rng(0))])
    blocks = (squares_from(mixed, part) for part in np.array_split(np.arange(count), 4))  # to hold less at once
    copies = np.vstack([each[:, :count] < _COPY**2 * each[:, count:].min(axis=1, keepdims=True) for each in blocks])
    copies[copies.sum(axis=1) >= max(count / LEAST_ROWS, near_count(count))] = False
    return np.flatnonzero(~np.tril(copies).any(axis=1))


def _own_share(rows: Array, strangers: Array) -> float:
    """Of the neighbours of the `rows`, in a mix with the `strangers`. Equal rows are not counted."""
    squares = squares_from(np.vstack([rows, strangers]), probes_of(len(rows))).astype(np.float32)
    squares[squares == 0] = np.inf
    near = among_nearest(squares, near_count(len(rows)))
    return float(near[:, : len(rows)].sum() / near.sum())
