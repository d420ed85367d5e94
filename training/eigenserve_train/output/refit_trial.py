"""The level of Nyström's error bars, measured by fitting some of the rows with and without a few others.

A row's error bar is its neighbours' scatter times one factor. The factor depends on the data and the method, and little
on the number of rows, so a small reference stands in for a large one.
"""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array, rms
from eigenserve.cpus import available_cpus, in_chunks
from eigenserve.engines.attachment import KnnRule
from eigenserve.engines.extensions import Median
from eigenserve.engines.nystrom import Nystrom
from eigenserve.errors import EigenserveError, InputError
from eigenserve.search.index import Index
from eigenserve_train.config import Settings
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Threads
from eigenserve_train.graphing import Joined
from eigenserve_train.graphs.far_groups import find_far_groups
from eigenserve_train.linking import Linked
from eigenserve_train.methods.alignment import affine_map
from eigenserve_train.methods.base import Embedding, Problem
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.output.breadth import Thorough
from eigenserve_train.output.graph_trial import without_some
from eigenserve_train.search.corpus import Corpus

ADDED = 0.02
"""A refit has this share of new rows, as in the benchmarks of fidelity."""
UNMEASURED = 2.0
"""The factor where no trial can be fitted. Measured ones run from about 0.2 to this."""

_KNOWN_ROWS, _KNOWN_SHARE = 4096, 0.8  # the most that the small reference takes
_REFITS = {"quick": 2, "normal": 6, "high": 10}
_HIDDEN_ROWS = 1000  # that are tried where there is nothing to refit
_ROWS_PER_DIMENSION = 3  # with fewer, the map between two fits would follow their noise


@dataclass(frozen=True)
class _Fit:
    """A small exact embedding."""

    nystrom: Nystrom
    coordinates: Array  # in the order in which its points were given
    spread: float
    queries: Callable[[Array], Array]  # as in `Part`


def error_factor(
    nystrom: Nystrom,
    embedding: Embedding,
    joined: Joined | Linked,
    settings: Settings,
    folder: Path,
    progress: Progress,
) -> float:
    """A row's error over its scatter, where the search misses nothing."""
    random, corpus = np.random.default_rng(settings.seed), joined.corpus

    def refit(ids: Array) -> tuple[Nystrom, Array, Callable[[Array], Array]]:
        small = _fit(
            corpus,
            ids,
            min(settings.dimensions + settings.method.spare_dimensions, len(ids) // _ROWS_PER_DIMENSION),
            settings,
            folder,
        )
        return small.nystrom, small.coordinates, small.queries

    try:
        if isinstance(embedding.extension, Median) or embedding.carried:
            errors, scatters = from_their_places(nystrom, embedding, joined.groups, random)
        elif corpus.vectors:
            errors, scatters = _from_refits(corpus, joined.groups, settings, folder, random)
        else:
            rest, queries, ids = without_some(nystrom, embedding, joined.graph, ADDED, refit, random)
            errors, scatters = _compared(rest, queries, embedding.coordinates[ids]) / embedding.spread
    except EigenserveError as error:
        progress.note(f"Nyström's error bars are a cautious guess, since a trial fit failed: {error}.")
        return UNMEASURED
    # A few rows make most of the mean square, so a small trial usually finds too little. One standard error is added.
    squares, stated = np.minimum(errors, 1) ** 2, rms(np.minimum(scatters, 1))
    return float(np.sqrt(squares.mean() + squares.std() / np.sqrt(len(squares))) / stated) if stated else UNMEASURED


def from_their_places(
    nystrom: Nystrom, embedding: Embedding, groups: Groups, random: np.random.Generator
) -> tuple[Array, Array]:
    """A map is not refitted. Its rows are placed without their groups, and compared with where the map has them."""
    ids, found = random.permutation(nystrom.index.size)[:_HIDDEN_ROWS], []
    for here, hidden in groups.apart(ids):
        found.append(
            _compared(nystrom.hiding(hidden), nystrom.index.points(ids[here]), embedding.coordinates[ids[here]])
        )
    errors, scatters = np.hstack(found) / embedding.spread
    return errors, scatters


def _from_refits(
    corpus: Corpus, groups: Groups, settings: Settings, folder: Path, random: np.random.Generator
) -> tuple[Array, Array]:
    """The small reference is whole groups. Each refit adds rows from all over the others."""
    turn = random.permutation(groups.number.max() + 1)[groups.number]
    last = np.sort(turn)[min(_KNOWN_ROWS, int(_KNOWN_SHARE * len(turn)))]
    chosen = turn < max(last, turn.min() + 1)
    known = np.sort(random.permutation(np.flatnonzero(chosen))[:_KNOWN_ROWS])
    others, count = random.permutation(np.flatnonzero(~groups.related(chosen))), int(np.ceil(ADDED * len(known)))
    most = len(known) // _ROWS_PER_DIMENSION
    if not (most > 1 and len(others)):
        raise InputError("there are too few rows")
    refits = 1 if settings.method.slow or settings.graph.slow else _REFITS[settings.effort]
    added = [others[at : at + count] for at in range(0, min(len(others), refits * count), count)]

    def fit(which: slice) -> _Fit:
        """First the small reference, and then each refit, with spare dimensions."""
        ids, dim = known, settings.dimensions
        if which.start:
            ids, dim = np.concatenate([known, added[which.start - 1]]), dim + settings.method.spare_dimensions
        return _fit(corpus, ids, min(dim, most), settings, folder, len(known))

    small, *refitted = in_chunks(fit, 1 + len(added), 1, available_cpus())
    engine, found = small.nystrom, []
    if isinstance(engine.rule, KnnRule) and isinstance(engine.index, Index):
        engine = Nystrom(engine.index, Thorough.of(engine.rule), engine.extension)
    for ids, refit in zip(added, refitted, strict=True):
        matrix, shift = affine_map(refit.coordinates[: len(known)], small.coordinates)
        truth = refit.coordinates[len(known) :] @ matrix + shift
        found.append(_compared(engine, small.queries(ids), truth))
    errors, scatters = np.hstack(found) / small.spread
    return errors, scatters


def _compared(nystrom: Nystrom, points: Array, truth: Array) -> Array:
    """(2, n): the distances of Nyström's answers from the truth, and their scatters."""
    placed = nystrom.extension.extend(nystrom.rule, nystrom.index, points)
    return np.stack([np.linalg.norm(placed.coordinates - truth, axis=1), placed.scatter()])


def _fit(whole: Corpus, ids: Array, dim: int, settings: Settings, parent: Path, known: int | None = None) -> _Fit:
    """Of the points `ids`, with no more neighbours than the first `known` of them allow."""
    k = min(settings.k, (known or len(ids)) - 2)
    with closing(Threads(1)) as workers:
        part = whole.part(ids, k, settings.seed, Path(tempfile.mkdtemp(dir=parent)), workers)
        corpus, graph = part.corpus, settings.joining.build(part.corpus, k)
        far = find_far_groups(graph, corpus)
        embedding = settings.method.embed(Problem(graph, corpus, dim, settings.seed, 1.0, far, None, settings.textbook))
    engine = Nystrom(corpus.index, graph.rule, embedding.extension)
    return _Fit(engine, embedding.coordinates[np.argsort(corpus.order)], embedding.spread, part.queries)
