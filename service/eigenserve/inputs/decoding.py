"""From encoded rows back to rows as a user would send them, for examples."""

from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.inputs.checking import Encoder
from eigenserve.inputs.projection import TOTAL_COUNT, Projection


def decoded(encoder: Encoder, rows: Array) -> list[Any]:
    """Lists of numbers; or records, where the model has categories or named sparse columns."""
    encoding, columns = encoder.encoding, encoder.schema.columns
    if encoding.projection:
        rows = _unprojected(encoding.projection, rows)
        if columns:
            return [{columns[at]: row[at].item() for at in np.flatnonzero(row).tolist()} for row in rows]
    if not (encoding.categories and columns):
        return list(rows.tolist())
    cells = {columns[feature]: rows[:, at].tolist() for at, feature in enumerate(encoding.numbers)}
    for feature, kind in encoder.schema.categories.items():
        strongest = rows[:, encoding.features == feature].argmax(axis=1)
        cells[columns[feature]] = [kind.values[code] for code in strongest]
    return [{name: cells[name][row] for name in columns} for row in range(len(rows))]


def _unprojected(projection: Projection, axes: Array) -> Array:
    rows = np.zeros((len(axes), len(projection.shares)))
    rows[:, projection.used] = axes @ projection.basis.T / projection.gains + projection.means
    if projection.normalisation == "hellinger":
        return np.square(np.maximum(rows, 0))
    if projection.normalisation != "counts":
        return rows
    # The other genes get their usual counts, so that the total is a usual one.
    counts = np.tile(projection.shares * TOTAL_COUNT, (len(axes), 1))
    counts[:, projection.used] = np.expm1(np.maximum(rows[:, projection.used], 0))
    return np.rint(counts)
