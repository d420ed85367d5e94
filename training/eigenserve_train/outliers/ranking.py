"""From the scores of withheld rows to the share of new rows that will score as high."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve.outliers.gate import Ranks

_TAIL_ROWS, _TAIL_SHARE = 20, 0.25  # the highest ranks are too noisy to use one by one
_LEAST_SHARE = 1e-9
_SHARES = np.concatenate([np.linspace(1, 0.125, 36), np.geomspace(0.1, _LEAST_SHARE, 65)])  # 0.01 is among them
_LEAST_STEP = 1e-9  # between knots, relative to the scores


def fit_ranks(scores: Array) -> Ranks:
    """The scores' own quantiles, and past the last few an exponential tail, so that a far row gets a low share."""
    ordered, count = np.sort(scores), len(scores)
    tail = int(np.clip(_TAIL_SHARE * count, 1, _TAIL_ROWS))
    start, start_share = ordered[-tail - 1], (tail + 1) / (count + 1)
    decay = np.median(ordered[-tail:] - start) / np.log(2)  # by the median, which one wild row cannot move
    within = np.quantile(ordered, 1 - _SHARES, method="weibull")
    knots = np.where(start_share <= _SHARES, within, start + decay * np.log(start_share / _SHARES))
    rising = _LEAST_STEP * (np.abs(knots).max() or 1) * np.arange(len(knots))  # tied scores must not tie the knots
    return Ranks(knots + rising, _SHARES)
