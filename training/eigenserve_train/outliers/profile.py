"""Fitting the profile of the reference that the test for shift compares new rows with."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve.outliers.shift import CLIP, LEAST_UNIT, Profile, traits
from eigenserve_train.outliers.groups import Groups

_STRETCH, _LEAST_STRETCHES = 500, 16  # a series wanders for longer than its rows give each other away
_RANK_NOISE = 2.0  # two rows are often each other's nearest, so the ranks rest on half as many scores


def fit_profile(scaled: Array, p_value: Array, ids: Array, groups: Groups) -> Profile:
    """Of sampled rows, which are the points `ids`."""
    centre, unit = scaled.mean(axis=0), np.maximum(scaled.std(axis=0), LEAST_UNIT)
    found = traits((scaled - centre) / unit, p_value)
    means, variances = found.mean(axis=0, dtype=np.float64), found.var(axis=0, dtype=np.float64)

    stretch = max(groups.run, min(_STRETCH, groups.position.max() // _LEAST_STRETCHES)) if groups.reach else 1
    number = groups.position[ids] // stretch
    order = np.argsort(number, kind="stable")
    starts = np.flatnonzero(np.diff(number[order], prepend=-1))
    totals = np.add.reduceat(found[order] - means.astype(np.float32), starts)
    doubts = np.square(totals).sum(axis=0, dtype=np.float64) / len(found) ** 2 * len(starts) / max(len(starts) - 1, 1)

    # The screen knows these rows. On new ones the p-value is uniform, so that −log p is a clipped exponential.
    means[-1], variances[-1] = 1 - np.exp(-CLIP), 1.0
    doubts[-1] = max(doubts[-1], _RANK_NOISE * groups.copies / len(found))
    return Profile(centre, unit, means, variances, doubts, len(groups.position))
