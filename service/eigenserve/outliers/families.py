"""Which rows of a sample belong to one family, and so say less about a shift than as many separate rows.

Real rows often come in families, such as the hundreds of packages that are built from one source. One large family
moves a sample's means as a shift would, and it may turn up among the new rows or in the reference alone. So families
are looked for in both, each time the two are compared.
"""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, squared_norms

_NEAR_SHARE = 0.01  # of the reference, that lies within a typical row's reach
_PROBES = 200  # rows on which that reach is measured
_CHANCE = 0.01  # that a row of the reference has so many relatives by luck
_ROUNDING = 1e-5  # of a row's squared length: what float32 may lose, so that a tie does not pass for nearer


@dataclass(frozen=True)
class Relatives:
    """Pairs of rows within one sample. Each is listed both ways."""

    ends: Array  # (2, pairs) the rows' numbers
    squares: Array  # (pairs,) their squared distances, rounded up

    @classmethod
    def within(cls, points: Array, reach: float) -> "Relatives":
        squares = _squares(points, points, 1 + _ROUNDING)
        np.fill_diagonal(squares, np.inf)
        near = np.flatnonzero(squares < reach)
        return cls(np.array(np.divmod(near, len(points)), np.int32), squares.ravel()[near])

    def where(self, kept: Array) -> "Relatives":
        return Relatives(self.ends[:, kept], self.squares[kept])

    def nearer_than(self, limits: Array) -> "Relatives":
        """`limits` has a squared distance for each row."""
        return self.where(self.squares < limits[self.ends].min(axis=0))

    def covariance(self, centred: Array) -> Array:
        """What the pairs add to the variance of each column's mean: Σ eᵢeⱼ / n², with e the `centred` rows."""
        paired = np.bincount(self.ends.ravel(), minlength=len(centred)) > 0
        rows = centred[paired]
        links = np.zeros((len(rows), len(rows)), np.float32)
        links[*(np.cumsum(paired) - 1)[self.ends]] = 1
        return np.asarray(np.maximum(np.sum(rows * (links @ rows), axis=0), 0) / len(centred) ** 2)


class Families:
    """Two rows are relatives if they are near each other, and nearer than either is to any row of the other sample.

    Rows of a class that both samples have fail the second condition. The first keeps a sample that has moved as a
    whole from being one family: each of its rows has only about 1% of the others within reach.
    """

    def __init__(self, points: Array) -> None:
        """`points` is a random sample of the reference's rows."""
        self.points, self._means, self._spreads = points, points.mean(axis=0), points.std(axis=0)
        reaches = np.quantile(_squares(points[:_PROBES], points), _NEAR_SHARE, axis=1, method="higher")
        self._reach = float(np.median(reaches))
        self._near = Relatives.within(points, self._reach)

    def beside(self, new: Array) -> tuple[Relatives, Relatives]:
        """The relatives among the `new` points, and those among the reference's."""
        # A change of level or scale must not make families of the rows that it moves, or that it leaves behind. So the
        # new rows are also restored to the reference's means and spreads, in each column that varies.
        spreads = new.std(axis=0)
        gains = np.divide(self._spreads, spreads, out=np.ones_like(spreads), where=spreads > _ROUNDING * self._spreads)
        restored = (new - new.mean(axis=0)) * gains + self._means
        across = np.minimum(_squares(new, self.points), _squares(restored, self.points))
        theirs = Relatives.within(restored, self._reach).nearer_than(across.min(axis=1))
        ours = self._near.nearer_than(across.min(axis=0))
        # Beside few new rows, any row of the reference has some such relatives. The profile knows its small families.
        sizes = np.bincount(ours.ends[0], minlength=len(self.points))
        crowded = sizes * np.log1p(len(new) / len(self.points)) > -np.log(_CHANCE)
        return theirs, ours.where(crowded[ours.ends].all(axis=0))


def _squares(rows: Array, others: Array, rounding: float = 1.0) -> Array:
    squares: Array = rows @ (-2 * others.T)
    squares += rounding * squared_norms(others)
    squares += rounding * squared_norms(rows)[:, None]
    return squares
