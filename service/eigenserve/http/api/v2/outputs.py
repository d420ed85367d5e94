"""A model's answers as the Open Inference Protocol's tensors."""

from typing import Literal

import numpy as np

from eigenserve.arrays import Array
from eigenserve.http.api.replies import BatchAnswer
from eigenserve.model import Model

Output = Literal[
    "embeddings", "engines", "expected_error", "outlier", "p_value", "filled",
    "predicted", "confidence", "classes", "probabilities", "low", "high",
]  # fmt: skip
Described = dict[Output, tuple[str, list[int]]]
"""Each output's datatype and shape, where −1 is the number of rows."""
ON_REQUEST = "classes", "probabilities"
"""They can be far larger than all the others, so they are sent only where they are named."""

TEXT_LENGTH_BYTES = 4  # before each element of a binary BYTES tensor


def described(model: Model) -> Described:
    numbers, texts, classes = ("FP64", [-1]), ("BYTES", [-1]), model.catalog.classes
    outputs: Described = {
        "embeddings": ("FP32", [-1, model.dim]),
        "engines": texts,
        "expected_error": ("FP32", [-1]),
        "outlier": ("BOOL", [-1]),
        "p_value": numbers,
        "filled": ("INT32", [-1]),
    }
    if not model.calibrated:
        del outputs["p_value"]
    if not model.has_labels:
        return outputs
    outputs |= {"predicted": texts if classes else numbers, "confidence": numbers}
    if classes:
        outputs |= {"classes": ("BYTES", [classes]), "probabilities": ("FP64", [-1, classes])}
    elif model.has_intervals:
        outputs |= {"low": numbers, "high": numbers}
    return outputs


def output_values(answer: BatchAnswer, name: Output, rows: slice) -> Array:
    """A tensor has no null, so an outlier's class is empty."""
    values = np.asarray(answer.classes) if name == "classes" else answer.fields[name][rows]
    return np.where(values.astype(bool), values, "") if values.dtype == object else values


def packed(values: Array, datatype: str) -> bytes:
    if datatype != "BYTES":
        return values.tobytes()
    encoded = (text.encode() for text in values.tolist())
    return b"".join(len(text).to_bytes(TEXT_LENGTH_BYTES, "little") + text for text in encoded)
