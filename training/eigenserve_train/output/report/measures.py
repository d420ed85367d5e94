"""Whether the data has any structure, and whether a layout of it is faithful, as measured on a sample.

A graph can be built on pure noise, and embedded without an error, so no figure of the fit itself can tell.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.inputs.preprocessing import Preprocessing, unit_length
from eigenserve.inputs.projection import Projection, normalised
from eigenserve.inputs.sparse import Sparse

LEAST_ROWS = 50
"""Among fewer, chance alone makes structure."""

_SAMPLE_ROWS, _SAMPLE_VALUES = 1000, 2**22  # the most that are measured on
_SPARSE_COLUMNS, _SPARSE_AXES = 1000, 32
_PROBES = 400  # of the sample's rows, whose neighbours among all of them are looked at
_SHUFFLES, _SHUFFLED_ROWS = (3, 20), 3000  # the fewest and most shuffles, and the rows in all that are aimed at
_DEVIATIONS, _LEAST_MARGIN = 4, 0.08  # by how much a score must pass the shuffles' to be beyond chance
_NEAR, _NEAR_SHARE = 10, 0.05  # a row's neighbours: this many, unless that is more than this share of the sample
_WIDER = 5  # a neighbour is kept if it is among this many times as many in the layout
_FINEST = 1e-4  # of the squared distance that is usual; a smaller one counts as this, so that copies count for little


@dataclass(frozen=True)
class Structure:
    score: float
    chance: float  # the most that noise with these columns, and so few rows, would score


@dataclass(frozen=True)
class Kept:
    """The `share` of a row's `near` nearest, among `rows`, that stay among its `wide` nearest in a layout."""

    share: float
    near: int
    wide: int
    rows: int

    @property
    def chance(self) -> float:
        return self.wide / self.rows


def sample_size(width: int) -> int:
    return int(np.clip(_SAMPLE_VALUES // width, LEAST_ROWS, _SAMPLE_ROWS))


def structure(rows: Array, features: Array, preprocessing: Preprocessing) -> Structure:
    """How many times more a row's neighbours stand out than once each of the data's columns is shuffled by itself.

    Shuffling keeps each column's values and loses all that the columns have to do with one another. So independent
    columns score 1, however many there are and whatever their distributions. `features` says which column each of the
    encoded `rows`' values comes from: those of one category move together.
    """

    def views(encoded: Array) -> list[Array]:
        # A few principal axes may bring out what many columns drown, or lose what they show.
        scaled = preprocessing.scale(encoded)
        return [scaled] if preprocessing.basis is None else [scaled, scaled @ preprocessing.basis]

    return _beside_shuffles(rows, features, views)


def sparse_structure(rows: Sparse, projection: Projection) -> Structure:
    """The same for sparse rows, by their directions in the commonest columns.

    The model's own axes would not do: in sparse noise they mark the rows that happen to share columns. So each shuffle
    gets axes of its own.
    """
    from sklearn.utils.extmath import randomized_svd  # slow to import

    def views(centred: Array) -> list[Array]:
        directions = unit_length(centred)
        left, sizes, _ = randomized_svd(directions, _SPARSE_AXES, n_iter=2, random_state=0)
        return [directions, left * sizes]

    rows = normalised(rows.where(~np.isnan(rows.values)), projection.normalisation).select(projection.used)
    commonest = np.argsort(-np.bincount(rows.columns, minlength=rows.width), kind="stable")[:_SPARSE_COLUMNS]
    values = np.minimum(rows.select(commonest).dense(), projection.caps[commonest]) - projection.means[commonest]
    values *= projection.gains[commonest]
    return _beside_shuffles(values, np.arange(len(commonest)), views)


def neighbours_kept(points: Array, layout: Array) -> Kept:
    """For the same rows as the graph saw them, and as laid out."""
    near, wide = _near(len(points)), _WIDER * _near(len(points))
    neighbours, squares = np.argpartition(_squares(points), near - 1)[:, :near], _squares(layout)
    reach = np.partition(squares, wide - 1)[:, wide - 1, None]
    within, tied = (np.take_along_axis(mask, neighbours, axis=1) for mask in (squares < reach, squares == reach))
    # Where many rows share one place, those at the edge of the reach share the room that is left within it.
    room = (wide - np.sum(squares < reach, axis=1)) / np.sum(squares == reach, axis=1)
    return Kept(float(np.mean(within + tied * room[:, None])), near, wide, len(points))


def explained(points: Array, values: Array) -> float:
    """The share of a measurement's variance that the mean of each row's neighbours accounts for."""
    near = _near(len(points))
    predicted = values[np.argpartition(_squares(points), near - 1)[:, :near]].mean(axis=1)
    own = values[_probes(len(points))]
    return float(1 - np.mean((predicted - own) ** 2) / own.var()) if own.var() else 0.0


def _beside_shuffles(rows: Array, features: Array, views: Callable[[Array], list[Array]]) -> Structure:
    """Of the `views` of the rows, the one in which they stand out most from their shuffles counts."""
    random, numbers = (
        np.random.default_rng(0),
        np.tile(np.arange(len(rows), dtype=np.int32)[:, None], features.max() + 1),
    )
    shuffles = (
        np.take_along_axis(rows, random.permuted(numbers, axis=0)[:, features], axis=0)
        for _ in range(np.clip(_SHUFFLED_ROWS // len(rows), *_SHUFFLES))
    )
    contrasts = np.array([list(map(_contrast, views(each))) for each in chain([rows], shuffles)])
    usual = contrasts[1:].mean(axis=0)
    scores = np.divide(contrasts, usual, out=np.ones_like(contrasts), where=usual > 0)
    chance = 1 + np.maximum(_DEVIATIONS * scores[1:].std(axis=0, ddof=1), _LEAST_MARGIN)
    clearest = np.argmax(scores[0] / chance)
    return Structure(float(scores[0, clearest]), float(chance[clearest]))


def _contrast(points: Array) -> float:
    """The mean logarithm of the ratio of a row's squared distance to any other row, to that to its neighbours."""
    squares = _squares(points)
    others = squares[np.isfinite(squares)]
    if not (floor := _FINEST * np.median(others[:: len(squares)])) > 0:
        floor = _FINEST * others.mean() or 1.0  # most rows are equal
    nearest = np.partition(squares, _near(len(points)) - 1)[:, : _near(len(points))]
    return float(np.log(np.maximum(others, floor)).mean() - np.log(np.maximum(nearest, floor)).mean())


def _near(rows: int) -> int:
    return min(_NEAR, int(_NEAR_SHARE * rows))


def _probes(rows: int) -> Array:
    return np.linspace(0, rows - 1, min(_PROBES, rows)).astype(int)


def _squares(points: Array) -> Array:
    """(probes, rows) squared distances, with infinity from a probe to itself."""
    centred = points.astype(np.float64) - np.median(points, axis=0)
    probes = _probes(len(points))
    lengths = squared_norms(centred)
    squares: Array = np.maximum(lengths[probes, None] + lengths - 2 * centred[probes] @ centred.T, 0)
    squares[np.arange(len(probes)), probes] = np.inf
    return squares
