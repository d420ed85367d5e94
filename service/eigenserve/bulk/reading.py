"""A file's rows, as a model takes them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.schema import Categories
from eigenserve.schema.cells import Batch
from eigenserve.tables import Reading, Table, Upload

_SAMPLE_VALUES, _LEAST_SAMPLE = 2**25, 1000


def open_for(model: Model, path: Path | Upload, reading: Reading) -> Table:
    """The file, read as the model's own were."""
    return model.reference.open(path, reading)


def checked_batches(
    model: Model, table: Table, *, skip_invalid: bool = False, fill_missing: bool = False
) -> Iterator[tuple[Batch, Queries]]:
    """Each batch, and its valid rows. Any other is an error, unless it is blank or `skip_invalid` is set."""
    for batch in model.reference.batches(table, fill_missing):
        with table.naming_the_file():
            queries = model.reference.intake.valid_rows(batch)
            if not skip_invalid:
                batch.require_valid()
        yield batch, queries


def sample_size(model: Model, most: int) -> int:
    return min(most, max(_LEAST_SAMPLE, _SAMPLE_VALUES // model.reference.values))


def sample_files(
    model: Model,
    files: Sequence[Path],
    reading: Reading,
    most: int,
    *,
    skip_invalid: bool = False,
    fill_missing: bool = False,
) -> tuple[Queries, Array]:
    """A uniform sample of the valid rows, in their order, and their labels. It takes one pass and bounded memory.

    The rows' `index` has their ids, or their numbers.
    """
    most = sample_size(model, most)
    random = np.random.default_rng(0)
    kept: list[tuple[Queries, Array, Array]] = []

    def thinned() -> tuple[Queries, Array, Array]:
        queries, labels, lots = zip(*kept, strict=True)
        drawn = np.sort(np.argsort(all_lots := np.concatenate(lots))[:most])
        return Queries.joined(queries)[drawn], np.concatenate(labels)[drawn], all_lots[drawn]

    seen = 0
    for file in files:
        table = open_for(model, file, reading)
        for batch, queries in checked_batches(model, table, skip_invalid=skip_invalid, fill_missing=fill_missing):
            ids = np.array(batch.ids or range(seen, seen + len(batch)), object)[batch.valid]
            seen += len(batch)
            labels = np.array(batch.labels or [""] * len(batch), object)[batch.valid]
            kept.append((queries, np.column_stack([ids, labels]), random.random(len(labels))))
            if sum(len(queries) for queries, _, _ in kept) > 2 * most:
                kept = [thinned()]
    if not kept:
        raise InputError("the data has no rows: it is empty, or holds only a header")
    queries, texts, _ = thinned()
    queries.index, labels = texts[:, 0], texts[:, 1]
    if (known := model.catalog.labels) and not known.measured:  # spelled as the model spells its classes
        codes = Categories(tuple(known.every(as_text=True))).parse(labels)[0]
        labels[codes >= 0] = known.text(codes[codes >= 0].astype(int))
    return queries, labels
