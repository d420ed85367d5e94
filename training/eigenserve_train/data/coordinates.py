"""Reading `--coordinates`: an embedding that was made elsewhere."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.matrices import dense
from eigenserve.schema import Schema
from eigenserve.tables import Reading, Table
from eigenserve.tables.formats import format_of
from eigenserve_train.schema.census import count_file
from eigenserve_train.schema.inference import infer_schema

_MAGNITUDE = 1e15  # coordinates this large, or small, can still be squared in float32


def read_coordinates(path: Path, key: str | None, known: Schema, size: int, known_ids: list[str] | None) -> Array:
    """(rows, dim), matched to the data by id where both have ids, and otherwise by position."""
    if not path.is_file():
        raise InputError(f"--coordinates {path}: no such file; for an entry of obsm, add --coordinates-key KEY to FILE")
    if format_of(path) == ".h5ad" and key is None:
        from eigenserve.tables.h5ad import obsm_keys

        keys = ", ".join(map(quoted, obsm_keys(path))) or "nothing"
        raise InputError(f"{path}: choose the coordinates with --coordinates-key from obsm, which holds {keys}")
    reading = Reading(key=key)
    try:
        table = Table(path, reading, replace(known, columns=None, key=None, layer=None, sparse=False))
    except InputError as error:
        error.option = "coordinates_key" if error.option in ("key", "matrix") else error.option
        raise
    if not table.count:
        raise InputError(f"{path} has no rows")
    schema = infer_schema(table, {}, partial(count_file, path, reading)).schema
    with (table := Table(path, reading, schema)).naming_the_file():
        if schema.categories:
            raise InputError(
                "it holds text", "keep only ids and coordinates", column=schema.name(min(schema.categories))
            )
        batches = list(table.batches(schema))
        for batch in batches:
            batch.blank = ()
            batch.require_valid()
    if (count := sum(map(len, batches))) != size:
        raise InputError(f"{path} has {count} rows, but the data has {size}; give one for each")
    coordinates = np.concatenate([dense(batch.values) for batch in batches]).astype(np.float64)
    if not 1 / _MAGNITUDE < np.abs(coordinates).max() < _MAGNITUDE:
        raise InputError(f"{path}: the largest coordinate must lie between 1e-15 and 1e15; rescale them")
    ids = [text for batch in batches for text in batch.ids or []]
    if not ids or known_ids is None or ids == known_ids:
        return coordinates
    position = {text: at for at, text in enumerate(ids)}
    if len(position) < len(ids):
        raise InputError(f"{path} repeats an id and is in another order than the data; give it the data's order")
    if missing := [text for text in known_ids if text not in position]:
        raise InputError(f"{path} has no row for the id {quoted(missing[0])}")
    return coordinates[[position[text] for text in known_ids]]
