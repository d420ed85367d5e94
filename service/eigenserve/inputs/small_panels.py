"""Refusing the cells whose few genes say too little. They would all be flagged, and nothing would say why."""

import numpy as np

from eigenserve.errors import InputError
from eigenserve.inputs.projection import MOSTLY
from eigenserve.inputs.queries import Queries
from eigenserve.matrices import Matrix, count_where, sparse
from eigenserve.schema import Schema
from eigenserve.schema.cells import Batch


def without_small_panels(batch: Batch, values: Matrix, queries: Queries, schema: Schema) -> Queries:
    """`values` and `queries` are the batch's valid rows. Those that are left out get a fault."""
    if queries.unknown is None or not (small := queries.unknown > MOSTLY).any():
        return queries
    values, rows, filled = sparse(values), np.flatnonzero(batch.valid), queries.filled_counts()
    small &= count_where(values, np.abs(values.data) > 0) > 0  # an empty cell is flagged, whatever was measured
    for at in np.flatnonzero(small).tolist():
        batch.faults[int(rows[at])] = InputError(
            f"only {schema.width - filled[at]:,} of the model's {schema.width:,} genes were measured, and they show "
            f"{1 - queries.unknown[at]:.0%} of what tells its cells apart, where {1 - MOSTLY:.0%} is needed",
            "train a model on just the genes that the reference and these cells share",
        )
    return queries[np.flatnonzero(~small)]
