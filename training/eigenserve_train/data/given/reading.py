"""Reading the user's own graph or distances, as one square matrix of their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve.errors import InputError, quoted
from eigenserve.given.edge_lists import EdgeTable, read_edges, undirected
from eigenserve.given.labels import beside_labels
from eigenserve.given.linker import lists_edges
from eigenserve.given.matrix_files import MatrixTable, value_faults
from eigenserve.inputs.containers.frames import is_frame
from eigenserve.inputs.rows import as_matrix
from eigenserve.matrices import Matrix, stacked
from eigenserve.schema.cells import Batch
from eigenserve.schema.names import numbered
from eigenserve.schema.spelling import text_of
from eigenserve.tables import Reading
from eigenserve.tables.memory import source_of
from eigenserve.tables.source import Input
from eigenserve.tables.table import Origin
from eigenserve_train.execution.progress import Progress


@dataclass(frozen=True)
class Supplied:
    """Not yet checked for what its numbers mean. In an array, NaN is a gap."""

    values: Matrix
    names: list[str] | None
    affinity: bool
    columns: dict[str, str | None] = field(default_factory=dict)  # the `Schema`'s, that name the id and the label
    labels: list[str] | None = None
    groups: list[str] | None = None
    text_labels: bool = False


def read_supplied(given: list[Path] | Any, reading: Reading, kind: Input, progress: Progress) -> Supplied:
    """From files, or from an array, a sparse matrix or a data frame."""
    affinity, from_files = kind != "distances", isinstance(given, list) and all(isinstance(it, Path) for it in given)
    if not (from_files or is_frame(given) or kind == "edges"):
        matrix = as_matrix(given)
        Batch(matrix, value_faults(matrix, None)).require_valid()
        return Supplied(_require_square(matrix), None, affinity)
    origins: Sequence[Origin] = given if from_files else [source_of(given, None, reading, None)]
    reading = beside_labels(reading)
    if kind == "edges" or lists_edges(origins[0], reading):
        if reading.id or reading.label or reading.group:
            raise InputError("an edge list has no row for each node", "give the nodes' labels with --labels FILE")
        return _of_edges([EdgeTable(origin, reading) for origin in origins], affinity, progress)
    if len(origins) > 1:
        raise InputError(f"a matrix must be one file, and there are {len(origins)}")
    table = MatrixTable(origins[0], reading)
    with table.naming_the_file():
        return _of_matrix(table, affinity, row_names(given))


def row_names(frame: Any) -> list[str] | None:
    """A pandas frame's row names, unless those only count its rows."""
    names = list(map(text_of, frame.index)) if hasattr(frame, "iloc") else None
    return None if names is None or names == numbered(len(names)) else names


def _of_edges(tables: list[EdgeTable], affinity: bool, progress: Progress) -> Supplied:
    edges = read_edges(tables, affinity=affinity)
    if not edges.names:
        raise InputError("the edge list has no rows: it is empty, or holds only a header")
    directed = edges.matrix(summed=affinity)
    if repeats := len(edges.values) - directed.nnz:
        how = "weights are added up" if affinity else "distances are averaged"
        progress.note(f"{repeats:,} edge(s) are repeated, and their {how}.")
    matrix = undirected(directed)
    if matrix.nnz < 2 * directed.nnz - np.count_nonzero(directed.diagonal()) and (matrix != directed).nnz:
        progress.note(
            "Edges have no direction here. One that is listed both ways counts once, with the mean of the two."
        )
    return Supplied(matrix, edges.names, affinity)


def _of_matrix(table: MatrixTable, affinity: bool, index: list[str] | None) -> Supplied:
    batches = list(table.blocks())
    if not batches:
        raise InputError("it has no rows: it is empty, or holds only a header")
    for batch in batches:
        batch.require_valid()
    matrix = _require_square(stacked([batch.values for batch in batches]))
    rows, labels, groups = (
        [text for batch in batches for text in getattr(batch, name) or ()] or None
        for name in ("ids", "labels", "groups")
    )
    rows, columns = rows or index, table.columns
    for names in rows, columns:
        if names and len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise InputError(f"more than one row or column is named {quoted(repeated)}", "rename the others")
    if rows and columns and rows != columns:
        if set(rows) == set(columns):
            position = {name: at for at, name in enumerate(columns)}
            matrix = matrix[:, [position[name] for name in rows]]
        elif rows == numbered(len(rows)):  # only a saved index
            rows = None
        elif moved := [row for row, column in zip(rows, columns, strict=True) if row != column and row in columns]:
            cause = f"its rows and its columns have different names, and {quoted(moved[0])} is at another place in each"
            raise InputError(cause, "give the same rows down and across")
    named = {"id_column": table.id, "label_column": table.label, "group_column": table.group}
    schema_columns = {field: table.name(at) or None for field, at in named.items()}
    return Supplied(
        matrix, rows or columns, affinity, schema_columns, labels, groups, any(b.text_labels for b in batches)
    )


def _require_square(matrix: Matrix) -> Matrix:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"the matrix is not square: it has {matrix.shape[0]:,} rows and {matrix.shape[1]:,} columns",
            "give a column for each row, or if these are the rows' own values, train on them as they are",
        )
    return matrix
