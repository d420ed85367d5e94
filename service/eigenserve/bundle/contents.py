"""What a bundle holds beside its network. `format` says how each part is stored."""

from dataclasses import dataclass

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Catalog
from eigenserve.bundle.probes import LinkProbes, Probes
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions import Extension, Median
from eigenserve.engines.nystrom import Nystrom
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.links import Linking
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.gate import Gate
from eigenserve.outliers.links import LinkGate
from eigenserve.prediction.vote import Vote
from eigenserve.schema import Schema
from eigenserve.search.given import Given
from eigenserve.search.index import Index
from eigenserve.search.lists import InvertedLists


@dataclass(frozen=True)
class PlainPoints:
    """The training rows before a learnt distance changed them. Only these say what was in their columns."""

    points: Array
    of_point: Array  # (points,) where each of the graph's points is among them


@dataclass(frozen=True, kw_only=True)
class _Common:
    schema: Schema
    coordinates: Array  # (distinct rows, dim)
    centre: Array  # (dim,)
    spread: float  # the RMS distance of all but remote rows from the centre, which every error is a fraction of
    rule: Rule
    extension: Extension
    map: Median | None
    clusters: Array | None  # (distinct rows,)
    catalog: Catalog
    error_factor: float | None  # from the scatter of a row's neighbours to Nyström's expected error
    vote: Vote | None = None  # where there are labels, unless the bundle is an older one


@dataclass(frozen=True, kw_only=True)
class RowContents(_Common):
    """Of a model of rows that have columns."""

    encoding: Encoding
    preprocessing: Preprocessing
    lists: InvertedLists
    gate: Gate
    probes: Probes
    plain: PlainPoints | None = None  # where the distance was learnt
    network_first: bool | None = None  # under --edges, where Nyström is no more exact than the network

    @property
    def length(self) -> float:
        return self.preprocessing.length

    def nystrom(self) -> Nystrom:
        return Nystrom(Index(self.lists), self.rule, self.extension, self.error_factor)

    def probe_queries(self) -> Queries:
        return Queries(self.probes.rows, self.preprocessing)


@dataclass(frozen=True, kw_only=True)
class GivenContents(_Common):
    """Of a model of the user's own distances or graph."""

    linking: Linking
    ties: Array  # as in `Given`
    pairs: Array | None  # likewise
    gate: LinkGate
    probes: LinkProbes

    @property
    def length(self) -> float:
        return self.linking.length

    def nystrom(self) -> Nystrom:
        return Nystrom(Given(self.ties, self.pairs), self.rule, self.extension, self.error_factor, self.centre)

    def probe_queries(self) -> Queries:
        return Queries(self.probes.rows, self.linking)


Contents = RowContents | GivenContents
