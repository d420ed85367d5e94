"""What a bundle holds beside its network. `format` says how each part is stored."""

from dataclasses import dataclass
from typing import ClassVar

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Catalog
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions import Extension, Median
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.gate import Gate
from eigenserve.schema import Schema
from eigenserve.search.lists import InvertedLists


@dataclass(frozen=True)
class Probes:
    """Rows with the answers that training saw, replayed at every load."""

    tolerance: ClassVar[float] = 1e-3  # of the spread: how far Nyström's median answer may be from the stored one

    rows: Array
    nystrom: Array
    dnn: Array | None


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
