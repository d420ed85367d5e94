"""A method's embedding, in an old model's frame if there is one, and with the far groups set apart."""

from dataclasses import replace

import numpy as np

from eigenserve.engines.extensions import Shifted
from eigenserve_train.graphs.far_groups import shifts_apart
from eigenserve_train.methods.alignment import align
from eigenserve_train.methods.base import Embedding, Method, Problem


def fit_embedding(method: Method, problem: Problem) -> Embedding:
    if problem.precedent is None:
        embedding = method.embed(problem)
    else:
        dim = min(problem.dim + method.spare_dimensions, problem.corpus.size - 2)
        embedding = align(method.embed(replace(problem, dim=dim)), problem.precedent, problem.far)
    stays = method.is_layout or problem.textbook or not len(problem.far)
    return embedding if stays else _set_apart(embedding, problem)


def _set_apart(embedding: Embedding, problem: Problem) -> Embedding:
    far, old, coordinates = problem.far, problem.precedent, embedding.coordinates.copy()
    members = far.of_point >= 0
    shifts = np.zeros((len(far), coordinates.shape[1]), np.float32)
    for group in range(len(far)):
        if old and (known := far.of_point[old.ids] == group).any():  # it goes back to where it was
            shifts[group] = (old.coordinates[known] - coordinates[old.ids[known]]).mean(axis=0)
    coordinates[members] += shifts[far.of_point[members]]
    further = shifts_apart(coordinates, far, problem.seed)
    coordinates[members] += further[far.of_point[members]]
    shifts += further

    moved = shifts.any(axis=1)
    if not moved.any():
        return embedding
    rows = np.bincount(far.of_point[members])[moved].sum()
    problem.corpus.progress.note(
        f"{moved.sum()} small group(s), of {rows:,} rows in all, lie far from the rest, and are set apart."
    )
    assert not isinstance(embedding.extension, Shifted)
    renumbered = np.append(np.where(moved, np.cumsum(moved) - 1, -1), -1).astype(np.int32)
    of_point = None if far.by_balls else renumbered[far.of_point]
    extension = Shifted(embedding.extension, far.centres[moved], far.radii[moved], shifts[moved], of_point)
    return replace(embedding, coordinates=coordinates, extension=extension)
