"""Numbers that plainly stand for a gap, such as −999 among temperatures."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import product

import numpy as np

from eigenserve.arrays import Array
from eigenserve.schema.spelling import text_of

_NINES = re.compile(r"-?99+(\.9+)?")
_LEAST_ROWS = 3  # fewer equal values may be real, unless another column has shown them to be a marker
_FAR, _VARIED = 10, 10  # any number is a marker so many times the others' range from them, if they take so many values
_AT_EACH_END = 2  # markers, such as −999 for missing and −888 for refused


def find_markers(
    sample: Array, low: Array, high: Array, features: Iterable[int], whole: Callable[[int], Array]
) -> dict[int, dict[str, int]]:
    """For each feature that has any, its markers and their counts.

    `low` and `high` are the whole columns' extremes. With the `sample`, they show which columns to read `whole`.
    """
    sample = sample.astype(np.result_type(sample.dtype, np.float32), copy=False)
    inside = (sample > low) & (sample < high)
    with np.errstate(all="ignore"):
        inner_low, inner_high = (
            sample.min(0, where=inside, initial=np.inf),
            sample.max(0, where=inside, initial=-np.inf),
        )
        far = np.maximum(inner_low - low, high - inner_high) > _FAR * (inner_high - inner_low)
    far &= inner_low < inner_high
    suspects = [
        at
        for at in features
        if far[at] or _is_nines(sample.dtype.type(low[at])) or _is_nines(sample.dtype.type(high[at]))
    ]
    counted = {at: _extremes(whole(at)) for at in suspects}
    known = {text for values, counts in counted.values() for text in _markers(values, counts, ())}
    return {at: found for at, (values, counts) in counted.items() if (found := _markers(values, counts, known))}


def _extremes(column: Array) -> tuple[Array, Array]:
    """Its distinct values in order, and their counts. The middle of a long list is summed into one."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) <= 2 * (ends := _VARIED + _AT_EACH_END):
        return values, counts
    starts = np.r_[:ends, len(values) - ends : len(values)]
    return values[starts], np.add.reduceat(counts, starts)


def _markers(values: Array, counts: Array, known: Collection[str]) -> dict[str, int]:
    """The most values at the two ends that each stand apart from all the rest, which are most rows."""
    for below, above in sorted(product(range(_AT_EACH_END + 1), repeat=2), key=sum, reverse=True):
        stop = len(values) - above
        if stop - below < 2 or 2 * counts[below:stop].sum() <= counts.sum():
            continue
        rest, ends = values[below:stop].astype(float), [*range(below), *range(stop, len(values))]
        repeated = all(counts[at] >= _LEAST_ROWS or text_of(values[at]) in known for at in ends)
        if repeated and all(_stands_apart(values[at], rest) for at in ends):
            return {text_of(values[at]): int(counts[at]) for at in ends}
    return {}


def _stands_apart(value: np.floating, rest: Array) -> bool:
    low, high = float(rest[0]), float(rest[-1])
    distance = max(low - float(value), float(value) - high)
    if _is_nines(value):
        return distance > high - low or float(value) < 0 <= low
    return bool(value != 0) and len(rest) > _VARIED and distance > _FAR * (high - low)


def _is_nines(value: np.floating) -> bool:
    return _NINES.fullmatch(text_of(value)) is not None
