"""Pointing out a graph or distances that were given without `--input`. They are still read as rows."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve.given.edge_lists import first_cells, holds_fractions, named_ends, own_columns
from eigenserve.matrices import Matrix
from eigenserve.tables import Table
from eigenserve_train.execution.progress import Progress

_LEAST_IDS, _SHARED = 10, 0.25  # two columns name nodes if each has so many values, and they share so many of them


def note_edge_list(table: Table, progress: Progress) -> None:
    columns = own_columns(table)
    if len(columns) not in (2, 3) or holds_fractions(table, ends := named_ends(table.names) or columns[:2]):
        return
    one, other = map(set, first_cells(table, ends))
    fewer = min(len(one), len(other))
    if named_ends(table.names) or (fewer >= _LEAST_IDS and len(one & other) >= _SHARED * fewer):
        progress.note(
            "Two columns hold the same kind of ids or whole numbers. If each row is an edge of a graph, train with "
            "--input edges."
        )


def note_square(size: int, numbers: Array, sample: Matrix, progress: Progress) -> None:
    """`sample` has the rows with those `numbers`, of all `size`."""
    if size != sample.shape[1]:
        return
    diagonal, block = sample[np.arange(len(numbers)), numbers], sample[:, numbers]
    if not diagonal.any() or not (block != block.T).sum():
        shape = "is symmetric" if diagonal.any() else "has a zero diagonal"
        progress.note(
            f"The data is a square matrix that {shape}, and each of its rows is taken for a vector. If it holds "
            "distances or a graph, train with --input distances or --input affinities."
        )
