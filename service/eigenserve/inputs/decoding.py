"""The training rows in the user's columns. The bundle holds only their points, from which this finds the way back."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from eigenserve.arrays import Array, along
from eigenserve.inputs.checking import Encoder
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.inputs.projection import TOTAL_COUNT, Projection
from eigenserve.inputs.queries import Queries
from eigenserve.schema.names import vector_of
from eigenserve.wording.values import title_of

_SAMPLE_ROWS, _SAMPLE_VALUES = (200, 20_000), 2**22  # that show each column's range
_DIGITS = 3  # that are kept of a value, counted from its column's standard deviation
_WHOLE = 0.02  # how far float32 may leave a whole number from itself
_FEW_COLUMNS = 32  # so many mean something to their user even without names


class Decoder:
    """A *scaled* row is an encoded one after the preprocessing, but for its last steps: axes, and a learnt distance."""

    def __init__(self, encoder: Encoder, steps: Preprocessing, points: Callable[[Array], Array], size: int) -> None:
        """`points` gives any of the `size` plain points."""
        self.schema, self.encoding, self.steps = encoder.schema, encoder.encoding, steps
        self._points, self._size = points, size
        self.names = np.array([self.schema.name(at) for at in range(self.schema.width)], object)

    @cached_property
    def meaningful(self) -> bool:
        """False for the many axes of a vector, such as a sentence's."""
        items = sum(not isinstance(name, str) or vector_of(name) is not None for name in self.names)
        return items <= max(_FEW_COLUMNS, len(self.names) / 2)

    def scaled(self, ids: Array) -> Array:
        points, basis = self._points(ids), self.steps.basis
        return points if basis is None else points @ basis.T.astype(np.float32)

    @cached_property
    def sample(self) -> Array:
        """Some scaled training rows."""
        count = int(np.clip(_SAMPLE_VALUES // len(self.steps.center), *_SAMPLE_ROWS))
        return self.scaled(np.arange(0, self._size, 1 + self._size // count))

    def encoded(self, scaled: Array) -> Array:
        return self.steps.unshaped(scaled / self.steps.gain + self.steps.center)

    def values(self, scaled: Array) -> Array:
        """(rows, the user's columns): numbers, and for a category the position of its strongest value."""
        encoding, rows = self.encoding, self.encoded(scaled)
        if encoding.projection:
            return _unprojected(encoding.projection, rows)
        return self.of_encoded(rows)

    def column(self, scaled: Array, feature: int) -> Array:
        """`values[:, feature]`, without making all the others of a projection."""
        if not (projection := self.encoding.projection):
            return np.asarray(self.values(scaled)[:, feature])
        return np.asarray(_of_used(projection, self.encoded(scaled), projection.used == feature)[:, 0])

    def of_encoded(self, rows: Array) -> Array:
        if not (encoding := self.encoding).categories:
            return rows
        values = np.empty((len(rows), self.schema.width))
        values[:, encoding.numbers] = rows[:, : len(encoding.numbers)]
        for feature in self.schema.categories:
            values[:, feature] = rows[:, encoding.features == feature].argmax(axis=1)
        return values

    def rounded(self, values: Array, features: Array) -> Array:
        """`values` of those columns, with no more digits than the data has or a reader wants."""
        steps = self._steps.take(features)
        return np.asarray(
            np.where(steps < 1, np.rint(values / steps) / np.rint(1 / steps), np.rint(values / steps) * steps) + 0.0
        )

    def spelled(self, values: Array, features: Array) -> Array:
        """As objects, with a category's own text. `features` says whose each value is."""
        cells = values.astype(object)
        if self.schema.categories:
            starts, words = self._words
            worded = np.broadcast_to(starts.take(features), values.shape)
            cells[worded >= 0] = words[(worded + values)[worded >= 0].astype(int)]
        return cells

    def own(self, queries: Queries, features: Array) -> Array:
        """What each row held in its own (rows, any number) of columns, as objects. A gap is None."""
        cells = self.spelled(along(self.of_encoded(queries.as_sent), features).astype(np.float64), features)
        if queries.gaps is not None:
            cells[along(queries.gaps, features)] = None
        for row, texts in enumerate(() if queries.unseen is None else queries.unseen.tolist()):
            for feature, text in (texts or {}).items():
                cells[row, features[row] == feature] = text
        return cells

    def title(self, feature: int) -> str:
        return title_of(self.names[feature])

    @cached_property
    def _steps(self) -> Array:
        """(the user's columns,) the power of ten that each is rounded to. A column of whole numbers keeps to them."""
        values = self.values(self.sample[:: 1 + self.sample.shape[0] * self.schema.width // _SAMPLE_VALUES])
        low, high = np.quantile(values, [0.25, 0.75], axis=0)
        sizes = np.select(
            [high > low, np.ptp(values, axis=0) > 0], [high - low, values.std(axis=0)], np.abs(low) + (low == 0)
        )
        whole = (np.abs(values - np.rint(values)) < _WHOLE).all(axis=0) & (np.abs(values).max(axis=0) > 1 / 2)
        return np.where(
            whole, 1, 10 ** np.minimum(np.ceil(np.log10(sizes)) - _DIGITS, np.where(sizes < 1e9, 0, np.inf))
        )

    @cached_property
    def _words(self) -> tuple[Array, Array]:
        """All the categories' values end to end, and where each column's start. A number has −1."""
        starts, words = np.full(self.schema.width, -1), list[str]()
        for feature, kind in self.schema.categories.items():
            starts[feature] = len(words)
            words += kind.values
        return starts, np.array(words, object)


def _unprojected(projection: Projection, axes: Array) -> Array:
    # Of counts, the other genes get their usual ones, so that the total is a usual one.
    rows = np.tile(projection.shares * TOTAL_COUNT * (projection.normalisation == "counts"), (len(axes), 1))
    rows[:, projection.used] = _of_used(projection, axes, slice(None))
    return rows


def _of_used(projection: Projection, axes: Array, some: Array | slice) -> Array:
    values: Array = axes @ projection.basis[some].T / projection.gains[some] + projection.means[some]
    if projection.normalisation == "counts":
        return np.asarray(np.expm1(np.maximum(values, 0)))
    return np.square(np.maximum(values, 0)) if projection.normalisation == "hellinger" else values
