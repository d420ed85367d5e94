"""The stage that adds a map and clusters to an embedding."""

from dataclasses import dataclass

from eigenserve.arrays import Array
from eigenserve.engines.extensions import Median
from eigenserve_train.config import Settings
from eigenserve_train.maps.clusters import find_clusters
from eigenserve_train.methods.base import Embedding, Problem
from eigenserve_train.methods.tsne import lay_out, lay_out_as_before


@dataclass(frozen=True)
class Drawing:
    map: Median | None
    clusters: Array | None  # (points,)


def draw(problem: Problem, embedding: Embedding, settings: Settings) -> Drawing:
    """`--no-map` skips the clusters too, unless their number is given."""
    problem = problem.placed_at(embedding.coordinates)
    clusters = find_clusters(problem, settings.clusters) if settings.map or settings.clusters else None
    return Drawing(_map(problem, embedding) if settings.map else None, clusters)


def _map(problem: Problem, embedding: Embedding) -> Median:
    if isinstance(embedding.extension, Median) and embedding.coordinates.shape[1] == 2:
        return embedding.extension  # it is a map already
    if problem.precedent and problem.precedent.map is not None:
        return lay_out_as_before(problem, problem.precedent.ids, problem.precedent.map)
    return lay_out(problem, embedding.coordinates)
