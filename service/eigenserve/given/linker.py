"""The one way in for the new rows of a model of edges or distances: any form of them, as links."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError, quoted
from eigenserve.given.edge_lists import (
    EdgeTable,
    holds_fractions,
    named_ends,
    negative,
    own_columns,
    read_edges,
    undirected,
)
from eigenserve.given.labels import beside_labels, read_labels
from eigenserve.given.matrix_files import MatrixTable, value_faults
from eigenserve.inputs.containers.frames import is_frame
from eigenserve.inputs.links import FARTHEST, Linking, as_links, links_of
from eigenserve.inputs.queries import Queries
from eigenserve.inputs.rows import as_matrix
from eigenserve.matrices import Matrix, is_sparse, with_values
from eigenserve.schema.cells import Batch
from eigenserve.schema.notation import is_number
from eigenserve.schema.spelling import text_of
from eigenserve.tables import Reading, Table
from eigenserve.tables.memory import source_of
from eigenserve.tables.source import CHUNK_ROWS
from eigenserve.tables.table import Origin
from eigenserve.tables.text.grid import Grid
from eigenserve.tables.text.records import Records

_PLAIN = {float, int}
_EDGE_COLUMNS = 2, 3

log = logging.getLogger(__name__)


class Linker:
    def __init__(self, linking: Linking, points: Array, names: Sequence[str] | None) -> None:
        """`points` has each training row's point. Rows that have no `names` go by their numbers."""
        self.linking, self._points, self._named = linking, points, names is not None
        self.nodes = dict(zip(map(str, range(len(points))) if names is None else names, points.tolist(), strict=True))
        self._has_copies = bool(np.count_nonzero(points >= 0) > points.max() + 1)

    def __call__(self, data: Any, fill_missing: bool = False) -> Queries:
        """Records such as {"n17": 0.5}, a matrix with a column for each training row, or a frame of either kind."""
        if isinstance(data, Mapping):
            data = [data]
        if isinstance(data, (list, tuple)):
            if not data or isinstance(data[0], Mapping):
                return self._queries(as_links(map(self._of_record, data, range(len(data))), len(data)))
        elif hasattr(data, "iloc") and data.ndim == 1:
            return self(data.to_dict())
        elif not isinstance(data, np.ndarray) and not is_sparse(data) and is_frame(data):
            return self._of_frame(data)
        if (matrix := as_matrix(data)).shape[1] != len(self._points):
            raise self._wrong_width(matrix.shape[1])
        batch = Batch(self._links(matrix, self._points), value_faults(matrix, None))
        batch.require_valid()
        return self._queries(batch.values)

    def open(self, origin: Origin, reading: Reading) -> Table:
        """A file of edges or a matrix, as the user says, or else as its columns show."""
        table: Table
        if reading.input == "edges" or lists_edges(origin, reading, self.nodes):
            table = EdgeTable(origin, reading, self.nodes)
        else:
            table = MatrixTable(origin, beside_labels(reading), self.nodes, len(self._points))
        table.reading = reading
        return table

    def batches(self, table: Table) -> Iterator[Batch]:
        """Of a table that `open` gave. Their values are links."""
        batches = self._of_edges(table) if isinstance(table, EdgeTable) else self._of_matrix(table)
        if not ((reading := table.reading).labels and table.count):
            yield from batches
            return
        every = list(batches)
        names = [name for batch in every for name in batch.ids or map(str, batch.start + np.arange(len(batch)))]
        labels = read_labels(reading.labels, reading, names).labels
        for batch in every:
            batch.labels = labels[batch.start : batch.start + len(batch)]
            yield batch

    def valid_rows(self, batch: Batch) -> Queries:
        return self._queries(batch.values[batch.valid])

    def _queries(self, links: Array) -> Queries:
        lengths = list(map(len, links[:, 0].tolist()))
        return Queries(links, self.linking, None, None if all(lengths) else (np.array(lengths) == 0).astype(float))

    def _of_record(self, record: Any, row: int) -> tuple[Array, Array]:
        """A key that names no training row is passed over: it may be another new one."""
        if not isinstance(record, Mapping):
            raise InputError("it is not an object, as the first row is", row=row)
        if not set(map(type, record.values())) <= _PLAIN:
            record = {key: _number(value, key, row) for key, value in record.items() if value is not None}
        find = self.nodes.get
        ids = np.array([find(key if type(key) is str else text_of(key), -1) for key in record], np.int32)
        try:
            values = np.array(list(record.values()), np.float64)
        except OverflowError:
            raise InputError("a number is too large", row=row) from None
        if np.count_nonzero(values < 0) and (faults := value_faults(values[None], list(map(str, record)))):
            raise negative(np.nanmin(values), faults[0].column, row)
        known = ((distances := self.linking(values)) < FARTHEST) & (ids >= 0)
        return self._distinct(ids[known], distances[known])

    def _of_frame(self, frame: Any) -> Queries:
        table = self.open(source_of(frame, None, Reading(), None), Reading())
        batches = list(self.batches(table))
        for batch in batches:
            batch.require_valid()
        queries = self._queries(np.concatenate([as_links([], 0), *(batch.values for batch in batches)]))
        if table.id is not None or isinstance(table, EdgeTable):
            queries.index = [name for batch in batches for name in batch.ids or ()]
        return queries

    def _of_matrix(self, table: Table) -> Iterator[Batch]:
        assert isinstance(table, MatrixTable)
        if not table.count:
            return
        with table.naming_the_file():
            points = self._columns(table.columns, len(table.candidates))
        for batch in table.blocks():
            batch.values = self._links(batch.values, points)
            yield batch

    def _columns(self, names: list[str] | None, width: int) -> Array:
        """Each one's point. Position decides only if one side has no names."""
        numbers = [str(at) for at in range(width)] if names is None else names
        points = np.array([self.nodes.get(name, -1) for name in numbers])
        known = sum(name in self.nodes for name in numbers)
        if width == len(self._points) and known < width and not (names and self._named):
            return self._points
        if names is None and width != len(self._points):
            raise self._wrong_width(width)
        if not known:
            cause = f"none of its columns is named after a training row, such as {quoted(next(iter(self.nodes)))}"
            raise InputError(cause, "check the names, or if it lists edges, use --input edges")
        return points

    def _of_edges(self, table: EdgeTable) -> Iterator[Batch]:
        """The new nodes are those that training did not have, at either end of an edge."""
        edges = read_edges([table], affinity=self.linking.affinity)
        new = np.flatnonzero([name not in self.nodes for name in edges.names])
        if edges.names and not len(new):
            log.warning("%s has no new ids, so each of its nodes is placed anew from these edges", table.origin)
            new = np.arange(len(edges.names))
        matrix = undirected(edges.matrix(summed=self.linking.affinity))
        points = np.array([self.nodes.get(name, -1) for name in edges.names], np.int32)
        for part in spans(len(new), CHUNK_ROWS):
            ids = [edges.names[at] for at in new[part].tolist()]
            yield Batch(self._links(matrix[new[part]], points), {}, start=part.start, ids=ids)

    def _links(self, matrix: Matrix, points: Array) -> Array:
        distances = with_values(matrix, self.linking(matrix.data)) if is_sparse(matrix) else self.linking(matrix)
        links = links_of(distances, points)
        return as_links((self._distinct(*row) for row in links.tolist()), len(links)) if self._has_copies else links

    def _distinct(self, ids: Array, distances: Array) -> tuple[Array, Array]:
        """Equal training rows share a point, which counts once."""
        if not self._has_copies:
            return ids, distances
        ids, first = np.unique(ids, return_index=True)
        return ids, distances[first]

    def _wrong_width(self, width: int) -> InputError:
        what = "weight" if self.linking.affinity else "distance"
        return InputError(
            f"a row has {width:,} values, but this model takes a {what} for each of its {len(self._points):,} "
            "training rows",
            "give those, or name the ones that you have by their ids",
        )


def lists_edges(origin: Origin, reading: Reading, nodes: Mapping[str, int] | None = None) -> bool:
    """Whether a table is an edge list. A matrix is wider than one, unless it names just one or two of the `nodes`."""
    table = Table(origin, Reading(key=reading.key, header=True))
    if len(columns := own_columns(table)) not in _EDGE_COLUMNS:
        return not table.source.is_array and bool(named_ends(table.names))
    last = table.names[columns[-1]]
    headed = len(columns) == 3 or len(columns) < len(table.names) or not isinstance(table.source, Grid)
    if nodes and last in nodes and headed and (not is_number(last) or isinstance(table.source, Records)):
        return False
    return not holds_fractions(table, columns[:2]) and not (nodes is None and table.source.is_array)


def _number(value: Any, key: Any, row: int) -> Any:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise InputError(f"expected a number, found {quoted(value)}", row=row, column=str(key))
    return value
