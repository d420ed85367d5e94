"""Cells that make their row unusable."""

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.columns import OR_FILL
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.sparse import Matrix, Sparse

Faults = dict[int, tuple[int | None, str]]
"""For each unusable row, the feature at fault if there is one, and the cause with its remedy."""


def find_faults(matrix: Matrix, layout: Layout, fill_missing: bool) -> Faults:
    """Infinities, negative counts, and gaps where none is allowed."""
    values = matrix.values if isinstance(matrix, Sparse) else matrix
    suspect = ~np.isfinite(values)
    if layout.counts:
        suspect |= values < 0
    if not suspect.any():
        return {}
    rows, features = (
        (matrix.rows[suspect], matrix.columns[suspect]) if isinstance(matrix, Sparse) else suspect.nonzero()
    )
    allowed = np.broadcast_to(layout.gaps_allowed | fill_missing, layout.width)
    wrong = np.flatnonzero(~(np.isnan(values := values[suspect]) & allowed[features]))
    first = wrong[np.unique(rows[wrong], return_index=True)[1]]
    return {int(rows[at]): (int(features[at]), _cause(values[at])) for at in first}


def in_words(fault: tuple[int | None, str], layout: Layout) -> str:
    feature, cause = fault
    return cause if feature is None else f"{layout.name(feature)}: {cause}"


def refuse(faults: Faults, layout: Layout, first_row: int = 0, lines: Array | None = None) -> None:
    """Raise for the first of the faults, if there is one. `lines` are the rows' lines in a text file."""
    if faults:
        row = min(faults)
        line = "" if lines is None else f" (line {lines[row]})"
        raise InputError(f"row {first_row + row}{line}, {in_words(faults[row], layout)}")


def _cause(value: float) -> str:
    if np.isnan(value):
        return f"the value is missing (empty or NaN); supply it{OR_FILL}"
    if np.isinf(value):
        return f"{value} is not a finite number; correct it or leave the row out"
    return f"{value:g} is negative, so it is no count; give the raw counts, which --layer may hold"
