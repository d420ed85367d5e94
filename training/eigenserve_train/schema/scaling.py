"""Which columns are in one unit, judged from their values. Each of the others is divided by its own spread."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from eigenserve.arrays import Array
from eigenserve.schema import Categories, Schema
from eigenserve.schema.names import vector_of

MISMATCH = float(np.sqrt(2))
"""The distance between two categories' indicators, in units of one indicator."""

_UNLIKE = 3.0  # a ratio of spreads or ranges above which two columns may well be in different units
_MANY_COLUMNS = 16  # so many are seldom of like range by chance
_NEARLY_ALL = 0.95  # of the columns. The few narrower ones are then dead pixels or dimensions, and no other unit
_LEAST_AXES, _STEPS = 4, (1 / 1.1, 5)  # of principal axes: how many in a row, and each one's spread over the next's


def infer_scales(rows: Array, spreads: Array, names: Sequence[str]) -> list[str]:
    """A word of the schema file for each column of numbers. `rows` is a sample without gaps."""
    series = np.full(len(spreads), -1)
    for number, members in enumerate([_like_pixels(rows), *_like_axes(rows, spreads), *_vectors(names)]):
        series[members] = number
    words = ["standard" if number < 0 else f"series {number}" for number in series.tolist()]
    shared = pooled(spreads, words)
    if not spreads.any() or shared.max() <= _UNLIKE * shared[shared > 0].min():
        return ["none"] * len(words)
    kept = {number: rank for rank, number in enumerate(np.unique(series[series >= 0]).tolist(), 1)}
    return [f"series {kept[number]}" if number in kept else "standard" for number in series.tolist()]


def pooled(spreads: Array, words: Sequence[object]) -> Array:
    """The columns of a series share their RMS spread."""
    shared, largest = spreads.copy(), spreads.max(initial=0)
    for series in {word for word in words if str(word).startswith("series")} if largest else ():
        members = np.array([word == series for word in words])
        shared[members] = (top := spreads[members].max()) * np.sqrt(np.mean((spreads[members] / (top or 1)) ** 2))
    return shared


def units(schema: Schema, spreads: Array) -> Array:
    """What each encoded column is divided by. A mismatch of categories weighs as a typical number's spread."""
    words = [kind.scale for kind in schema.column_types if not isinstance(kind, Categories)]
    own = spreads[: len(words)]
    divisors = [
        1.0 if word == "none" else word if isinstance(word, float) else spread
        for word, spread in zip(words, pooled(own, words), strict=True)
    ]
    unscaled = own[(own > 0) & np.array([word == "none" for word in words], bool)]
    mismatch = MISMATCH / (np.median(unscaled) if len(unscaled) else 1)
    for kind in schema.categories.values():
        divisors += [mismatch * (kind.scale if isinstance(kind.scale, float) else 1)] * len(kind.values)
    return np.array(divisors)


def _like_pixels(rows: Array) -> Array:
    """Many columns of like range. A pixel at the edge has a short range, but mostly rests where the others start."""
    low, high = rows.min(axis=0) / 2, rows.max(axis=0) / 2  # halved, so that the range is finite
    if np.count_nonzero(varies := high > low) < _MANY_COLUMNS:
        return np.empty(0, int)
    reach, typical = high - low, np.median((high - low)[varies])
    narrow = reach <= _UNLIKE * typical
    alike = narrow & (reach >= typical / _UNLIKE)
    if np.count_nonzero(alike) < max(_MANY_COLUMNS, np.count_nonzero(varies) / 2):
        return np.empty(0, int)
    resting = (low == np.median(low[alike])) & (np.mean(rows / 2 == low, axis=0) > 0.5)
    alike |= narrow & (resting | ~varies)
    return np.flatnonzero(narrow if alike.sum() >= _NEARLY_ALL * narrow.sum() else alike)


def _like_axes(rows: Array, spreads: Array) -> list[Array]:
    """Runs of centred columns whose spreads fall step by step, as principal components' do."""
    with np.errstate(all="ignore"):
        centred, steps = np.abs((rows / spreads).mean(axis=0)) < 0.5, spreads[:-1] / spreads[1:]
    follows = centred[:-1] & centred[1:] & (_STEPS[0] <= steps) & (steps <= _STEPS[1])
    runs = np.split(np.arange(len(spreads)), np.flatnonzero(~follows) + 1)
    return [run for run in runs if len(run) >= _LEAST_AXES and spreads[run[0]] > _UNLIKE * spreads[run[-1]]]


def _vectors(names: Sequence[str]) -> list[Array]:
    """A column that holds lists is an array, and an array is in one unit."""
    runs = groupby(range(len(names)), lambda at: vector_of(names[at]))
    return [np.array(list(run)) for vector, run in runs if vector is not None]
