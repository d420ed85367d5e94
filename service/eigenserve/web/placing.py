"""Everything that the explorer shows of some new rows."""

import io
from collections import Counter
from typing import Any

import numpy as np

from eigenserve.bulk.embedding import VOTERS, Job, embedded_rows
from eigenserve.bulk.output import text_writer
from eigenserve.bulk.reading import checked_batches
from eigenserve.errors import InputError
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.results import EngineChoice
from eigenserve.schema.cells import Batch
from eigenserve.tables import Table, Upload
from eigenserve.web.sample import packed, points, training_points
from eigenserve.web.uploads import MOST_ROWS, TOO_MANY, open_upload, readable
from eigenserve.web.wording import for_the_page

_COMPARED: tuple[EngineChoice, ...] = "dnn", "nystrom"


def placed(model: Model, upload: Upload, fill_missing: bool) -> dict[str, Any]:
    """What `explorer/placed.js` reads."""
    added_lines = 0
    try:
        upload, added_lines = readable(model, upload)
        table = open_upload(model, upload)
        batches = _batches(model, table, fill_missing)
    except InputError as error:
        raise for_the_page(error, added_lines) from None
    rows = Queries.joined([queries for _, queries in batches])
    answer, found = model.embed(rows), model.neighbors(rows, min(VOTERS, model.catalog.in_graph))
    ids = [text for batch, _ in batches for text in batch.ids or []]
    own_labels = [text or None for batch, _ in batches for text in batch.labels or []]
    neighbours, positions = np.unique(found.rows, return_inverse=True)
    by_engine = model.has_network and {name: packed(model.embed(rows, name).embeddings) for name in _COMPARED}
    return {
        "model": model.id,
        "points": points(
            np.array(ids or range(len(rows)), object), answer.embeddings, found.predicted, found.map, found.cluster
        ),
        "own_labels": own_labels if any(own_labels) else None,
        "confidence": found.confidence,
        "engines": answer.engines.tolist(),
        "expected_error": answer.expected_error,
        "outlier": answer.outlier,
        "p_value": answer.p_value,
        "filled": rows.filled_counts(),
        "by_engine": by_engine or None,
        "neighbors": {
            "positions": positions,
            "distances": found.distances,
            "points": training_points(model, neighbours),
        },
        "csv": _as_embed_writes(model, table, fill_missing),
    }


def _batches(model: Model, table: Table, fill_missing: bool) -> list[tuple[Batch, Queries]]:
    batches, count = [], 0
    for batch, queries in checked_batches(model, table, fill_missing=fill_missing):
        batches.append((batch.without(list(batch.faults)), queries))  # blank rows that have no place on the map
        if (count := count + len(batch)) > MOST_ROWS:
            raise InputError(TOO_MANY)
    if not count:
        raise InputError("there are no rows, or only a line of names")
    return batches


def _as_embed_writes(model: Model, table: Table, fill_missing: bool) -> str:
    write = text_writer(text := io.StringIO(), ",")
    for rows in embedded_rows(model, table, Job(predict=True, fill_missing=fill_missing), Counter()):
        write(rows)
    return text.getvalue()
