"""What `Model` returns. Every array has one entry per input row, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from eigenserve.arrays import Array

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


@dataclass(slots=True)
class Embedded:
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


@dataclass(frozen=True)
class Timed:
    embeddings: Array
    seconds: float


@dataclass(frozen=True)
class Compared:
    dnn: Timed
    nystrom: Timed
    distance: Array  # (n,) between the two answers
    cosine: Array  # (n,)
    outlier: Array
    nrmse: float  # of the network against Nyström
    speedup: float
    p_value: Array | None


@dataclass
class Neighbors:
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


@dataclass(slots=True)
class Prediction:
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


@dataclass(slots=True)
class Place:
    """Each is None where the bundle has none."""

    map: Array | None = None  # (n, 2)
    cluster: Array | None = None  # (n,)


@dataclass(slots=True)
class Answer:
    """The parts that `Model.query` was asked for. The others are None."""

    embedded: Embedded | None = None
    by_engine: dict[str, Timed] | None = None  # each engine's coordinates for every row
    prediction: Prediction | None = None  # None too where the bundle has no labels
    place: Place | None = None
    neighbors: Neighbors | None = None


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
