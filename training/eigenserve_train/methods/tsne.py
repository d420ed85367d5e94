"""t-SNE on the graph, started from its eigenvectors. Every bundle's map is laid out the same way."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import orthogonal_procrustes

from eigenserve.arrays import Array, squared_norms
from eigenserve.engines.extensions import Median
from eigenserve.engines.extensions.median import NEIGHBORS
from eigenserve.errors import InputError
from eigenserve_train.graphs import GraphKind
from eigenserve_train.graphs.far_groups import shifts_apart
from eigenserve_train.graphs.thinned import nearest_of
from eigenserve_train.methods.base import Embedding, Method, Problem
from eigenserve_train.methods.laplacian import Laplacian
from eigenserve_train.solvers.tsne import optimise

_START_AXES, _LATER_AXES = 6, 0.1  # coordinates past the second tell apart, faintly, what the first two do not
_REACH = 3.0  # times the usual distance on the map between neighbours in the graph
_REACH_ROWS = 5000  # that it is measured on


@dataclass(frozen=True)
class Tsne(Method):
    name = "tsne"
    default_dim = 2
    spare_dimensions = 0
    distributed = True
    is_layout = True

    def check(self, graph: GraphKind, dim: int) -> None:
        if dim != self.default_dim:
            raise InputError("--method tsne gives 2 dimensions; leave --dim out")

    def embed(self, problem: Problem) -> Embedding:
        if problem.precedent:
            layout = lay_out_as_before(problem, problem.precedent.ids, problem.precedent.coordinates)
        else:
            axes = min(_START_AXES, int(problem.graph.mainland.sum()) - 2)
            leading = Laplacian().embed(replace(problem, dim=axes)).coordinates
            layout = lay_out(problem.placed_at(leading), leading)
        return Embedding(layout.values, layout, [], 0.0, layout.values.mean(axis=0, dtype=np.float64))


def lay_out(problem: Problem, coordinates: Array) -> Median:
    """A layout that starts from the leading `coordinates`."""
    leading = coordinates[problem.thinned.ids, :_START_AXES].astype(np.float64)
    mixing = _LATER_AXES * np.random.default_rng(problem.seed).normal(size=(leading.shape[1], 2))
    mixing[:2] = np.eye(2)[: len(mixing)]
    layout = optimise(problem.thinned.affinities, leading @ mixing, problem.seed, settled=False)
    return _completed(problem, layout)


def lay_out_as_before(problem: Problem, ids: Array, places: Array) -> Median:
    """A layout that starts from, and is then turned and scaled onto, the `places` that an old map gives `ids`."""
    start = places[nearest_of(problem.corpus, ids)]
    problem = problem.placed_at(start) if problem.leading is None else problem
    start = start[problem.thinned.ids].astype(np.float64)
    layout = optimise(problem.thinned.affinities, start, problem.seed, settled=True)
    layout -= layout.mean(axis=0)
    rotation, agreement = orthogonal_procrustes(layout, start - start.mean(axis=0))
    return _completed(problem, layout @ rotation * (agreement / squared_norms(layout).sum()) + start.mean(axis=0))


def median_of(values: Array, neighbors: Array) -> Median:
    """The extension that passes through a map's `values`, given the graph's lists."""
    some = slice(None, None, 1 + len(values) // _REACH_ROWS)
    squares = squared_norms(values[neighbors[some, :NEIGHBORS]] - values[some, None])
    return Median(values, _REACH * float(np.sqrt(np.median(squares))))


def _completed(problem: Problem, layout: Array) -> Median:
    """The thinned graph's layout, with every other point placed and the far groups moved out."""
    thinned, far, layout = problem.thinned, problem.far, layout.astype(np.float32)
    values = thinned.completed(layout, median_of(layout, thinned.neighbors).among)
    values[far.of_point >= 0] += shifts_apart(values, far, problem.seed)[far.of_point[far.of_point >= 0]]
    return median_of(values, problem.graph.neighbors)
