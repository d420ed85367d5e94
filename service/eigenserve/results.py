"""What `Model` returns. Every array has one entry per input row, in order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import count
from typing import Any, Literal

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import needs_extra

EngineChoice = Literal["auto", "dnn", "nystrom"]
Metric = Literal["euclidean", "cosine"]
Change = Literal["values", "category", "gaps", "new category"]
Space = Literal["input", "embedding"]
Wanted = Literal["embedded", "by_engine", "prediction", "probabilities", "place", "neighbors"]
"""The parts of an `Answer`. The probabilities are a field of its prediction, which can be large."""

MAX_ERROR = 0.1
"""Above this expected error, `auto` answers by Nyström."""
FALSE_ALARMS = 0.01
"""A row whose p-value is at most this is an outlier."""
COVERAGE = 0.9
"""The share of rows whose interval should hold their measurement."""
NEIGHBORS = 10
"""The usual number of neighbours."""

ENGINES = ("dnn", "nystrom")
_NAMES = np.array(ENGINES)


class Result:
    """`index` is that of the pandas frame, or the obs names of the AnnData, that the rows came in. It may be absent."""

    __slots__ = ("index",)
    index: Any

    def to_frame(self) -> Any:
        """A pandas frame with a row for each, under that index."""
        present = {name: values for name, values in self._fields().items() if values is not None}
        return frame_of(present, getattr(self, "index", None))

    def _fields(self) -> dict[str, Any]:
        raise NotImplementedError


def frame_of(values: Any, index: Any) -> Any:
    with needs_extra("files", "to_frame"):
        import pandas as pd
    return pd.DataFrame(values, index=index)


def _spread(pattern: str, values: Array | None, names: Iterable[Any] | None = None) -> dict[str, Array]:
    """Each column of a matrix under a name of its own."""
    if values is None:
        return {}
    return {
        pattern.format(name): column
        for name, column in zip(count() if names is None else names, values.T, strict=False)
    }


def _named(result: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


@dataclass(slots=True)
class Embedded(Result):
    embeddings: Array  # (n, dim) float32
    expected_error: Array  # (n,) of the engine that answered, as a fraction of the embedding's spread
    outlier: Array  # (n,) bool
    engine_codes: Array  # (n,) uint8 positions in ENGINES
    filled: Array  # (n,) how many of the row's values were filled in
    p_value: Array | None  # (n,) the share of genuine new rows that are as unusual; None if the bundle has none

    @property
    def engines(self) -> Array:
        """(n,) "dnn" or "nystrom": the engine that answered."""
        return _NAMES.take(self.engine_codes)

    def count(self, engine: str) -> int:
        """How many rows that engine answered."""
        return self.engine_codes.tobytes().count(ENGINES.index(engine))

    def _fields(self) -> dict[str, Any]:
        others = _named(self, "expected_error", "outlier", "p_value", "filled")
        return _spread("dim_{}", self.embeddings) | {"engine": self.engines} | others


@dataclass(frozen=True)
class Timed:
    embeddings: Array
    seconds: float


@dataclass(frozen=True)
class Compared(Result):
    dnn: Timed
    nystrom: Timed
    distance: Array  # (n,) between the two answers
    cosine: Array  # (n,)
    outlier: Array
    nrmse: float  # of the network against Nyström
    speedup: float
    p_value: Array | None

    def _fields(self) -> dict[str, Any]:
        both = _spread("dnn_{}", self.dnn.embeddings) | _spread("nystrom_{}", self.nystrom.embeddings)
        return both | _named(self, "distance", "cosine", "outlier", "p_value")


@dataclass
class Neighbors(Result):
    rows: Array  # (n, k) positions in `Model.coordinates`
    ids: Array  # (n, k) text, or row numbers where `train` had no --id
    distances: Array  # (n, k), nearest first
    outlier: Array
    p_value: Array | None = None
    labels: Array | None = None  # (n, k)
    predicted: Array | None = None  # (n,) as in `Prediction`
    confidence: Array | None = None
    map: Array | None = None  # (n, 2) the place on the map
    cluster: Array | None = None  # (n,)
    filled: Array | None = None  # (n,) how many of the row's values were filled in

    def _fields(self) -> dict[str, Any]:
        own = (
            _named(self, "predicted", "confidence", "outlier", "p_value", "filled")
            | Place(self.map, self.cluster)._fields()
        )
        return (
            own | _spread("id_{}", self.ids) | _spread("distance_{}", self.distances) | _spread("label_{}", self.labels)
        )


@dataclass(slots=True)
class Prediction(Result):
    """Each row's label. An outlier has none: None for a class, or NaN for a measurement, and a confidence of 0."""

    predicted: Array  # (n,)
    confidence: Array  # (n,) the chance that the class is right, or 1 less the expected error over that of guessing
    outlier: Array
    p_value: Array | None
    filled: Array
    classes: Array | None = None  # (classes,) for the columns of the
    probabilities: Array | None = None  # (n, classes)
    low: Array | None = None  # (n,) a measurement's interval, unless the bundle is an older one
    high: Array | None = None

    def _fields(self) -> dict[str, Any]:
        own = _named(self, "predicted", "confidence", "low", "high", "outlier", "p_value", "filled")
        return own | _spread("probability_{}", self.probabilities, self.classes)


@dataclass(slots=True)
class Place(Result):
    """Each is None where the bundle has none."""

    map: Array | None = None  # (n, 2)
    cluster: Array | None = None  # (n,)

    def _fields(self) -> dict[str, Any]:
        return _spread("map_{}", self.map, "xy") | {"cluster": self.cluster}


@dataclass(slots=True)
class Answer(Result):
    """The parts that `Model.query` was asked for. The others are None."""

    embedded: Embedded | None = None
    by_engine: dict[str, Timed] | None = None  # each engine's coordinates for every row
    prediction: Prediction | None = None  # None too where the bundle has no labels
    place: Place | None = None
    neighbors: Neighbors | None = None

    @property
    def parts(self) -> list[Result]:
        return [part for part in (self.embedded, self.prediction, self.place, self.neighbors) if part is not None]

    def _fields(self) -> dict[str, Any]:
        found = {name: values for part in self.parts for name, values in part._fields().items() if values is not None}
        for engine, timed in (self.by_engine or {}).items():
            found |= _spread(engine + "_{}", timed.embeddings)
        return found


def joined(parts: Sequence[Any], rows: slice = slice(None)) -> Any:
    """One result from those of consecutive chunks, or the given `rows` of it. Seconds add up."""
    first = parts[0]
    if first is None:
        return None
    if isinstance(first, float):
        return sum(parts)
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)[rows]
    if isinstance(first, dict):
        return {name: joined([part[name] for part in parts], rows) for name in first}
    return type(first)(*(joined([getattr(part, field.name) for part in parts], rows) for field in fields(first)))


@dataclass(frozen=True)
class ShiftedColumn:
    """`mean` and `spread` are infinite or NaN where the reference did not vary."""

    column: str | int
    mean: float  # how far it moved, in the reference's standard deviations
    spread: float  # its standard deviation, as a multiple of the reference's
    kind: Change  # what changed: the column's values, or the share of rows with a category, a gap or a new category
    before: float  # that share in the reference, or the values' mean in the column's own units
    after: float  # and in these rows


@dataclass(frozen=True)
class Shift:
    """Of the rows as a group."""

    shifted: bool
    score: float  # the largest difference, as a multiple of what chance allows; above 1 is a shift
    columns: list[ShiftedColumn]  # those that moved most, worst first
    novel: bool  # the rows' p-values run low

    def to_frame(self) -> Any:
        """A pandas frame with a row for each of the `columns`."""
        named = {field.name: [getattr(each, field.name) for each in self.columns] for field in fields(ShiftedColumn)}
        return frame_of(named, None).set_index("column")
