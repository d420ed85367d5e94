"""Everything that the explorer shows of some new rows."""

import io
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import compress
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bulk.embedding import output_rows, without_blank_rows
from eigenserve.bulk.output import text_writer
from eigenserve.bulk.reading import checked_batches
from eigenserve.errors import InputError
from eigenserve.explaining.results import Reason
from eigenserve.inputs.queries import Queries
from eigenserve.model import Model
from eigenserve.outliers.shift import LEAST_ROWS
from eigenserve.results import Answer, Wanted, joined
from eigenserve.schema.cells import Batch
from eigenserve.tables import Table, Upload
from eigenserve.web.inspecting import listed_columns
from eigenserve.web.sample import packed, points, training_points
from eigenserve.web.uploads import MOST_ROWS, TOO_MANY, open_upload, readable
from eigenserve.web.wording import for_the_page
from eigenserve.wording.shift import change_in_words
from eigenserve.wording.values import title_of

SHOWN: tuple[Wanted, ...] = "embedded", "by_engine", "prediction", "place", "neighbors"


def placed(
    model: Model, upload: Upload, fill_missing: bool, count: Callable[[Queries, Array], None] | None = None
) -> dict[str, Any]:
    """What `new_rows/placed.js` reads. `count` is shown the rows and their outlier flags."""
    added_lines = 0
    try:
        upload, added_lines = readable(model, upload)
        table = open_upload(model, upload, headed=bool(added_lines))
        batches = _batches(model, table, fill_missing)
    except InputError as error:
        raise for_the_page(error, added_lines) from None
    queries = Queries.joined([queries for _, queries in batches])
    answers = [model.query(each, SHOWN, text_labels=True) for _, each in batches]
    outlier = (whole := joined(answers)).embedded.outlier
    reasons, odd_columns = model.explainer.of_outliers(queries, outlier, model.threads)
    if count:
        count(queries, outlier)
    ids = [text for batch, _ in batches for text in batch.ids or []]
    valid = np.concatenate([batch.valid for batch, _ in batches])
    own_labels = list(compress((text or None for batch, _ in batches for text in batch.labels or []), valid))
    columns = listed_columns(model)
    return drawn_rows(model, np.array(ids or range(len(valid)), object)[valid], whole, odd_columns) | {
        "own_labels": own_labels if any(own_labels) else None,
        "values": columns and columns.own(queries, np.tile(np.arange(model.width), (len(queries), 1))).tolist(),
        "shift": _shift(model, queries),
        "csv": _as_embed_writes(table, batches, answers, reasons),
    }


def drawn_rows(model: Model, names: Array, whole: Any, odd_columns: list[Sequence[Reason]]) -> dict[str, Any]:
    """What the map needs of an answer that has the `SHOWN` parts, and of the columns that make its outliers unusual."""
    answer, found, said = whole.embedded, whole.neighbors, whole.prediction
    neighbours, positions = np.unique(found.rows.clip(0), return_inverse=True)  # an unknown one has no distance
    by_engine = model.has_network and {name: packed(each.embeddings) for name, each in whole.by_engine.items()}
    return {
        "model": model.id,
        "points": points(names, answer.embeddings, found.predicted, found.map, found.cluster),
        "confidence": found.confidence,
        "low": said and said.low,
        "high": said and said.high,
        "engines": answer.engines.tolist(),
        "expected_error": answer.expected_error,
        "outlier": answer.outlier,
        "reasons": [[{"column": title_of(each.column), "text": str(each)} for each in row] for row in odd_columns],
        "p_value": answer.p_value,
        "filled": answer.filled,
        "by_engine": by_engine or None,
        "neighbors": {
            "positions": positions,
            "distances": found.distances,
            "points": training_points(model, neighbours),
        },
    }


def _shift(model: Model, queries: Queries) -> dict[str, Any] | None:
    """None if it cannot be tested."""
    if not model.calibrated or len(queries) < LEAST_ROWS:
        return None
    shift = model.shift(queries)
    changes = [f"{title_of(each.column)}: {change_in_words(asdict(each))}" for each in shift.columns]
    return {"shifted": shift.shifted, "columns": changes}


def _batches(model: Model, table: Table, fill_missing: bool) -> list[tuple[Batch, Queries]]:
    batches, count = [], 0
    for batch, queries in checked_batches(model, table, fill_missing=fill_missing):
        batches.append(without_blank_rows(batch, queries))
        if (count := count + len(batch)) > MOST_ROWS:
            raise InputError(TOO_MANY)
    if not any(len(queries) for _, queries in batches):
        raise InputError("there are no rows, or only a line of names")
    return batches


def _as_embed_writes(table: Table, batches: list[tuple[Batch, Queries]], answers: list[Answer], reasons: Array) -> str:
    write, start = text_writer(text := io.StringIO(), ","), 0
    for (batch, queries), answer in zip(batches, answers, strict=True):
        own, reasons = np.split(reasons, [len(queries)])
        write(output_rows(table, batch, answer, own, start, skip_invalid=False))
        start += len(batch)
    return text.getvalue()
