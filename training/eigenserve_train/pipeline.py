"""rows → preprocess → graph → exact embedding → map, network, Nyström, gate and vote → bundle."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.manifest import Manifest
from eigenserve.engines.attachment import KnnRule
from eigenserve.engines.nystrom import Nystrom
from eigenserve.errors import InputError, needs_extra
from eigenserve.outliers.gate import Gate
from eigenserve_train.config import Settings
from eigenserve_train.data.coordinates import read_coordinates
from eigenserve_train.data.dataset import Data, Dataset
from eigenserve_train.data.inheriting import has_distance_for, inherited
from eigenserve_train.data.points import Points, fit_preprocessing, prepare, sample_size
from eigenserve_train.data.reading import Shaping, as_old_model_takes, read_dataset
from eigenserve_train.distill.recipe import choose_folds, choose_recipe
from eigenserve_train.distill.teacher import Teacher
from eigenserve_train.distill.weights import Extender
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Threads, Workers
from eigenserve_train.execution.workspace import Stages, Workspace, working_beside
from eigenserve_train.graphing import Joined, Joiner
from eigenserve_train.graphs.base import Graph, note_components
from eigenserve_train.graphs.far_groups import find_far_groups
from eigenserve_train.maps.drawing import Drawing, draw
from eigenserve_train.methods import alignment
from eigenserve_train.methods.base import Embedding, Problem
from eigenserve_train.methods.fitting import fit_embedding
from eigenserve_train.methods.given import interpolating
from eigenserve_train.outliers.fitting import fit_gate
from eigenserve_train.output.breadth import Accuracy, choose_breadth
from eigenserve_train.output.refit_trial import error_factor
from eigenserve_train.output.writing import Fitted, write_bundle
from eigenserve_train.prediction.labelling import Labelling, label_on_graph
from eigenserve_train.prediction.supervision import suggest
from eigenserve_train.search.corpus import Corpus

_UNITS = 1e12  # coordinates this large, or small, can still be squared in float32
_CHECKED_ROWS = 64  # on which the ONNX graph must match the trained network
_LEAST_ROWS = 4  # distinct ones: a row, two neighbours, and one more to give it a radius


def train(
    data: Data, target: Path, settings: Settings, progress: Progress | None = None, scheduler: str | None = None
) -> Manifest:
    """Fit `data` and write the bundle at `target`, on this machine or on a Dask cluster."""
    if scheduler:
        settings.require_distributed()
    old = Model.load(settings.align_to) if settings.align_to else None
    with ExitStack() as stack:
        if scheduler:
            with needs_extra("cluster", "--scheduler"):
                from eigenserve_train.execution.cluster import Cluster, connect
            client = stack.enter_context(connect(scheduler))
        workspace = stack.enter_context(working_beside(target))
        workers = stack.enter_context(closing(Cluster(client, workspace.fresh("shared")) if scheduler else Threads()))
        # The work is split across cores by task, and BLAS threads inside each would only compete.
        stack.enter_context(threadpool_limits(1, "blas"))
        return _train(data, settings, old, workspace, workers, progress or Progress())


def _train(
    data: Data, settings: Settings, old: Model | None, workspace: Workspace, workers: Workers, progress: Progress
) -> Manifest:
    shaping = Shaping(settings.scale, settings.pca, settings.seed, old)
    with progress.stage("read"):
        dataset = read_dataset(data, shaping, workspace.fresh("rows"), workers, progress)
        given = (
            read_coordinates(settings.coordinates, settings.coordinates_key, dataset) if settings.coordinates else None
        )
        preprocessing = fit_preprocessing(dataset, settings.seed, workers, progress)
        elder = old if old and settings.supervised and has_distance_for(old, dataset) else None
        preprocessing = inherited(elder, dataset, preprocessing) if elder else preprocessing
        points, parts = prepare(dataset, preprocessing.plain, workspace.fresh("points"), workers)
    settings = _adapted(settings, dataset, points, old, given, progress)
    stages = workspace.stages(_fingerprint(dataset, settings, workers, old, given), progress)

    joined = Joiner(dataset, settings, workspace, workers, progress, elder, preprocessing.learnt)(points, parts, stages)
    points, corpus, graph, seed = joined.points, joined.corpus, joined.graph, settings.seed
    note_components(graph, progress)

    problem = _problem(settings, dataset, points, graph, corpus, old)
    if given is None:
        embedding = stages.run("embedding", Embedding, partial(fit_embedding, settings.method, problem))
    else:
        embedding = interpolating(given, points, graph)
    nystrom, spacing = Nystrom(corpus.index, graph.rule, embedding.extension), graph.rule.surroundings.spacing

    def measure_accuracy() -> Accuracy:
        factor = error_factor(nystrom, embedding, groups, settings, workspace.fresh("trials"), progress)
        return choose_breadth(nystrom, factor, embedding.spread, groups, seed)

    with stages.beside("map", Drawing, partial(draw, problem, embedding, settings)) as drawn:  # it keeps one core busy
        groups = joined.groups
        gate = stages.run("gate", Gate, lambda: fit_gate(dataset, points, groups, spacing, seed, workers))
        accuracy = stages.run("refits", Accuracy, measure_accuracy)
        labelling = None
        if len(joined.catalog.labelled):
            labelling = stages.run("labels", Labelling, lambda: _labelling(joined, nystrom, embedding, progress))
        drawing = drawn()
    del problem, drawn  # with the map's own graph
    if isinstance(graph.rule, KnnRule):
        nystrom = Nystrom(nystrom.index, replace(graph.rule, breadth=accuracy.breadth), embedding.extension)
    factor, aligned_to = accuracy.error_factor, old.id if old else None
    fitted = Fitted(joined, nystrom, embedding, drawing, gate, labelling, factor, None, aligned_to)
    if settings.network:
        fitted = replace(fitted, extender=_distill(fitted, settings, stages, progress))

    with progress.stage("bundle"):
        draft = workspace.fresh("bundle")
        manifest = write_bundle(fitted, settings, progress, draft)
        workspace.publish(draft)
    return manifest


def _problem(
    settings: Settings, dataset: Dataset, points: Points, graph: Graph, corpus: Corpus, old: Model | None
) -> Problem:
    precedent, length = None, points.preprocessing.length
    if old:
        count = sample_size(dataset, corpus.workers, alignment.SAMPLE_ROWS, alignment.SAMPLE_VALUES)
        sample = dataset.sample(count, settings.seed)
        precedent = alignment.precedent(old, as_old_model_takes(dataset, sample, old), points.of_row[sample])
    # Methods that keep distances answer in the user's units, where float32 can hold those.
    length = length if 1 / _UNITS < length < _UNITS else 1.0
    far = find_far_groups(graph, corpus.index)
    return Problem(graph, corpus, settings.dimensions, settings.seed, length, far, precedent, settings.textbook)


def _labelling(joined: Joined, nystrom: Nystrom, embedding: Embedding, progress: Progress) -> Labelling:
    catalog, found, rows = joined.catalog, joined.supervision, joined.catalog.labelled
    if found is None:
        suggest(catalog, nystrom.index, joined.groups, joined.seed, progress)
    elif found.labelling:
        return found.labelling
    elif found.unseen is not None:
        rows = found.unseen
    return label_on_graph(catalog, rows, nystrom, embedding, joined.groups, joined.seed)


def _distill(fitted: Fitted, settings: Settings, stages: Stages, progress: Progress) -> Extender:
    def compute() -> Extender:
        from eigenserve_train.distill.fitting import distill  # JAX is slow to import

        index, seed, joined = fitted.nystrom.index, settings.seed, fitted.joined
        return distill(
            Teacher(fitted.nystrom, joined.graph.neighbors, fitted.embedding, joined.groups, fitted.gate.screen, seed),
            choose_folds(joined.groups, seed),
            joined.points.preprocessing,
            joined.dataset.take(joined.dataset.sample(_CHECKED_ROWS, seed)),
            choose_recipe(settings, index.size, (joined.before or joined).corpus.index.width),
            seed,
            progress,
        )

    return stages.run("network", Extender, compute)


def _adapted(
    settings: Settings, dataset: Dataset, points: Points, old: Model | None, given: Array | None, progress: Progress
) -> Settings:
    """The settings with `dim` and `scale` decided, and `neighbors` within what the distinct rows allow."""
    distinct, fixed = len(points.first_row), old.dim if old else None if given is None else given.shape[1]
    if fixed and settings.dim not in (None, fixed):
        raise InputError(f"--dim is {settings.dim}, but --align-to or --coordinates has {fixed}; leave --dim out")
    dim = fixed or settings.dimensions
    if distinct < (needed := max(_LEAST_ROWS, dim + 2 if given is None else 0)):
        raise InputError(
            f"--dim {dim} needs at least {needed} distinct rows, but the data has {distinct}; lower --dim or add rows"
        )
    if distinct < np.count_nonzero(points.of_row >= 0):
        progress.note(f"{distinct:,} of {dataset.size:,} rows are distinct. Equal rows share their coordinates.")
    neighbors = settings.k
    if neighbors > distinct - 2:
        neighbors = max(2, distinct // 3)
        progress.note(f"{distinct} distinct rows are too few for --neighbors {settings.k}; using {neighbors}.")
    return replace(settings, dim=dim, neighbors=neighbors, scale=dataset.scale, pca=dataset.pca)


def _fingerprint(dataset: Dataset, settings: Settings, workers: Workers, old: Model | None, given: Array | None) -> str:
    """Whatever a stage's result depends on."""
    rows = dataset.digest, dataset.groups, dataset.labels, given
    return str(joblib.hash((version("eigenserve"), rows, settings.describe(), workers.remote, old and old.id)))
