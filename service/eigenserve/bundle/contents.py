"""What a bundle holds beside its network. `format` says how each part is stored."""

from dataclasses import dataclass

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Catalog
from eigenserve.bundle.probes import Probes
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions import Extension, Median
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.gate import Gate
from eigenserve.prediction.vote import Vote
from eigenserve.schema import Schema
from eigenserve.search.lists import InvertedLists


@dataclass(frozen=True)
class PlainPoints:
    """The training rows before a learnt distance changed them. Only these say what was in their columns."""

    points: Array
    of_point: Array  # (points,) where each of the graph's points is among them


@dataclass(frozen=True)
class Contents:
    schema: Schema
    encoding: Encoding
    preprocessing: Preprocessing
    coordinates: Array  # (distinct rows, dim)
    centre: Array  # (dim,)
    spread: float  # the RMS distance of all but remote rows from the centre, which every error is a fraction of
    lists: InvertedLists
    rule: Rule
    extension: Extension
    map: Median | None
    clusters: Array | None  # (distinct rows,)
    gate: Gate
    catalog: Catalog
    probes: Probes
    error_factor: float | None  # from the scatter of a row's neighbours to Nyström's expected error
    vote: Vote | None = None  # where there are labels, unless the bundle is an older one
    plain: PlainPoints | None = None  # where the distance was learnt
