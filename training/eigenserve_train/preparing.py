"""The first half of a run: reading the data, settling what it alone can decide, and building its graph."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import joblib

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.schema import Schema
from eigenserve_train.config import Settings
from eigenserve_train.data.coordinates import read_coordinates
from eigenserve_train.data.dataset import Data, InMemory
from eigenserve_train.data.given.nodes import Nodes, read_edges_beside, read_nodes
from eigenserve_train.data.given.reading import row_names
from eigenserve_train.data.inheriting import has_distance_for, inherited
from eigenserve_train.data.points import fit_preprocessing, prepare
from eigenserve_train.data.reading import Shaping, read_dataset
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.execution.workspace import Stages, Workspace
from eigenserve_train.features import matched
from eigenserve_train.graphing import Joined, Joiner
from eigenserve_train.graphs.base import Graph
from eigenserve_train.graphs.knn import Knn
from eigenserve_train.linking import Linked
from eigenserve_train.methods.laplacian import Laplacian
from eigenserve_train.methods.tsne import Tsne
from eigenserve_train.search.given_corpus import GivenCorpus

_LEAST_ROWS = 4  # distinct ones: a row, two neighbours, and one more to give it a radius


@dataclass(frozen=True)
class Run:
    old: Model | None  # under --align-to
    workspace: Workspace
    workers: Workers
    progress: Progress


@dataclass(frozen=True)
class Prepared:
    settings: Settings
    stages: Stages
    served: Joined | Linked  # what new rows will be compared with,
    embedded: Joined | Linked  # and whose graph is embedded. They differ only under --edges,
    nodes: Array | None  # where this has each row's point in that graph
    coordinates: Array | None  # under --coordinates


def prepared_for(data: Data, settings: Settings, run: Run) -> Prepared:
    _require_fitting_options(data, settings, run.old)
    return _from_rows(data, settings, run) if settings.input == "rows" else _from_links(data, settings, run)


def _from_rows(data: Data, settings: Settings, run: Run) -> Prepared:
    old, workspace, workers, progress = run.old, run.workspace, run.workers, run.progress
    shaping, nodes, of_row = Shaping(settings.scale, settings.pca, settings.seed, old), None, None
    with progress.stage("read"):
        dataset = read_dataset(data, shaping, workspace.fresh("rows"), workers, progress)
        if data.edges is not None:
            nodes = read_edges_beside(data, progress)
            ids = row_names(data.rows) if isinstance(data, InMemory) else None
            dataset, of_row = matched(dataset, dataset.ids or ids, nodes, progress)
        given = _coordinates(settings, dataset.schema, dataset.size, dataset.ids)
        preprocessing = fit_preprocessing(dataset, settings.seed, workers, progress)
        elder = old if old and settings.supervised and has_distance_for(old, dataset) else None
        preprocessing = inherited(elder, dataset, preprocessing) if elder else preprocessing
        points, parts = prepare(dataset, preprocessing.plain, workspace.fresh("points"), workers)
    settings = replace(settings, scale=dataset.scale, pca=dataset.pca)
    # Under --edges, --graph and --neighbors are for the user's graph.
    among_rows = (
        replace(settings, graph=Knn(), neighbors=None, method=Tsne() if settings.method.is_layout else Laplacian())
        if nodes
        else settings
    )
    among_rows = _adapted(among_rows, points.of_row, old, given, progress)
    settings = replace(settings, dim=among_rows.dim) if nodes else among_rows
    decisive = dataset.digest, dataset.groups, dataset.labels, given, nodes and nodes.digest, of_row
    stages = workspace.stages(_fingerprint(decisive, settings, workers.remote, old), progress)
    joined = Joiner(dataset, among_rows, workspace, workers, progress, elder, preprocessing.learnt)(
        points, parts, stages
    )
    if nodes is None:
        return Prepared(settings, stages, joined, joined, None, given)
    of_graph = replace(settings, input="edges", scale="auto", pca=None, supervised=False)
    return Prepared(settings, stages, joined, _linked(nodes, of_graph, stages.within("edges"), run), of_row, None)


def _from_links(data: Data, settings: Settings, run: Run) -> Prepared:
    with run.progress.stage("read"):
        nodes = read_nodes(data, settings.input, run.progress)
        given = _coordinates(settings, nodes.schema, nodes.size, nodes.names)
    settings = replace(_adapted(settings, nodes.pairs.of_row, run.old, given, run.progress), network=False)
    stages = run.workspace.stages(_fingerprint((nodes.digest, given), settings, False, run.old), run.progress)
    linked = _linked(nodes, settings, stages, run)
    return Prepared(settings, stages, linked, linked, None, given)


def _linked(nodes: Nodes, settings: Settings, stages: Stages, run: Run) -> Linked:
    corpus = GivenCorpus(run.workers, run.progress, nodes.pairs.distances)
    graph = stages.run("graph", Graph, lambda: settings.joining.build(corpus, min(settings.k, corpus.size - 1)))
    return Linked(nodes, corpus, replace(graph, island_share=0.0) if settings.textbook else graph, settings.seed)


def _require_fitting_options(data: Data, settings: Settings, old: Model | None) -> None:
    if data.edges is not None and (settings.input != "rows" or settings.coordinates):
        raise InputError("--edges gives the graph of DATA's rows; leave out --input and --coordinates")
    if data.reading.labels and settings.input == "rows":
        raise InputError("--labels is for the nodes of --input; name a column of DATA with --label")
    if old and old.manifest.graph.get("from_edges") and data.edges is None:
        raise InputError("the model of --align-to was trained with --edges; give those too")


def _coordinates(settings: Settings, schema: Schema, size: int, ids: list[str] | None) -> Array | None:
    path = settings.coordinates
    return read_coordinates(path, settings.coordinates_key, schema, size, ids) if path else None


def _adapted(settings: Settings, of_row: Array, old: Model | None, given: Array | None, progress: Progress) -> Settings:
    """With `dim` decided, and `neighbors` within what the distinct rows allow. `of_row` has each row's point."""
    distinct, fixed = int(of_row.max()) + 1, old.dim if old else None if given is None else given.shape[1]
    if fixed and settings.dim not in (None, fixed):
        raise InputError(f"--dim is {settings.dim}, but --align-to or --coordinates has {fixed}; leave --dim out")
    dim = fixed or settings.dimensions
    if distinct < (needed := max(_LEAST_ROWS, dim + 2 if given is None else 0)):
        raise InputError(
            f"--dim {dim} needs at least {needed} distinct rows, but the data has {distinct}; lower --dim or add rows"
        )
    if distinct < (of_row >= 0).sum():
        progress.note(f"{distinct:,} of {len(of_row):,} rows are distinct. Equal rows share their coordinates.")
    if settings.of_graph and settings.neighbors is None:  # every edge counts
        return replace(settings, dim=dim)
    neighbors = settings.k
    if neighbors > distinct - 2:
        neighbors = max(2, distinct // 3)
        progress.note(f"{distinct} distinct rows are too few for --neighbors {settings.k}; using {neighbors}.")
    return replace(settings, dim=dim, neighbors=neighbors)


def _fingerprint(data: Any, settings: Settings, remote: bool, old: Model | None) -> str:
    """Of whatever a stage's result depends on."""
    return str(joblib.hash((version("eigenserve"), data, settings.describe(), remote, old and old.id)))
