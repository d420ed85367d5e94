"""Fitting the gate of a model of the user's own distances or graph, on rows that do not see their own groups."""

from typing import cast

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.links import links_of
from eigenserve.inputs.preprocessing import unit_length
from eigenserve.matrices import Matrix, with_values
from eigenserve.outliers.gate import Ranks
from eigenserve.outliers.links import Discord, LinkGate, remoteness
from eigenserve.search.given import Given
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.outliers.ranking import fit_ranks

_SCORED_ROWS, _SCORED_VALUES = (500, 4000), 2**25
_LEAST_SCORES = {"remoteness": 4, "discord": 50}  # distances vary smoothly, and the discords of a few edges do not
_WITHHELD_SHARE = 0.2  # of a graph's nodes, at most, are left out of its bearings
_AXES, _STEPS = 12, 8  # of the bearings. So many steps let a community of a million nodes show through its noise


def fit_link_gate(space: Given, groups: Groups, seed: int, *, of_graph: bool) -> LinkGate:
    random, count = np.random.default_rng(seed), int(np.clip(_SCORED_VALUES // space.width, *_SCORED_ROWS))
    ids, pairs, remote = random.permutation(space.size)[:count], cast(Matrix, space.pairs), None
    if not of_graph or np.ptp(pairs.data):
        ids = ids[groups.one_of_each_copy(ids)]
        links = np.concatenate([_as_new(space, ids[here], hidden) for here, hidden in groups.apart(ids)])
        remote = _ranks(remoteness(links), _LEAST_SCORES["remoteness"])
    if not of_graph:
        return LinkGate(remote, None, None)
    withheld = groups.folds(round(max(1 / _WITHHELD_SHARE, space.size / count)), seed)[0]
    bearings = _bearings(pairs, withheld, random)
    scores = Discord(bearings)(links_of(pairs[np.flatnonzero(withheld)[:count]]))
    discord = _ranks(scores, _LEAST_SCORES["discord"])
    return LinkGate(remote, discord, bearings if discord else None)


def _as_new(space: Given, ids: Array, hidden: Array) -> Array:
    """The links of those of the points that have any left."""
    links = space.hiding(hidden).visible(space.points(ids))
    return np.asarray(links[np.array([len(known) > 0 for known in links[:, 0]], bool)])


def _bearings(distances: Matrix, withheld: Array, random: np.random.Generator) -> Array:
    """Random directions after a few steps of the graph's walk, which makes those of nearby nodes alike.

    The embedding would not do: a training node has pulled its neighbours together there, and a new one has not. The
    `withheld` nodes here take their bearings from the others, and give none back.
    """
    weights = with_values(distances, ~withheld[distances.indices] / distances.data)
    totals = np.maximum(weights.sum(axis=1), np.finfo(np.float32).tiny)
    mass = (totals * ~withheld / (totals @ ~withheld)).astype(np.float32)
    bearings = random.standard_normal((len(totals), _AXES), np.float32)
    for _ in range(_STEPS):
        bearings = weights @ bearings / totals[:, None]
        bearings -= mass @ bearings
    return unit_length(bearings).astype(np.float32)


def _ranks(scores: Array, least: int) -> Ranks | None:
    return fit_ranks(scores) if len(scores) >= least and np.ptp(scores) > 0 else None
