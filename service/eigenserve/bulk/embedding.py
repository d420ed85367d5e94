"""Embedding files of any size, a chunk at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.files import replacing
from eigenserve.inputs.preprocessing import TOO_FAR
from eigenserve.model import Model
from eigenserve.results import MAX_ERROR, Engine
from eigenserve.tables import Batch, Layout, Reading, Table, Upload
from eigenserve.tables.output import Rows, output_format, writing

_OWN_COLUMNS = ("engine", "expected_error", "outlier", "predicted", "confidence", "error")


@dataclass(frozen=True)
class Job:
    reading: Reading = field(default_factory=Reading)
    engine: Engine = "auto"
    max_error: float = MAX_ERROR
    skip_invalid: bool = False
    predict: bool = False


def open_for(model: Model, path: Path | Upload, reading: Reading) -> Table:
    """The file, with its columns matched to the model's."""
    manifest = model.manifest
    return Table(path, reading, Layout(model.width, model.columns, manifest.id_column, manifest.label_column))


def embed_files(
    model: Model,
    files: Sequence[Path],
    target: Path,
    job: Job,
    advance: Callable[[int, int | None], None] = lambda rows, total: None,
) -> Counter[str]:
    """Write one output for all of `files`, whole or not at all. Returns counts of rows by what became of them."""
    suffix, counts = output_format(target), Counter[str]()
    if any(target.exists() and target.samefile(file) for file in files):
        raise InputError(f"{target} is also the input; name another output")
    if job.predict and (model.catalog.labels is None or suffix == ".npy"):
        raise InputError("--predict needs a model trained with --label, and a table as output")
    first = open_for(model, files[0], job.reading)
    with replacing(target) as draft, writing(draft, suffix) as write:
        for table in (open_for(model, file, job.reading) if at else first for at, file in enumerate(files)):
            if _text_columns(table) != _text_columns(first):
                raise InputError(f"{table.path} and {first.path} differ in having an id or a label column")
            for batch in table.batches(skip_invalid=job.skip_invalid):
                write(_embed(model, table, first.layout, batch, job, counts))
                advance(counts["rows"], first.count if len(files) == 1 else None)
        if not counts["rows"]:
            ids, labels = (list[str]() if present else None for present in _text_columns(first))
            write(
                _embed(model, first, first.layout, Batch(0, np.empty((0, model.width)), ids, labels, {}), job, counts)
            )
    return counts


def _text_columns(table: Table) -> tuple[bool, bool]:
    return table.layout.id_column is not None, table.layout.label_column is not None


def _embed(model: Model, table: Table, layout: Layout, batch: Batch, job: Job, counts: Counter[str]) -> Rows:
    count, invalid = len(batch.values), dict(batch.invalid)
    beyond = model.preprocessing.out_of_range(batch.values)
    for row in np.flatnonzero(beyond.any(axis=1)).tolist():
        invalid.setdefault(row, table.describe(int(beyond[row].argmax()), TOO_FAR))
        if not job.skip_invalid:
            raise InputError(f"{table.path}: row {batch.start + row}, {invalid[row]}")
    valid = np.ones(count, bool)
    valid[list(invalid)] = False

    def spaced(values: Array, gap: object) -> Array:
        full = np.full((count, *values.shape[1:]), gap, values.dtype)
        full[valid] = values
        return full

    result = model.embed(batch.values[valid], job.engine, job.max_error)
    numbers = np.arange(counts["rows"], counts["rows"] + count)
    before = {_name(layout.id_column, "id"): numbers if batch.ids is None else np.array(batch.ids, object)}
    if batch.labels is not None:
        before[_name(layout.label_column, "label")] = np.array(batch.labels, object)
    after = {
        "engine": spaced(result.engines.astype(object), None),
        "expected_error": spaced(result.expected_error, np.nan),
        "outlier": spaced(result.outlier, False),
    }
    if job.predict:
        voted = model.neighbors(batch.values[valid], min(10, model.manifest.rows))
        after["predicted"] = spaced(np.asarray(voted.predicted), None)
        after["confidence"] = spaced(np.asarray(voted.confidence), np.nan)
    if job.skip_invalid:
        after["error"] = np.array([invalid.get(row) for row in range(count)], object)
    counts.update(rows=count, skipped=len(invalid), outliers=int(result.outlier.sum()))
    counts.update(nystrom=result.count("nystrom"), dnn=result.count("dnn"))
    return Rows(spaced(result.embeddings, np.nan), valid, before, after)


def _name(column: str | None, default: str) -> str:
    return column if column and column not in _OWN_COLUMNS and not column.startswith("dim_") else default
