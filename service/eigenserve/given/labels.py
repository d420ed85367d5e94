"""`--labels FILE`: a table that gives the nodes' labels by id."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eigenserve.errors import InputError, quoted
from eigenserve.given.edge_lists import first_cells, own_columns
from eigenserve.schema import Number, Schema
from eigenserve.schema.notation import is_number
from eigenserve.schema.spelling import text_of
from eigenserve.tables import Reading, Table
from eigenserve.tables.text.grid import Grid


@dataclass(frozen=True)
class NodeLabels:
    column: str
    labels: list[str]  # for each node; empty where it has none
    groups: list[str] | None
    typed_text: bool  # as in `Batch`
    strangers: int  # the file's ids that are no node


def read_labels(path: Path, reading: Reading, names: Sequence[str]) -> NodeLabels:
    """`reading` may name the file's columns. A file of one column has the labels in the nodes' order."""
    position = {name: at for at, name in enumerate(names)}
    table = _opened(path, Reading(reading.id, reading.label, None, reading.decimal, True, reading.group), position)
    labels, groups, strangers, typed_text = [""] * len(names), [""] * len(names), set[str](), False
    schema = Schema.of(None, [], label=Number(gaps=tuple(reading.gaps)))
    with table.naming_the_file():
        rows = 0
        for batch in table.matched_batches(schema, schema.in_order):
            batch.require_valid()
            ids = names[rows : rows + len(batch)] if batch.ids is None else batch.ids
            for row, (name, label) in enumerate(zip(ids, batch.labels or (), strict=False)):
                if (at := position.get(name)) is None:
                    strangers.add(name)
                elif label and labels[at] not in ("", label):
                    cause = f"{quoted(name)} has two labels, {quoted(labels[at])} and {quoted(label)}"
                    raise InputError(cause, "keep one", row=batch.start + row)
                else:
                    labels[at], groups[at] = label or labels[at], batch.groups[row] if batch.groups else ""
            rows, typed_text = rows + len(batch), typed_text or batch.text_labels
        if table.id is None and rows != len(names):
            raise InputError(f"it has {rows:,} labels and no ids, for {len(names):,} nodes", "add a column of ids")
        if not any(labels):
            raise InputError(f"it has no label for any node, such as {quoted(names[0])}", "check its ids")
    column = table.name(table.label) if table.reading.header else None
    return NodeLabels(column or "label", labels, groups if any(groups) else None, typed_text, len(strangers - {""}))


def beside_labels(reading: Reading) -> Reading:
    """For the data itself. With `--labels`, the columns that the user names are that file's."""
    return replace(reading, id=None, label=None, group=None) if reading.labels else reading


def _opened(path: Path, reading: Reading, position: dict[str, int]) -> Table:
    table = Table(path, reading)
    _choose_columns(table, position)
    if isinstance(table.source, Grid) and not (reading.id or reading.label or reading.group) and table.count:
        if table.id is None:
            is_row = sum(len(cells.numbers) for cells in table.cells([], [])) == len(position) - 1
        else:
            first = text_of(table.names[table.id])
            is_row = first in position or is_number(first)
        if is_row:
            _choose_columns(table := Table(path, replace(reading, header=False)), position)
    return table


def _choose_columns(table: Table, nodes: Container[str]) -> None:
    """The ids are the column with the most nodes in it, and the labels are the only other."""
    free = list(table.candidates)
    if table.id is None and len(free) > (table.label is None):
        own = own_columns(table)
        choices = own if len(own) > (table.label is None) else free
        known = [len({cell for cell in cells if cell in nodes}) for cells in first_cells(table, choices)]
        table.id = choices[known.index(max(known))]
    if table.label is None and table.count:
        others = [at for at in own_columns(table) if at != table.id]
        if len(others) != 1:
            with table.naming_the_file():
                raise InputError("it must have a column of ids and one of labels", "name the labels with --label")
        table.label = others[0]
