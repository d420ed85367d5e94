"""Whether a layout of the rows is faithful, as measured on a sample, and the distances that such measures share."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.search.space import NOWHERE, Space

LEAST_ROWS = 50
"""Among fewer, chance alone makes patterns."""

_SAMPLE_ROWS, _SAMPLE_VALUES = 1000, 2**22  # the most that are measured on
_PROBES = 400  # of the sample's rows, whose neighbours among all of them are looked at
_NEAR, _NEAR_SHARE = 10, 0.05  # a row's neighbours: this many, unless that is more than this share of the sample
_WIDER = 5  # a neighbour is kept if it is among this many times as many in the layout
_LINKED_SHARE = 0.2  # of the rows. Within a community, a graph's edges are often as good as random
_ROUNDING = 1e-13  # of a row's squared length: a smaller squared distance is lost in float64's rounding


@dataclass(frozen=True)
class Kept:
    """The `share` of a row's `near` nearest, among `rows`, that stay among its `wide` nearest in a layout."""

    share: float
    near: int
    wide: int
    rows: int
    of_all: bool = False  # the nearest are among all the rows

    @property
    def chance(self) -> float:
        return self.wide / self.rows


def sample_size(width: int) -> int:
    return int(np.clip(_SAMPLE_VALUES // width, LEAST_ROWS, _SAMPLE_ROWS))


def neighbours_kept(points: Array, layout: Array) -> Kept:
    """For the same rows as the graph saw them, and as laid out."""
    near, probes = near_count(len(points)), probes_of(len(points))
    neighbours = np.argpartition(squares_from(points, probes), near - 1)[:, :near]
    kept = np.take_along_axis(among_nearest(squares_from(layout, probes), _WIDER * near), neighbours, axis=1)
    return Kept(float(kept.mean()), near, _WIDER * near, len(points))


def links_kept(space: Space, layout: Array) -> Kept:
    """For a given graph or distances. A sample would hold few neighbours, so it is only what they are ranked among."""
    sample = np.random.default_rng(0).permutation(space.size)[:_SAMPLE_ROWS]
    probes, near = sample[:_PROBES], near_count(space.size)
    found = space.search(space.points(probes), near + 1)
    wide = int(_LINKED_SHARE * len(sample))
    reach = np.partition(squares_from(layout[sample], np.arange(len(probes))), wide - 1)[:, wide - 1, None]
    squares = squared_norms(layout[found.ids[:, 1:]] - layout[probes, None])
    known = found.distances[:, 1:] < NOWHERE
    return Kept(
        float(np.mean(((squares <= reach) & known).sum(axis=1) / known.sum(axis=1))), near, wide, len(sample), True
    )


def among_nearest(squares: Array, count: int) -> Array:
    """1 for each row's `count` least. Where several tie at the edge, they share the room that is left."""
    reach = np.partition(squares, count - 1)[:, count - 1, None]
    within, tied = squares < reach, squares == reach
    return np.asarray(within + tied * ((count - within.sum(axis=1)) / tied.sum(axis=1))[:, None])


def near_count(rows: int) -> int:
    return int(np.clip(_NEAR_SHARE * rows, 1, _NEAR))


def probes_of(rows: int) -> Array:
    return np.linspace(0, rows - 1, min(_PROBES, rows)).astype(int)


def squares_from(points: Array, probes: Array) -> Array:
    """(probes, rows) squared distances: 0 between equal rows, and infinity from a probe to itself."""
    centred = np.subtract(points, np.median(points[probes], axis=0), dtype=np.float64)
    lengths = squared_norms(centred)
    squares: Array = centred[probes] @ centred.T
    squares *= -2
    squares += lengths
    squares += lengths[probes, None]
    squares[squares <= _ROUNDING * lengths[probes, None]] = 0
    squares[np.arange(len(probes)), probes] = np.inf
    return squares
