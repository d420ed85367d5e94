"""t-SNE (van der Maaten and Hinton, 2008) of given affinities. A place on the map is a complex number."""

import numpy as np
from scipy.sparse import csr_array, triu

from eigenserve.arrays import Array
from eigenserve_train.solvers.repulsion import Repulsion
from eigenserve_train.solvers.sparse import Matrix

_EARLY_STEPS, _EARLY_PULL = 50, 12.0  # first the clusters find their places,
_LATE_STEPS = 200  # and then they open out,
_LATE_PULL = {2000: 1.0, 50_000: 1.5}  # under a pull that keeps gaps between them, which more rows would fill
_EARLY_MOMENTUM, _LATE_MOMENTUM = 0.5, 0.9  # with more at first, the clusters swing about and end closer together
_GAIN_UP, _GAIN_DOWN = 0.2, 0.8  # a coordinate's steps grow while its force keeps its sign (Jacobs, 1988)
_LONGEST_STEP = 5.0  # a row that is flung further loses its neighbours
_FRESH_SIZE, _SETTLED_SIZE = 0.01, 15.0  # the start's RMS radius: next to nothing, or that of a finished layout
_JITTER = 1e-3  # of a layout's radius, before each phase, since rows at one spot would never part
_FARTHEST = 5.0  # times the start's radius: one remote row in the start must not stretch the grid


def optimise(affinities: Matrix, start: Array, seed: int, *, settled: bool) -> Array:
    """(n, 2). A `settled` start is an earlier layout, whose arrangement is kept."""
    start = start - start.mean(axis=0, dtype=np.float64)
    start /= np.sqrt(start.var(axis=0).sum()) or 1
    start = start.clip(-_FARTHEST, _FARTHEST) * (_SETTLED_SIZE if settled else _FRESH_SIZE)
    places, random = start[:, 0] + 1j * start[:, 1], np.random.default_rng(seed)
    edges = csr_array(triu(affinities, 1), dtype=np.float32)
    if not settled:
        places = _descend(edges, _shaken(places, random), _EARLY_PULL, _EARLY_STEPS, _EARLY_MOMENTUM)
    pull = float(np.interp(np.log(len(start)), np.log(list(_LATE_PULL)), list(_LATE_PULL.values())))
    places = _descend(edges, _shaken(places, random), pull, _LATE_STEPS, _LATE_MOMENTUM)
    return np.column_stack([places.real, places.imag]).astype(np.float64)


def attraction(edges: Matrix, places: Array) -> Array:
    """Σⱼ p q (zⱼ − zᵢ) for each row i, with q = 1 / (1 + |zᵢ − zⱼ|²). `edges` is the upper triangle of p."""
    apart = places.take(edges.indices)
    apart -= np.repeat(places, np.diff(edges.indptr))
    weights = np.abs(apart)
    weights *= weights
    weights += 1
    apart *= np.divide(edges.data, weights, out=weights)
    pulls = csr_array((apart, edges.indices, edges.indptr), shape=edges.shape)
    ones = np.ones_like(places)
    return np.asarray(pulls @ ones - ones @ pulls)


def _shaken(places: Array, random: np.random.Generator) -> Array:
    noise = random.normal(scale=_JITTER * (places.std() or 1), size=2 * len(places)).view(complex)
    return np.asarray(places + noise, np.complex64)


def _descend(edges: Matrix, places: Array, pull: float, steps: int, momentum: float) -> Array:
    """Gradient descent with momentum, at a rate of rows / pull (Belkina et al., 2019)."""
    repulsion, velocity, gains = Repulsion(), np.zeros_like(places), np.ones(2 * len(places), np.float32)
    for _ in range(steps):
        force = (pull * attraction(edges, places) + repulsion(places)).view(np.float32)
        gains = np.where(force * velocity.view(np.float32) > 0, gains + _GAIN_UP, gains * _GAIN_DOWN)
        velocity = momentum * velocity + (len(places) / pull * gains * force).view(np.complex64)
        velocity *= _LONGEST_STEP / np.maximum(np.abs(velocity), _LONGEST_STEP)
        places = places + velocity
    return np.asarray(places - places.mean())
