"""From the encoded rows to their graph, in the plain distance or in one that is learnt from the labels."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Catalog, Texts
from eigenserve.bundle.contents import PlainPoints, RowContents
from eigenserve.bundle.probes import Probes
from eigenserve.engines.attachment import KnnRule, MatchingRule
from eigenserve.engines.network import Network
from eigenserve.engines.nystrom import Nystrom
from eigenserve.inputs.learnt import Learnt
from eigenserve.outliers.gate import Gate
from eigenserve_train.config import Settings
from eigenserve_train.data.dataset import Dataset, Partition
from eigenserve_train.data.inheriting import new_to
from eigenserve_train.data.points import Points, prepare, sample_size
from eigenserve_train.data.reading import as_old_model_takes
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.execution.workspace import Stages, Workspace
from eigenserve_train.graphs import GraphKind
from eigenserve_train.graphs.base import Graph
from eigenserve_train.graphs.knn import Knn
from eigenserve_train.methods import alignment
from eigenserve_train.methods.base import Embedding, Precedent
from eigenserve_train.outliers.fitting import fit_gate
from eigenserve_train.outliers.groups import Groups, choose_groups
from eigenserve_train.prediction import supervision
from eigenserve_train.prediction.labelling import Labelling, label_on_graph
from eigenserve_train.prediction.supervision import Supervision
from eigenserve_train.search.indexing import Indexed, index_points
from eigenserve_train.search.vector_corpus import VectorCorpus


@dataclass(frozen=True)
class Joined:
    """The distinct points, with their index and their graph. `Linked` has the same methods, for given ones."""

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
    def file_names(self) -> list[str]:
        return self.dataset.file_names

    def precedent(self, old: Model) -> Precedent:
        count = sample_size(self.dataset, self.corpus.workers, alignment.SAMPLE_ROWS, alignment.SAMPLE_VALUES)
        sample = self.dataset.sample(count, self.seed)
        return alignment.precedent(old, as_old_model_takes(self.dataset, sample, old), self.points.of_row[sample])

    def gate(self, stages: Stages) -> Gate:
        spacing = cast(KnnRule | MatchingRule, self.graph.rule).surroundings.spacing
        fit = partial(fit_gate, self.dataset, self.points, self.groups, spacing, self.seed, self.corpus.workers)
        return stages.run("gate", Gate, fit)

    def labelling(self, nystrom: Nystrom, embedding: Embedding) -> Labelling:
        catalog, rows = self.catalog, self.catalog.labelled
        if (found := self.supervision) is None:
            supervision.suggest(catalog, self.corpus.index, self.groups, self.seed, self.corpus.progress)
        elif found.labelling:
            return found.labelling
        elif found.unseen is not None:
            rows = found.unseen
        return label_on_graph(catalog, rows, nystrom, embedding, self.groups, self.seed)

    def own_rows(self, count: int, seed: int, embedding: Embedding) -> tuple[Array, Array]:
        """Some rows' numbers, and those rows as `Queries` hold them."""
        return (numbers := self.dataset.sample(count, seed)), self.dataset.take(numbers)

    def contents(
        self, probes: Array, nystrom: Nystrom, network: Network | None, embedding: Embedding, **common: Any
    ) -> RowContents:
        """What the bundle stores. `probes` are some of `own_rows`."""
        steps, rows, plain = self.points.preprocessing, probes.astype(np.float64), None
        if before := self.before:
            plain = PlainPoints(before.corpus.index.lists.points, before.points.of_row[self.points.first_row])
        return RowContents(
            schema=self.dataset.schema,
            encoding=self.dataset.encoding,
            preprocessing=steps,
            lists=self.corpus.index.lists,
            probes=Probes(rows, nystrom(steps.project(steps.standardize(rows))), network(rows)[0] if network else None),
            plain=plain,
            network_first=embedding.carried or None,
            **common,
        )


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
