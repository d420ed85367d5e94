"""A table with a row for each edge: its source, its target, and perhaps its weight."""

import logging
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.matrices import Sparse, csr, dense
from eigenserve.schema import Number, Schema
from eigenserve.schema.cells import Batch
from eigenserve.schema.names import numbered, saved_indexes
from eigenserve.schema.notation import is_number
from eigenserve.schema.spelling import folded, is_gap, text_of
from eigenserve.tables import Reading, Table
from eigenserve.tables.decimals import Decimals
from eigenserve.tables.table import Origin
from eigenserve.tables.text.grid import Grid

_SOURCE = re.compile(r"(source|src|from)([ _.]?(node|id|name))*")
_TARGET = re.compile(r"(target|dst|dest|destination|to)([ _.]?(node|id|name))*")
_WEIGHT = re.compile(r"(edge[ _.]?)?(weight|affinity|similarity)s?")
_DISTANCE = re.compile(r"dist(ance)?s?|dissimilarity")
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*(e-?\d+)?")
_PEEKED_ROWS = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EdgeList:
    names: list[str]  # of the nodes, as they first appear
    ends: Array  # (edges, 2) positions in `names`
    values: Array  # (edges,)

    def matrix(self, *, summed: bool) -> Sparse:
        """Each direction by itself. The values of a repeated edge are `summed`, or else averaged."""
        shape, ends = (len(self.names),) * 2, tuple(self.ends.T)
        matrix = csr((self.values, ends), shape)
        if not summed and matrix.nnz < len(self.values):
            matrix.data /= csr((np.ones(len(self.values)), ends), shape).data
        return matrix


class EdgeTable(Table):
    """A first line of two words may be a header or an edge. It is an edge if one of them is a node."""

    def __init__(self, origin: Origin, reading: Reading, nodes: Container[str] = ()) -> None:
        plain = Reading(key=reading.key, decimal=reading.decimal, header=reading.header is not False)
        super().__init__(origin, plain)
        self._choose_columns()
        if isinstance(self.source, Grid) and reading.header is None and self.names and self._opens_with_edge(nodes):
            super().__init__(origin, replace(plain, header=False))
            self._choose_columns()

    def _choose_columns(self) -> None:
        self.ends = named_ends(self.names)
        others = [at for at in own_columns(self) if at not in self.ends]
        if not self.ends:
            self.ends, others = others[:2], others[2:]
        head = first_cells(self, others[:_PEEKED_ROWS])
        numeric = [at for at, cells in zip(others, head, strict=False) if any(map(is_number, cells))]
        words = {at: folded(self.names[at]) for at in others}
        named = [at for at, word in words.items() if _WEIGHT.fullmatch(word) or _DISTANCE.fullmatch(word)]
        self.weights = named or numeric

    def _opens_with_edge(self, nodes: Container[str]) -> bool:
        first = {text_of(self.names[at]) for at in self.ends}
        if named_ends(self.names) or saved_indexes(self.names) or self.names == numbered(3):
            return False
        if self.weights or any(map(is_number, first)):
            return any(is_number(self.names[at]) for at in self.weights or self.ends)
        later = (cell for cells in self.cells([], self.ends) for cell in chain(*cells.texts))
        return any(name in nodes for name in first) or not first.isdisjoint(map(text_of, later))

    def name(self, column: int | None) -> str | None:
        """The output's ids are of either end."""
        return None

    def edges(self, *, affinity: bool) -> Iterator[tuple[Array, Array]]:
        """Some rows at a time: the (rows, 2) cells of their ends, and their values."""
        if not self.count:
            return
        with self.naming_the_file():
            self._require_edges(affinity)
            schema = Schema.of([self.names[at] for at in self.weights], [Number()] * len(self.weights))
            decimals = Decimals(schema, np.arange(schema.width), self.reading.decimal_mark, self.source.separator)
            start = 0
            for cells in self.cells(self.weights, self.ends):
                decimals.learn(cells.numbers)
                batch = decimals.schema.parse(cells, schema.in_order)
                batch.start, start = start, start + len(batch)
                ends = np.empty((len(batch), 2), object)
                ends[:, 0], ends[:, 1] = cells.texts
                values = dense(batch.values)[:, 0].astype(np.float64) if self.weights else np.ones(len(ends))
                self._require_values(batch, values)
                yield np.delete(ends, batch.blank, axis=0), np.delete(values, batch.blank)

    def _require_edges(self, affinity: bool) -> None:
        if len(self.ends) < 2:
            raise InputError("an edge list needs two columns, for each edge's source and target")
        if len(self.weights) > 1:
            raise InputError(
                f"beside a source and a target it has {len(self.weights)} columns of numbers",
                "name one of them weight, or if this is a matrix, use --input affinities or --input distances",
            )
        if holds_fractions(self, self.ends):
            raise InputError("its first two columns hold fractions, and not the ids of each edge's source and target")
        word = folded(self.names[self.weights[0]]) if self.weights else ""
        if affinity and _DISTANCE.fullmatch(word):
            raise InputError(
                f"the column {quoted(word)} holds distances, and a weight must be larger for rows that are more alike",
                "train with --input distances",
            )
        if not affinity and (not word or _WEIGHT.fullmatch(word)):
            raise InputError("it lists edges and no distances", "name a column distance, or train with --input edges")
        if self.weights and not _WEIGHT.fullmatch(word) and affinity:
            log.info("%s: column %s is taken for the weights", self.origin, quoted(self.names[self.weights[0]]))

    def _require_values(self, batch: Batch, values: Array) -> None:
        for fault in batch.faults.values():
            fault.option = None if fault.option in ("fill_missing", "gap") else fault.option
        for row in np.flatnonzero(values < 0)[:1].tolist():
            batch.faults[row] = negative(values[row], self.names[self.weights[0]])
        batch.require_valid()


class _Numbering(dict[Any, int]):
    """Each cell's node, numbered as they appear, or −1 for an empty cell. 7 and 7.0 are one node."""

    def __init__(self) -> None:
        self.names: dict[str, int] = {}

    def __missing__(self, cell: Any) -> int:
        name = text_of(cell)
        number = self[cell] = self.names.setdefault(name, len(self.names)) if name else -1
        return number


def read_edges(tables: Iterable[EdgeTable], *, affinity: bool) -> EdgeList:
    nodes, ends, values = _Numbering(), [np.empty((0, 2), np.int32)], [np.empty(0)]
    for table in tables:
        start = 0
        for cells, weights in table.edges(affinity=affinity):
            pairs = np.fromiter(map(nodes.__getitem__, cells.ravel().tolist()), np.int32, cells.size).reshape(-1, 2)
            if pairs.min(initial=0) < 0:
                with table.naming_the_file():
                    row = start + int(pairs.min(axis=1).argmin())
                    raise InputError("an edge needs both a source and a target", "supply it or drop it", row=row)
            ends.append(pairs)
            values.append(weights)
            start += len(pairs)
    return EdgeList(list(nodes.names), np.concatenate(ends), np.concatenate(values))


def undirected(matrix: Sparse) -> Sparse:
    """The mean of the directions that are given. A stored 0 stays."""
    entries = matrix.tocoo()
    ends = np.concatenate([entries.row, entries.col]), np.concatenate([entries.col, entries.row])
    sums = csr((np.tile(entries.data, 2), ends), matrix.shape)
    if sums.nnz < 2 * entries.nnz:
        sums.data /= csr((np.ones(2 * entries.nnz, np.int8), ends), matrix.shape).data
    return sums


def negative(value: float, column: str | int | None, row: int | None = None) -> InputError:
    cause = f"{value:g} is negative, which no distance or weight can be"
    return InputError(cause, "for correlations r, give the distances 1 − r", row=row, column=column)


def named_ends(names: Sequence[str]) -> list[int]:
    """The columns that call themselves the source and the target, if both are there."""
    found = [[at for at, name in enumerate(names) if end.fullmatch(folded(name))] for end in (_SOURCE, _TARGET)]
    return [places[0] for places in found] if all(found) else []


def own_columns(table: Table) -> list[int]:
    """All but a saved index."""
    indexes = set() if table.source.is_array else saved_indexes(table.names)
    return [at for at in table.candidates if at not in indexes]


def first_cells(table: Table, columns: list[int]) -> list[list[str]]:
    """Of each of those columns, as text and without gaps."""
    cells = next(table.cells([], columns), None) if columns else None
    texts = (map(text_of, column[:_PEEKED_ROWS]) for column in cells.texts) if cells else [()] * len(columns)
    return [[text for text in column if not is_gap(text)] for column in texts]


def holds_fractions(table: Table, columns: list[int]) -> bool:
    """Whether most cells of one of those columns do, as ids would not."""
    return any(
        2 * sum(bool(_FRACTION.fullmatch(cell)) for cell in each) > len(each) for each in first_cells(table, columns)
    )
