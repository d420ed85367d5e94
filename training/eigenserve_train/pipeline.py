"""rows, distances or edges → graph → exact embedding → map, network, Nyström, gate and vote → bundle."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from eigenserve import Model
from eigenserve.bundle.manifest import Manifest
from eigenserve.engines.attachment import KnnRule
from eigenserve.engines.nystrom import Nystrom
from eigenserve.errors import needs_extra
from eigenserve.outliers.gate import Gate
from eigenserve_train.config import Settings
from eigenserve_train.data.dataset import Data
from eigenserve_train.distill.recipe import choose_folds, choose_recipe
from eigenserve_train.distill.teacher import Teacher
from eigenserve_train.distill.weights import Extender
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Threads
from eigenserve_train.execution.workspace import Stages, working_beside
from eigenserve_train.features import carried_drawing, carried_embedding
from eigenserve_train.graphing import Joined
from eigenserve_train.graphs.base import note_components
from eigenserve_train.graphs.far_groups import find_far_groups
from eigenserve_train.maps.drawing import Drawing, draw
from eigenserve_train.methods.base import Embedding, Problem
from eigenserve_train.methods.fitting import fit_embedding
from eigenserve_train.methods.imported import interpolating
from eigenserve_train.output.breadth import Accuracy, choose_breadth
from eigenserve_train.output.refit_trial import error_factor
from eigenserve_train.output.report.verdict import LaidOut
from eigenserve_train.output.writing import Fitted, write_bundle
from eigenserve_train.prediction.labelling import Labelling
from eigenserve_train.preparing import Prepared, Run, prepared_for

_UNITS = 1e12  # coordinates this large, or small, can still be squared in float32
_CHECKED_ROWS = 64  # on which the ONNX graph must match the trained network


def train(
    data: Data, target: Path, settings: Settings, progress: Progress | None = None, scheduler: str | None = None
) -> Manifest:
    """Fit `data` and write the bundle at `target`, on this machine or on a Dask cluster."""
    if scheduler:
        settings.require_distributed(edges=data.edges is not None)
    old = Model.load(settings.align_to) if isinstance(settings.align_to, (str, Path)) else settings.align_to
    with ExitStack() as stack:
        if scheduler:
            with needs_extra("cluster", "--scheduler"):
                from eigenserve_train.execution.cluster import Cluster, connect
            client = stack.enter_context(connect(scheduler))
        workspace = stack.enter_context(working_beside(target))
        workers = stack.enter_context(closing(Cluster(client, workspace.fresh("shared")) if scheduler else Threads()))
        # The work is split across cores by task, and BLAS threads inside each would only compete.
        stack.enter_context(threadpool_limits(1, "blas"))
        return _train(data, settings, Run(old, workspace, workers, progress or Progress()))


def _train(data: Data, settings: Settings, run: Run) -> Manifest:
    prepared = prepared_for(data, settings, run)
    settings, stages, served, nodes = prepared.settings, prepared.stages, prepared.served, prepared.nodes
    graph, seed, progress = served.graph, settings.seed, run.progress
    note_components(prepared.embedded.graph, progress)

    problem = _problem(prepared, run.old)
    if prepared.coordinates is None:
        exact = stages.run("embedding", Embedding, partial(fit_embedding, settings.method, problem))
    else:
        exact = interpolating(prepared.coordinates, served.catalog.points, graph)
    rows = served.points
    embedding = carried_embedding(exact, nodes, rows) if rows and nodes is not None else exact
    nystrom = Nystrom(served.corpus.index, graph.rule, embedding.extension)

    def measure_accuracy() -> Accuracy:
        factor = error_factor(nystrom, embedding, served, settings, run.workspace.fresh("trials"), progress)
        return choose_breadth(nystrom, factor, embedding.spread, served.groups, seed)

    with stages.beside("map", Drawing, partial(draw, problem, exact, settings)) as drawn:  # it keeps one core busy
        gate = served.gate(stages)
        accuracy = stages.run("refits", Accuracy, measure_accuracy)
        labelling = None
        if len(served.catalog.labelled):
            labelling = stages.run("labels", Labelling, partial(served.labelling, nystrom, embedding))
        drawing = drawn()
    del problem, drawn  # with the map's own graph
    laid_out = LaidOut(prepared.embedded, exact.coordinates, drawing.map.values if drawing.map else None)
    drawing = carried_drawing(drawing, nodes, rows) if rows and nodes is not None else drawing
    if isinstance(graph.rule, KnnRule):
        nystrom = Nystrom(nystrom.index, replace(graph.rule, breadth=accuracy.breadth), embedding.extension)
    factor, aligned_to = accuracy.error_factor, run.old.manifest if run.old else None
    fitted = Fitted(served, laid_out, nystrom, embedding, drawing, gate, labelling, factor, None, aligned_to)
    if settings.network and isinstance(served, Joined) and isinstance(gate, Gate):
        fitted = replace(fitted, extender=_distill(fitted, served, gate, settings, stages, progress))

    with progress.stage("bundle"):
        draft = run.workspace.fresh("bundle")
        manifest = write_bundle(fitted, settings, progress, draft)
        run.workspace.publish(draft)
    return manifest


def _problem(prepared: Prepared, old: Model | None) -> Problem:
    settings, embedded = prepared.settings, prepared.embedded
    graph, corpus, precedent = embedded.graph, embedded.corpus, embedded.precedent(old) if old else None
    # Methods that keep distances answer in the user's units, where float32 can hold those.
    length = embedded.length if 1 / _UNITS < embedded.length < _UNITS else 1.0
    far = find_far_groups(graph, corpus)
    return Problem(graph, corpus, settings.dimensions, settings.seed, length, far, precedent, settings.textbook)


def _distill(
    fitted: Fitted, joined: Joined, gate: Gate, settings: Settings, stages: Stages, progress: Progress
) -> Extender:
    def compute() -> Extender:
        from eigenserve_train.distill.fitting import distill  # JAX is slow to import

        index, seed = fitted.nystrom.index, settings.seed
        return distill(
            Teacher(fitted.nystrom, joined.graph.neighbors, fitted.embedding, joined.groups, gate.screen, seed),
            choose_folds(joined.groups, seed),
            joined.points.preprocessing,
            joined.dataset.take(joined.dataset.sample(_CHECKED_ROWS, seed)),
            choose_recipe(settings, index.size, (joined.before or joined).corpus.index.width),
            seed,
            progress,
        )

    return stages.run("network", Extender, compute)
