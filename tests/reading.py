"""A file, or the text of a CSV file, read as `train` or `embed` would."""

import numpy as np

from eigenserve.inputs.sparse import dense
from eigenserve.tables import Reading, Table, Upload
from eigenserve_train.data.roles import count_texts, decide_roles


def read(source, reading=None, expected=None):
    """Its values, their columns' names, its ids and its labels."""
    source, reading = Upload(".csv", source.encode()) if isinstance(source, str) else source, reading or Reading()
    if expected is None:
        table = Table(source, reading)
        expected = decide_roles(table, reading, lambda names: count_texts(source, reading, names)).layout
    batches = list(Table(source, reading, expected).batches(expected))
    ids, labels = ([text for batch in batches for text in getattr(batch, name) or []] for name in ("ids", "labels"))
    return np.vstack([dense(batch.values) for batch in batches]), expected.columns, ids, labels
