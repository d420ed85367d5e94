"""Everything that the explorer shows of some new rows."""

import io
from itertools import compress
from typing import Any

import numpy as np

from eigenserve.bulk.embedding import output_rows, without_blank_rows
from eigenserve.bulk.output import text_writer
from eigenserve.bulk.reading import checked_batches
from eigenserve.errors import InputError
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.results import Answer, Wanted, joined
from eigenserve.schema.cells import Batch
from eigenserve.tables import Table, Upload
from eigenserve.web.sample import packed, points, training_points
from eigenserve.web.uploads import MOST_ROWS, TOO_MANY, open_upload, readable
from eigenserve.web.wording import for_the_page

_SHOWN: tuple[Wanted, ...] = "embedded", "by_engine", "prediction", "place", "neighbors"


def placed(model: Model, upload: Upload, fill_missing: bool) -> dict[str, Any]:
    """What `explorer/placed.js` reads."""
    added_lines = 0
    try:
        upload, added_lines = readable(model, upload)
        table = open_upload(model, upload)
        batches = _batches(model, table, fill_missing)
    except InputError as error:
        raise for_the_page(error, added_lines) from None
    answers = [model.query(queries, _SHOWN, text_labels=True) for _, queries in batches]
    whole = joined(answers)
    answer, found = whole.embedded, whole.neighbors
    ids = [text for batch, _ in batches for text in batch.ids or []]
    valid = np.concatenate([batch.valid for batch, _ in batches])
    own_labels = list(compress((text or None for batch, _ in batches for text in batch.labels or []), valid))
    names = np.array(ids or range(len(valid)), object)[valid]
    neighbours, positions = np.unique(found.rows.clip(0), return_inverse=True)  # an unknown one has no distance
    by_engine = model.has_network and {name: packed(each.embeddings) for name, each in whole.by_engine.items()}
    return {
        "model": model.id,
        "points": points(names, answer.embeddings, found.predicted, found.map, found.cluster),
        "own_labels": own_labels if any(own_labels) else None,
        "confidence": found.confidence,
        "low": whole.prediction and whole.prediction.low,
        "high": whole.prediction and whole.prediction.high,
        "engines": answer.engines.tolist(),
        "expected_error": answer.expected_error,
        "outlier": answer.outlier,
        "p_value": answer.p_value,
        "filled": answer.filled,
        "by_engine": by_engine or None,
        "neighbors": {
            "positions": positions,
            "distances": found.distances,
            "points": training_points(model, neighbours),
        },
        "csv": _as_embed_writes(table, batches, answers),
    }


def _batches(model: Model, table: Table, fill_missing: bool) -> list[tuple[Batch, Queries]]:
    batches, count = [], 0
    for batch, queries in checked_batches(model, table, fill_missing=fill_missing):
        batches.append(without_blank_rows(batch, queries))
        if (count := count + len(batch)) > MOST_ROWS:
            raise InputError(TOO_MANY)
    if not any(len(queries) for _, queries in batches):
        raise InputError("there are no rows, or only a line of names")
    return batches


def _as_embed_writes(table: Table, batches: list[tuple[Batch, Queries]], answers: list[Answer]) -> str:
    write, start = text_writer(text := io.StringIO(), ","), 0
    for (batch, _), answer in zip(batches, answers, strict=True):
        write(output_rows(table, batch, answer, start, skip_invalid=False))
        start += len(batch)
    return text.getvalue()
