"""From the user's own graph or distances to the graph that is embedded. `graphing` does the same for rows."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Catalog, Texts
from eigenserve.bundle.contents import GivenContents
from eigenserve.bundle.probes import LinkProbes
from eigenserve.engines.extensions import Barycentric, Walk
from eigenserve.engines.network import Network
from eigenserve.engines.nystrom import Nystrom
from eigenserve.inputs.links import links_of
from eigenserve.matrices import is_sparse, with_values
from eigenserve.outliers.links import LinkGate
from eigenserve_train.data.dataset import sample_rows
from eigenserve_train.data.given.nodes import Nodes
from eigenserve_train.execution.workspace import Stages
from eigenserve_train.graphs.base import Graph
from eigenserve_train.methods import alignment
from eigenserve_train.methods.base import Embedding, Precedent
from eigenserve_train.outliers.groups import ONE_BY_ONE, Groups, find_groups, given_groups
from eigenserve_train.outliers.links import fit_link_gate
from eigenserve_train.prediction.labelling import Labelling, label_on_graph
from eigenserve_train.search.given_corpus import GivenCorpus


@dataclass(frozen=True)
class Linked:
    """As `Joined`, where the rows have no columns."""

    dataset: ClassVar[None] = None
    points: ClassVar[None] = None
    supervision: ClassVar[None] = None

    nodes: Nodes
    corpus: GivenCorpus
    graph: Graph
    seed: int

    @property
    def length(self) -> float:
        return self.nodes.pairs.linking.length

    @cached_property
    def groups(self) -> Groups:
        """Near copies and runs show only where every distance is known."""
        nodes, graph, first = self.nodes, self.graph, self.nodes.first_row
        if nodes.groups is not None:
            return given_groups(np.array(nodes.groups, object)[first])
        if is_sparse(nodes.pairs.distances):
            return Groups(np.arange(len(first)), 1, 0, 1.0, ONE_BY_ONE)
        labels = None if nodes.labels is None or nodes.labels.measured else nodes.labels.codes[first]
        return find_groups(self.corpus.index, graph.neighbors, graph.component, first, labels, self.seed)

    @cached_property
    def catalog(self) -> Catalog:
        names, labels = self.nodes.names, self.nodes.labels
        sizes = None if labels is None else self.groups.sizes
        return Catalog(self.nodes.pairs.of_row, None if names is None else Texts.of(names), labels, sizes)

    @property
    def file_names(self) -> list[str]:
        return self.nodes.file_names

    def precedent(self, old: Model) -> Precedent:
        return alignment.precedent_by_id(old, self.nodes.ids, self.nodes.pairs.of_row)

    def gate(self, stages: Stages) -> LinkGate:
        fit = partial(fit_link_gate, self.corpus.index, self.groups, self.seed, of_graph=self.graph.given)
        return stages.run("gate", LinkGate, fit)

    def labelling(self, nystrom: Nystrom, embedding: Embedding) -> Labelling:
        return label_on_graph(self.catalog, self.catalog.labelled, nystrom, embedding, self.groups, self.seed)

    def own_rows(self, count: int, seed: int, embedding: Embedding) -> tuple[Array, Array]:
        """Some rows' numbers, and links by which they would return to their own coordinates."""
        of_row = self.nodes.pairs.of_row
        numbers = sample_rows(len(of_row), np.flatnonzero(of_row < 0), count, seed)
        if not isinstance(embedding.extension, Walk):
            return numbers, self.corpus.index.points(of_row[numbers])
        edges = self.graph.weights.matrix[of_row[numbers]]
        return numbers, links_of(with_values(edges, 1 / edges.data))

    def contents(
        self, probes: Array, nystrom: Nystrom, network: Network | None, embedding: Embedding, **common: Any
    ) -> GivenContents:
        space, inner = self.corpus.index, getattr(embedding.extension, "inner", embedding.extension)
        return GivenContents(
            schema=self.nodes.schema,
            linking=self.nodes.pairs.linking,
            ties=space.ties,
            pairs=space.pairs if isinstance(inner, Barycentric) and not is_sparse(space.pairs) else None,
            probes=LinkProbes.of(probes, nystrom(probes)),
            **common,
        )
