"""From results to the bodies of replies."""

import io
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.http.messages import NPY, Reply, to_json
from eigenserve.model import Model
from eigenserve.results import Compared, Embedded, Neighbors

EMBEDDED_FIELDS = ("embeddings", "engines", "expected_error", "outlier")
"""What `/embed` says of each row, in every format."""


def listed(values: Array) -> Any:
    """The array in a form that orjson writes: as it is for numbers, as lists for text."""
    return values.tolist() if values.dtype.kind in "OU" else np.ascontiguousarray(values)


def embedded_json(model: Model, result: Embedded) -> Reply:
    fields = {
        "model": model.id,
        "embeddings": result.embeddings,
        "engines": result.engines.tolist(),
        "expected_error": result.expected_error,
        "outlier": result.outlier,
    }
    return Reply(to_json(fields))


def embedded_npy(model: Model, every_field: bool, result: Embedded) -> Reply:
    array = result.embeddings
    if every_field:
        columns = {name: getattr(result, name) for name in EMBEDDED_FIELDS}
        array = np.empty(len(array), [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
        for name, values in columns.items():
            array[name] = values
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return Reply(file.getvalue(), media_type=NPY, headers=[(b"x-eigenserve-model", model.id.encode())])


def neighbors(model: Model, result: Neighbors) -> Reply:
    fields = {name: listed(values) for name, values in vars(result).items() if values is not None and name != "rows"}
    return Reply(to_json({"model": model.id, **fields}))


def compared(model: Model, result: Compared) -> Reply:
    return Reply(to_json({"model": model.id, **vars(result)}))


def similarity(model: Model, matrix: Array) -> Reply:
    return Reply(to_json({"model": model.id, "matrix": matrix}))
