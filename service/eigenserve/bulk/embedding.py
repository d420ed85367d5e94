"""Embedding files of any size, a chunk at a time."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np

from eigenserve.arrays import Array
from eigenserve.batch_shift import SAMPLE_ROWS
from eigenserve.bulk.output import Rows, leading_fields, map_fields, output_format, writing
from eigenserve.bulk.reading import checked_batches, open_for, sample_files
from eigenserve.errors import ON_THE_COMMAND_LINE, InputError
from eigenserve.files import user_output
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.results import COVERAGE, ENGINES, FALSE_ALARMS, MAX_ERROR, Answer, Embedded, EngineChoice, Wanted
from eigenserve.schema.cells import Batch
from eigenserve.tables import Reading, Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    reading: Reading = field(default_factory=Reading)
    engine: EngineChoice = "auto"
    max_error: float = MAX_ERROR
    skip_invalid: bool = False
    predict: bool = False
    fill_missing: bool = False
    match_batch: bool = False
    false_alarms: float = FALSE_ALARMS
    coverage: float = COVERAGE


def embed_files(
    model: Model,
    files: Sequence[Path],
    target: Path,
    job: Job,
    advance: Callable[[int, int | None], None] = lambda rows, total: None,
    first_row: int = 0,
) -> Counter[str]:
    """Write one output for all of `files`, whole or not at all. Returns counts of rows by what became of them.

    Rows that have no id are numbered from `first_row`.
    """
    suffix, counts = output_format(target, files), Counter[str]()
    if any(target.exists() and target.samefile(file) for file in files):
        raise InputError(f"{target} is also the input; name another output")
    if job.predict and (suffix == ".npy" or not _can_predict(model)):
        raise InputError("--predict needs a table as output, and a model with labels, a map or clusters")
    if not model.calibrated and suffix != ".npy":
        log.warning("this bundle gives no p_value; retraining adds it")
    tables = _with_rows(model, files, job.reading)
    first = next(tables, None) or open_for(model, files[0], job.reading)
    with user_output(target) as draft, writing(draft, suffix, files[0]) as write:
        for rows in embedded_rows(model, first, job, counts, tables, first_row, by_position=suffix == ".npy"):
            write(rows)
            advance(counts["rows"], first.count if len(files) == 1 else None)
    if not counts["rows"]:
        log.warning("%s has no rows: it is empty, or holds only a header", files[0])
    return counts


def embedded_rows(
    model: Model,
    first: Table,
    job: Job,
    counts: Counter[str],
    more: Iterable[Table] = (),
    first_row: int = 0,
    *,
    by_position: bool = False,
) -> Iterator[Rows]:
    """The output's chunks for one table and any `more`: at least one, even for no rows. It adds to `counts`.

    A blank row keeps its place, unless the output is matched to the input by ids and not `by_position`.
    """
    for table in chain([first], more):
        if (table.id is None, table.label is None) != (first.id is None, first.label is None):
            raise InputError(f"{table.origin} and {first.origin} differ in having an id or a label column")
        for batch, queries in _batches(model, table, job):
            if not by_position:
                batch, queries = without_blank_rows(batch, queries)
            counts.update(blank=len(batch.blank))
            yield _embed(model, first, batch, queries, job, first_row + counts["rows"], counts)
    if not counts["rows"]:
        ids, labels = (None if column is None else list[str]() for column in (first.id, first.label))
        nothing = Batch(np.empty((0, model.width)), {}, ids=ids, labels=labels)
        yield _embed(model, first, nothing, model.checked([]), job, 0, counts)


def without_blank_rows(batch: Batch, queries: Queries) -> tuple[Batch, Queries]:
    """Only where ids tell the rows apart."""
    if not batch.blank or batch.ids is None:
        return batch, queries
    return batch.without(batch.blank), queries[~np.isin(np.flatnonzero(batch.valid), batch.blank)]


def _can_predict(model: Model) -> bool:
    return any(known is not None for known in (model.catalog.labels, model.map, model.clusters))


def _with_rows(model: Model, files: Sequence[Path], reading: Reading) -> Iterator[Table]:
    return (table for file in files if (table := open_for(model, file, reading)).count)


def _batches(model: Model, table: Table, job: Job) -> Iterator[tuple[Batch, Queries]]:
    leniency = {"skip_invalid": job.skip_invalid, "fill_missing": job.fill_missing}
    batches = checked_batches(model, table, **leniency)
    if not (job.match_batch and table.count and isinstance(table.origin, Path)):
        return batches
    shift = model.batch_shift(sample_files(model, [table.origin], job.reading, SAMPLE_ROWS, **leniency)[0])
    if not shift.notable:
        log.warning("%s shows no clear shift from the reference, so its rows stay as they are", table.origin)
    elif model.catalog.labels is None:
        log.warning(
            "without labels in the model, --match-batch is sound only if the file has the reference's mix of rows"
        )
    return ((batch, shift.removed_from(queries)) for batch, queries in batches)


def _embed(
    model: Model, first: Table, batch: Batch, queries: Queries, job: Job, first_row: int, counts: Counter[str]
) -> Rows:
    parts: list[Wanted] = ["embedded", "prediction", "place"] if job.predict else ["embedded"]
    answer = model.query(
        queries, parts, job.engine, job.max_error, job.false_alarms, coverage=job.coverage, text_labels=True
    )
    result = cast(Embedded, answer.embedded)
    counts.update(rows=len(batch), skipped=len(batch.faults.keys() - batch.blank), outliers=int(result.outlier.sum()))
    counts.update({engine: result.count(engine) for engine in ENGINES}, filled=int(np.count_nonzero(result.filled)))
    reasons = model.explainer.of_outliers(queries, result.outlier, model.threads)[0] if job.predict else None
    return output_rows(first, batch, answer, reasons, first_row, skip_invalid=job.skip_invalid)


def output_rows(
    first: Table, batch: Batch, answer: Answer, reasons: Array | None, first_row: int, *, skip_invalid: bool
) -> Rows:
    """A chunk of the output, from the model's answer for its valid rows."""
    valid, count, result = batch.valid, len(batch), cast(Embedded, answer.embedded)
    fields = {
        "engine": result.engines.astype(object),
        "expected_error": result.expected_error,
        "outlier": result.outlier,
        **({} if result.p_value is None else {"p_value": result.p_value}),
        "filled": result.filled,
    }
    if said := answer.prediction:
        fields |= {"predicted": said.predicted, "confidence": said.confidence}
    if answer.place:
        fields |= map_fields(answer.place.map, answer.place.cluster)
    if said and said.low is not None and said.high is not None:
        fields |= {"low": said.low, "high": said.high}
    if reasons is not None:
        fields["reason"] = reasons
    after = {name: _spaced(values, valid) for name, values in fields.items()}
    if skip_invalid:
        after["error"] = np.full(count, None, object)
        after["error"][list(batch.faults)] = [fault.in_row(ON_THE_COMMAND_LINE) for fault in batch.faults.values()]
    ids = np.arange(first_row, first_row + count) if batch.ids is None else np.array(batch.ids, object)
    labels = None if batch.labels is None else np.array(batch.labels, object)
    before = leading_fields(first.name(first.id), ids, first.name(first.label), labels, after)
    return Rows(_spaced(result.embeddings, valid), valid, before, after)


def _spaced(values: Array, valid: Array) -> Array:
    """With an empty place for each row that was skipped."""
    full = np.full((len(valid), *values.shape[1:]), {"f": np.nan, "O": None}.get(values.dtype.kind, 0), values.dtype)
    full[valid] = values
    return full
