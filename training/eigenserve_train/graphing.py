"""From the encoded rows to their graph, in the plain distance or in one that is learnt from the labels."""

from dataclasses import dataclass, replace
from functools import cached_property

from eigenserve import Model
from eigenserve.bundle.catalog import Catalog, Texts
from eigenserve.bundle.contents import PlainPoints
from eigenserve.inputs.learnt import Learnt
from eigenserve_train.config import Settings
from eigenserve_train.data.dataset import Dataset, Partition
from eigenserve_train.data.inheriting import new_to
from eigenserve_train.data.points import Points, prepare, sample_size
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.execution.workspace import Stages, Workspace
from eigenserve_train.graphs import GraphKind
from eigenserve_train.graphs.base import Graph
from eigenserve_train.graphs.knn import Knn
from eigenserve_train.outliers.groups import Groups, choose_groups
from eigenserve_train.prediction import supervision
from eigenserve_train.prediction.supervision import Supervision
from eigenserve_train.search.indexing import Indexed, index_points
from eigenserve_train.search.vector_corpus import VectorCorpus


@dataclass(frozen=True)
class Joined:
    """The distinct points, with their index and their graph."""

    dataset: Dataset
    points: Points
    corpus: VectorCorpus
    graph: Graph
    seed: int
    supervision: Supervision | None = None
    before: "Joined | None" = None  # the same in the plain distance, if this is in a learnt one

    @property
    def length(self) -> float:
        return self.points.preprocessing.length

    @cached_property
    def groups(self) -> Groups:
        """They are a matter of how the rows came about, so they are found in the plain distance."""
        if self.before:
            return self.before.groups.of(self.before.points.of_row[self.points.first_row])
        lists = self.graph.neighbors, self.graph.component
        return choose_groups(self.dataset, self.points.first_row, self.corpus.index, *lists, self.seed)

    @cached_property
    def catalog(self) -> Catalog:
        ids, labels = self.dataset.ids, self.dataset.labels
        sizes = None if labels is None else self.groups.sizes
        return Catalog(self.points.of_row, None if ids is None else Texts.of(ids), labels, sizes)

    @property
    def plain(self) -> PlainPoints | None:
        if (before := self.before) is None:
            return None
        return PlainPoints(before.corpus.index.lists.points, before.points.of_row[self.points.first_row])


@dataclass(frozen=True)
class Joiner:
    dataset: Dataset
    settings: Settings
    workspace: Workspace
    workers: Workers
    progress: Progress
    elder: Model | None  # the model whose distance is kept,
    kept: Learnt | None  # and what that had learnt

    def __call__(self, points: Points, parts: list[Partition], stages: Stages) -> Joined:
        settings, dataset = self.settings, self.dataset
        if not settings.supervised:
            return self._join(points, parts, settings.graph, stages)
        supervision.require_labels(Catalog(points.of_row, None, dataset.labels))
        plain = self._join(points, parts, Knn(), stages.within("plain"))
        count = sample_size(dataset, self.workers, supervision.SAMPLE_ROWS, supervision.SAMPLE_VALUES)

        def supervise() -> Supervision:
            sample = supervision.sample_of(plain.catalog, plain.corpus.index, plain.groups, count, settings.seed)
            if self.elder:
                unseen = new_to(self.elder, dataset, sample.rows[: supervision.CHECKED_ROWS])
                found = supervision.keep(self.kept, unseen, sample, settings.seed)
            else:
                found = supervision.learn(sample, settings.seed)
            return supervision.with_columns(found, dataset, points.preprocessing, sample, self.progress)

        found = stages.run("distance", Supervision, supervise)
        if found.learnt is None and isinstance(settings.graph, Knn):
            return replace(plain, supervision=found)
        if found.learnt:
            preprocessing = replace(points.preprocessing, learnt=found.learnt)
            points, parts = prepare(dataset, preprocessing, self.workspace.fresh("points"), self.workers)
        joined = self._join(points, parts, settings.graph, stages)
        return replace(joined, supervision=found, before=plain if found.learnt else None)

    def _join(self, points: Points, parts: list[Partition], kind: GraphKind, stages: Stages) -> Joined:
        k, seed, rows = self.settings.k, self.settings.seed, points.first_row
        indexed = stages.run(
            "index", Indexed, lambda: index_points(parts, rows, k + 2, stages.folder, seed, self.workers)
        )
        corpus = VectorCorpus(self.workers, self.progress, stages.folder, indexed)
        graph = stages.run("graph", Graph, lambda: kind.build(corpus, k))
        if self.settings.textbook:
            graph = replace(graph, island_share=0.0)
        return Joined(self.dataset, points.reordered(indexed.order), corpus, graph, seed)
