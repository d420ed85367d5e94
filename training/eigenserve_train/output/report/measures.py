"""Whether the data has any structure, and whether a layout of it is faithful, as measured on a sample.

A graph can be built on pure noise, and embedded without an error, so no figure of the fit itself can tell.
"""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.inputs.preprocessing import Preprocessing

LEAST_ROWS = 50
"""Among fewer, chance alone makes structure."""

_SAMPLE_ROWS, _SAMPLE_VALUES = 1000, 2**22  # the most that are measured on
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
    random = np.random.default_rng(0)

    def shuffled() -> Array:
        orders = random.permuted(np.tile(np.arange(len(rows))[:, None], features.max() + 1), axis=0)
        return np.take_along_axis(rows, orders[:, features], axis=0)

    def contrasts(encoded: Array) -> list[float]:
        # A few principal axes may bring out what many columns drown, or lose what they show.
        scaled = preprocessing.scale(encoded)
        return [_contrast(scaled), *([] if preprocessing.basis is None else [_contrast(scaled @ preprocessing.basis)])]

    shuffles = np.clip(_SHUFFLED_ROWS // len(rows), *_SHUFFLES)
    found = np.array([contrasts(rows), *(contrasts(shuffled()) for _ in range(shuffles))])
    usual = found[1:].mean(axis=0)
    scores = np.divide(found, usual, out=np.ones_like(found), where=usual > 0)
    chance = 1 + np.maximum(_DEVIATIONS * scores[1:].std(axis=0, ddof=1), _LEAST_MARGIN)
    clearest = np.argmax(scores[0] / chance)
    return Structure(float(scores[0, clearest]), float(chance[clearest]))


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
