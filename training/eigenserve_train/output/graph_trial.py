"""The trial of Nyström's error bars where only some pairs are known. A sample of the rows would have few edges.

So a few nodes are taken out of the whole graph. The rest is fitted again, and they are placed in that from their edges.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array
from eigenserve.engines.extensions import Kernel, Walk
from eigenserve.engines.nystrom import Nystrom
from eigenserve.errors import InputError
from eigenserve_train.graphs.base import Graph
from eigenserve_train.methods.alignment import affine_map
from eigenserve_train.methods.base import Embedding

Refit = Callable[[Array], tuple[Nystrom, Array, Callable[[Array], Array]]]
"""From some points to their own fit: its engine, its coordinates, and how other points become its queries."""

_TRIED_ROWS, _LEAST_ROWS = 2000, 10
_STEPS = 6  # of the walk. A node's absence is felt little farther off
_FITTED_ROWS = 20_000  # that the map between two fits is found on


def without_some(
    nystrom: Nystrom, embedding: Embedding, graph: Graph, share: float, refit: Refit, random: np.random.Generator
) -> tuple[Nystrom, Array, Array]:
    """An engine in the embedding's frame that lacks about this `share` of the points, and their queries and ids."""
    size, weights = nystrom.index.size, graph.weights.matrix
    kept = random.permutation(size) >= max(share * size, min(_LEAST_ROWS, size // _LEAST_ROWS))
    kept &= weights @ kept.astype(np.float32) > 0
    tried = random.permutation(np.flatnonzero(~kept & (weights @ kept.astype(np.float32) > 0)))[:_TRIED_ROWS]
    if not len(tried):
        raise InputError("there are too few rows")
    sample = np.flatnonzero(kept)[:: 1 + size // _FITTED_ROWS]
    if isinstance(extension := embedding.extension, (Kernel, Walk)):
        relaxed = replace(extension, values=_relaxed(weights, extension, kept, sample))
        return Nystrom(nystrom.index, nystrom.rule, relaxed).hiding(~kept), nystrom.index.points(tried), tried
    engine, coordinates, queries = refit(np.flatnonzero(kept))
    affine = affine_map(coordinates[:: 1 + size // _FITTED_ROWS], embedding.coordinates[sample])
    return Nystrom(engine.index, engine.rule, engine.extension.mapped(*affine)), queries(tried), tried


def _relaxed(weights: Array, extension: Kernel | Walk, kept: Array, sample: Array) -> Array:
    """The eigenvectors of the rest of the graph, by a few steps of its walk from those of the whole.

    Each step is mapped back onto the old values, which undoes its shrinking, and is then taken half-way.
    """
    bias = (extension.bias * kept)[:, None]
    totals, values = np.maximum(weights @ bias, np.finfo(np.float32).tiny), extension.values
    for _ in range(_STEPS):
        stepped = weights @ (bias * values) / totals
        matrix, shift = (each.astype(np.float32) for each in affine_map(stepped[sample], extension.values[sample]))
        values = (values + stepped @ matrix + shift) / 2
    return values
