"""A file's rows, as a model takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.faults import in_words, refuse
from eigenserve.inputs.queries import Queries
from eigenserve.inputs.values import without_point_zero
from eigenserve.model import Model
from eigenserve.tables import Batch, Reading, Table, Upload

_SAMPLE_VALUES, _LEAST_SAMPLE = 2**25, 1000


@dataclass(frozen=True)
class Checked:
    batch: Batch
    valid: Array  # (rows of the batch,) bool
    queries: Queries  # the valid rows


def open_for(model: Model, path: Path | Upload, reading: Reading) -> Table:
    """The file, read as the model's own were."""
    return Table(path, reading, model.layout)


def checked_batches(
    model: Model, table: Table, *, skip_invalid: bool = False, fill_missing: bool = False
) -> Iterator[Checked]:
    for batch in table.batches(model.layout, skip_invalid=skip_invalid, fill_missing=fill_missing):
        rows = np.delete(np.arange(len(batch.values)), list(batch.invalid))
        with table.naming_the_file():
            queries = model.encoder.encode(batch.values[rows] if batch.invalid else batch.values)
            too_far = {int(rows[at]): fault for at, fault in model.encoder.out_of_range(queries).items()}
            if not skip_invalid:
                refuse(too_far, model.layout, batch.start)
        invalid = batch.invalid | {row: in_words(fault, model.layout) for row, fault in too_far.items()}
        valid = np.ones(len(batch.values), bool)
        valid[list(invalid)] = False
        yield Checked(replace(batch, invalid=invalid), valid, queries[valid[rows]] if too_far else queries)


def sample_files(
    model: Model,
    files: Sequence[Path],
    reading: Reading,
    most: int,
    *,
    skip_invalid: bool = False,
    fill_missing: bool = False,
) -> tuple[Queries, Array]:
    """A uniform sample of the valid rows, in their order, and their labels. It takes one pass and bounded memory."""
    most = min(most, max(_LEAST_SAMPLE, _SAMPLE_VALUES // len(model.preprocessing.center)))
    random = np.random.default_rng(0)
    kept: list[tuple[Queries, Array, Array]] = []

    def thinned() -> tuple[Queries, Array, Array]:
        queries, labels, lots = zip(*kept, strict=True)
        drawn = np.sort(np.argsort(all_lots := np.concatenate(lots))[:most])
        return Queries.joined(queries)[drawn], np.concatenate(labels)[drawn], all_lots[drawn]

    for file in files:
        table = open_for(model, file, reading)
        for each in checked_batches(model, table, skip_invalid=skip_invalid, fill_missing=fill_missing):
            labels = np.array(each.batch.labels or [""] * len(each.valid), object)[each.valid]
            kept.append((each.queries, labels, random.random(len(labels))))
            if sum(len(queries) for queries, _, _ in kept) > 2 * most:
                kept = [thinned()]
    if not kept:
        raise InputError("the data has no rows: it is empty, or holds only a header")
    queries, labels, _ = thinned()
    if known := model.catalog.labels:  # a bundle may spell the class 1 as 1.0
        spelling = {
            without_point_zero(normalize("NFC", name)): name for name in known.names.take(np.arange(len(known.names)))
        }
        labels = np.array([spelling.get(label, label) for label in labels], object)
    return queries, labels
