"""A file, or the text of a CSV file, read as `train` or `embed` would."""

import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from eigenserve.matrices import dense
from eigenserve.schema import Number, Schema
from eigenserve.tables import Reading, Table
from eigenserve_train.data.dataset import Files, InMemory
from eigenserve_train.data.reading import Shaping, read_dataset
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Threads
from eigenserve_train.schema.census import count_file
from eigenserve_train.schema.inference import infer_schema


def numbers(columns, **fields):
    """The schema of so many plain numbers, or of those with these names."""
    names, width = (None, columns) if isinstance(columns, int) else (list(columns), len(columns))
    return Schema.of(names, [Number()] * width, **fields)


def inferred(rows, schema=None, **reading):
    """All that `train` decides about a file's columns, or a frame's, without the fit."""
    reading = Reading(**reading)
    data = (
        Files([rows], reading, schema=schema)
        if isinstance(rows, Path)
        else InMemory(rows, reading=reading, schema=schema)
    )
    with tempfile.TemporaryDirectory() as folder, closing(Threads()) as workers:
        return read_dataset(data, Shaping(), Path(folder), workers, Progress())


def read(source, reading=None, expected=None):
    """Its values, their columns' names, its ids and its labels."""
    if isinstance(source, str):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "rows.csv")).write_bytes(source.encode())
            return read(path, reading, expected)
    reading = reading or Reading()
    if expected is None:
        expected = infer_schema(Table(source, reading), {}, partial(count_file, source, reading)).schema
    with (table := Table(source, reading, expected)).naming_the_file():
        batches = list(table.batches(expected))
        for batch in batches:
            batch.require_valid()
    ids, labels = ([text for batch in batches for text in getattr(batch, name) or []] for name in ("ids", "labels"))
    return np.vstack([dense(batch.values) for batch in batches]), expected.columns, ids, labels
