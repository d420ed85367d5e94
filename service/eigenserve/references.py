"""The two kinds of training data, as a `Model` needs them: rows of columns, and the user's own distances or graph."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.contents import GivenContents, RowContents
from eigenserve.bundle.reading import Bundle
from eigenserve.errors import InputError
from eigenserve.given.linker import Linker
from eigenserve.inputs.checking import Encoder
from eigenserve.inputs.decoding import Decoder
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.changes import Features
from eigenserve.outliers.judge import Judge
from eigenserve.outliers.links import LinkJudge
from eigenserve.outliers.shift import TESTED_ROWS, ShiftTest
from eigenserve.results import Shift
from eigenserve.schema.cells import Batch
from eigenserve.search.building import build_index
from eigenserve.search.index import Index
from eigenserve.tables import Reading, Table
from eigenserve.tables.table import Origin


def _plain_points(contents: RowContents, index: Index, ids: Array) -> Array:
    """The graph's points as they were before any learnt distance changed them."""
    plain = contents.plain
    return index.points(ids) if plain is None else plain.points[plain.of_point[ids]]


class RowReference:
    has_columns = True

    def __init__(self, contents: RowContents, index: Index) -> None:
        self._contents, self.index, self.steps = contents, index, contents.preprocessing
        self.intake = Encoder(contents.schema, contents.encoding, self.steps)
        self.judge, self.calibrated = Judge(contents.gate, index), contents.gate.ranks is not None
        self.values = len(self.steps.center)
        """How many a checked row holds."""
        self.plain_points = partial(_plain_points, contents, index)  # as a method, `decoder` would make a cycle of it

    def blank(self) -> Queries:
        """A row that is like those which training left out of the graph."""
        return Queries(np.zeros((1, self.values)), self.steps)

    def open(self, origin: Origin, reading: Reading) -> Table:
        if reading.input not in (None, "rows") or reading.labels:
            raise InputError("this model takes rows of columns; leave out --input and --labels")
        return Table(origin, reading, self._contents.schema)

    def batches(self, table: Table, fill_missing: bool) -> Iterator[Batch]:
        return table.batches(self._contents.schema, fill_missing=fill_missing)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.intake, self.steps, self.plain_points, self.index.size)

    @cached_property
    def column_index(self) -> Index | None:
        """Of the plain points. None where those are only the rows' principal axes."""
        if self.intake.encoding.projection:
            return None
        return build_index(self.plain_points(np.arange(self.index.size))) if self.steps.learnt else self.index

    def shift(self, queries: Queries) -> Shift:
        return self._shift_test(queries)

    @cached_property
    def _shift_test(self) -> ShiftTest:
        contents = self._contents
        points = contents.catalog.points[contents.catalog.points >= 0]
        sampled = np.random.default_rng(0).choice(points, min(len(points), TESTED_ROWS), replace=False)
        features = Features(contents.encoding, self.steps, contents.schema, len(points))
        return self.judge.shift_test(features, self.plain_points(sampled))


class GivenReference:
    has_columns, calibrated, decoder, column_index = False, True, None, None

    def __init__(self, contents: GivenContents) -> None:
        catalog, self.steps = contents.catalog, contents.linking
        names = None if catalog.ids is None else catalog.names(np.arange(len(catalog.points))).tolist()
        self.intake = Linker(self.steps, catalog.points, names)
        self.judge = LinkJudge(contents.gate)
        self.values = max(1, contents.probes.points.size // len(contents.probes.nystrom))

    def blank(self) -> Queries:
        return self.intake({})

    def open(self, origin: Origin, reading: Reading) -> Table:
        if reading.input == "rows":
            raise InputError("this model takes edges or distances, and no rows of columns; leave out --input")
        return self.intake.open(origin, reading)

    def batches(self, table: Table, fill_missing: bool) -> Iterator[Batch]:
        return self.intake.batches(table)

    def shift(self, queries: Queries) -> Shift:
        return self.judge.shift(queries)


Reference = RowReference | GivenReference


def reference_of(bundle: Bundle) -> Reference:
    contents: Any = bundle.contents
    if isinstance(contents, GivenContents):
        return GivenReference(contents)
    return RowReference(contents, cast(Index, bundle.nystrom.index))
