"""The nodes of `--input` or `--edges`, with their links, names and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import joblib
import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Labels, first_rows
from eigenserve.errors import InputError
from eigenserve.given.labels import read_labels
from eigenserve.schema import Categories, ColumnType, Number, Schema
from eigenserve.schema.names import numbered
from eigenserve.schema.spelling import folded, text_of
from eigenserve.search.given import Given
from eigenserve.tables import Reading
from eigenserve.tables.source import Input
from eigenserve_train.data.dataset import Data, Files, InMemory, texts_for
from eigenserve_train.data.given.pairs import KnownPairs, pairs_of
from eigenserve_train.data.given.reading import Supplied, read_supplied
from eigenserve_train.execution.progress import Progress
from eigenserve_train.schema.census import Tally
from eigenserve_train.schema.declared import UNDECLARED, Declared
from eigenserve_train.schema.kinds import kind_of
from eigenserve_train.schema.labels import code_labels, with_type

_PAIRED_ROWS = 3000  # whose labels are compared with their nearest row's, to tell classes from a measurement


@dataclass(frozen=True)
class Nodes:
    """The rows that were given, and how they are linked."""

    pairs: KnownPairs
    schema: Schema
    names: list[str] | None
    labels: Labels | None
    groups: list[str] | None
    file_names: list[str]

    @property
    def size(self) -> int:
        return len(self.pairs.of_row)

    @property
    def ids(self) -> list[str]:
        return self.names or numbered(self.size)

    @cached_property
    def first_row(self) -> Array:
        """(points,) the first row that each stands for."""
        return first_rows(self.pairs.of_row)

    @property
    def digest(self) -> str:
        return str(joblib.hash((self.pairs, self.labels, "\0".join([*(self.names or ()), *(self.groups or ())]))))


def read_nodes(data: Data, kind: Input, progress: Progress) -> Nodes:
    reading = data.reading
    if data.schema or reading.ignore or reading.layer or (isinstance(data, Files) and data.skip_invalid):
        raise InputError(f"--schema, --ignore, --layer and --skip-invalid have no meaning for --input {kind}")
    supplied = read_supplied(data.paths if isinstance(data, Files) else data.rows, reading, kind, progress)
    pairs = pairs_of(supplied, progress)
    size, labels = len(pairs.of_row), None
    if reading.labels:
        supplied = _with_label_file(supplied, reading, progress)
    elif not isinstance(data, Files):
        given = data.labels
        if isinstance(given, Mapping):
            by_id = {text_of(name): label for name, label in given.items()}
            given = [by_id.get(name) for name in supplied.names or numbered(size)]
        texts, groups = texts_for(given, "labels", size), texts_for(data.groups, "groups", size)
        worded = given is not None and any(isinstance(label, str) for label in given)
        columns = {"label_column": "label" if texts else None}
        supplied = replace(supplied, labels=texts, groups=groups, text_labels=worded, columns=columns)
    schema = Schema.of_numbers(None, size)
    if supplied.labels:
        labels, label_type = _coded(supplied, reading, pairs)
        schema = replace(schema, label=label_type)
    for name, column in supplied.columns.items():
        schema = replace(schema, **{name: column})  # type: ignore[arg-type]
    files = [path.name for path in data.paths] if isinstance(data, Files) else []
    return Nodes(pairs, schema, supplied.names, labels, supplied.groups, files)


def read_edges_beside(data: Data, progress: Progress) -> Nodes:
    """Those of `--edges`: a list, or else a matrix of affinities."""
    reading = Reading(decimal=data.reading.decimal)
    graph = Files(data.edges or [], reading) if isinstance(data, Files) else InMemory(data.edges, reading=reading)
    listed = isinstance(data.edges, np.ndarray) and data.edges.ndim == 2 and len(data.edges) > 3 >= data.edges.shape[1]
    return read_nodes(graph, "edges" if listed else "affinities", progress)


def _with_label_file(supplied: Supplied, reading: Reading, progress: Progress) -> Supplied:
    assert reading.labels is not None
    found = read_labels(reading.labels, reading, supplied.names or numbered(supplied.values.shape[0]))
    if found.strangers:
        progress.note(f"{found.strangers:,} id(s) in --labels are no node of the graph, and are left out.")
    columns = supplied.columns | {"label_column": found.column}
    return replace(supplied, labels=found.labels, groups=found.groups, text_labels=found.typed_text, columns=columns)


def _coded(supplied: Supplied, reading: Reading, pairs: KnownPairs) -> tuple[Labels, ColumnType]:
    texts, column = supplied.labels or [], folded(supplied.columns.get("label_column") or "")
    said = UNDECLARED
    for declared in Declared(type="category"), Declared(type="number"):
        if column in map(folded, reading.categorical if declared.type == "category" else reading.numeric):
            said = declared
    numeric = (said.type or kind_of(Tally.of(texts))) == "number"

    def near_rows(labelled: Array) -> tuple[Array, Array]:
        row_of_point = np.full(pairs.distances.shape[0], -1)
        row_of_point[pairs.of_row[labelled & (pairs.of_row >= 0)]] = np.flatnonzero(labelled & (pairs.of_row >= 0))
        points = np.flatnonzero(row_of_point >= 0)
        points, space = points[:: 1 + len(points) // _PAIRED_ROWS], Given(np.arange(len(row_of_point)), pairs.distances)
        nearest = space.hiding(row_of_point < 0).search(space.points(points), 2).ids[:, 1]
        return row_of_point[points[nearest != points]], row_of_point[nearest[nearest != points]]

    labels, kind = code_labels(texts, Number() if numeric else Categories(), said, near_rows)
    return labels if supplied.text_labels else with_type(labels), kind
