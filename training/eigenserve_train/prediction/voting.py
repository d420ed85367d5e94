"""Choosing the vote's breadth on trials, and calibrating it there.

The loss is the squared error of the prediction. For classes that is the Brier score, which is least for true
probabilities.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from eigenserve.arrays import Array, rms, squared_norms
from eigenserve.prediction.tally import Tally, ValueTally
from eigenserve.prediction.vote import ClassVote, Kernel, Poll, ValueVote, Vote, sharpened, spreads, trust
from eigenserve.results import joined
from eigenserve_train.prediction.trials import BREADTHS, Trial

KERNELS = tuple(Kernel(*each) for each in product(BREADTHS, (1, 2), (False, True), (False, True)))
"""The narrowest first."""
AS_GOOD = 0.002
"""Of guessing's loss. A narrower vote or a simpler distance that is so nearly the best is taken, since it is faster."""

_DOUBTS = np.geomspace(1e-5, 1e3, 25)
_SHAPES = list(product((0.0, 0.05, 0.2, 0.5), np.geomspace(2**-0.5, 4, 11).tolist()))  # evenness, sharpness
_FLOORS = np.geomspace(0.003, 30, 9)  # times the mean squared error
_SHARES = np.concatenate([np.linspace(0, 0.98, 50), [0.99, 0.995, 0.999, 1]])
_EXACT = 1e-12  # a mean squared error, of the label's variance, that stands for none


def choose_kernel(trials: Sequence[Trial], tally: Tally, kernels: Sequence[Kernel] = KERNELS) -> tuple[Kernel, Array]:
    """Also returns its loss on each row of the trials."""
    kernels = [each for each in kernels if tally.independence is not None or not each.by_groups]
    truth = _truth(trials, tally)
    losses = [_least_loss(_poll(trials, kernel, tally), truth, tally)[1] for kernel in kernels]
    means, guessing = np.mean(losses, axis=1), guessing_loss(trials, tally)
    breadth = kernels[int(np.argmax(means <= means.min() + AS_GOOD * guessing))].breadth
    best = int(np.argmin(np.where([kernel.breadth == breadth for kernel in kernels], means, np.inf)))
    return kernels[best], losses[best]


def fit_vote(
    trials: Sequence[Trial], tally: Tally, kernels: Sequence[Kernel] = KERNELS, *, calibrated: bool = True
) -> Vote:
    """A vote that is not `calibrated` is quicker to fit, and only good for its winner."""
    kernel, truth = choose_kernel(trials, tally, kernels)[0], _truth(trials, tally)
    poll = _poll(trials, kernel, tally)
    if isinstance(tally, ValueTally):
        return _with_intervals(kernel, poll, *_least_loss(poll, truth, tally))
    shapes = _SHAPES if calibrated else [(0.0, 1.0)]
    fits = [_least_loss(Poll(sharpened(poll.means, *shape), poll.weight), truth, tally) for shape in shapes]
    best = int(np.argmin([losses.mean() for _, losses in fits]))
    return ClassVote(kernel, fits[best][0], *shapes[best])


def guessing_loss(trials: Sequence[Trial], tally: Tally) -> float:
    return float(squared_norms(_truth(trials, tally)).mean())


def _with_intervals(kernel: Kernel, poll: Poll, doubt: float, losses: Array) -> ValueVote:
    """Split conformal prediction, with the floor under which the errors are likeliest by Laplace's law."""
    errors, floors = np.sqrt(losses), _FLOORS * max(losses.mean(), _EXACT)
    tried = [spreads(poll, floor) for floor in floors]
    best = int(np.argmin([np.log(each).mean() + np.log(np.mean(errors / each) + _EXACT) for each in tried]))
    errors /= tried[best]
    knots = np.quantile(errors, _SHARES, method="weibull")
    return ValueVote(kernel, doubt, float(floors[best]), rms(errors), _SHARES, knots)


def _poll(trials: Sequence[Trial], kernel: Kernel, tally: Tally) -> Poll:
    poll: Poll = joined([trial.poll(kernel, tally) for trial in trials])
    return poll


def _truth(trials: Sequence[Trial], tally: Tally) -> Array:
    return _from_overall(tally.vectors(np.hstack([trial.labels for trial in trials])), tally)


def _from_overall(vectors: Array, tally: Tally) -> Array:
    """A measurement's square is only for its interval."""
    return np.asarray(vectors[:, :1] if isinstance(tally, ValueTally) else vectors - tally.overall)


def _least_loss(poll: Poll, truth: Array, tally: Tally) -> tuple[float, Array]:
    """The best doubt, and each row's ‖trust · vote − truth‖² with it."""
    voted, trusted = _from_overall(poll.means, tally), trust(poll, _DOUBTS)
    added = trusted * (trusted * squared_norms(voted)[:, None] - 2 * np.vecdot(voted, truth)[:, None])
    best = int(added.mean(axis=0).argmin())
    return float(_DOUBTS[best]), np.maximum(added[:, best] + squared_norms(truth), 0)
