"""Rows from the Open Inference Protocol's tensors: one that holds them all, or one for each column."""

from math import prod
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError, naming, quoted
from eigenserve.http.api import codec
from eigenserve.http.api.batching import Rows
from eigenserve.http.api.v2.outputs import TEXT_LENGTH_BYTES
from eigenserve.http.settings import Limits
from eigenserve.model import Model

_TYPES = {"BYTES": "O", "BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{bits}": f"<{kind}{bits // 8}" for name, kind in (("INT", "i"), ("UINT", "u")) for bits in (8, 16, 32, 64)
}
_WRONG_LENGTH = "the binary data's length disagrees with the input's shape and datatype"


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class InputParameters(Strict):
    binary_data_size: int | None = Field(
        default=None, ge=0, description="Bytes of values that follow the JSON, in place of `data`."
    )


class InputTensor(Strict):
    name: str = Field(description="Its column's name, or any name for a tensor that holds whole rows.")
    shape: list[Annotated[int, Field(ge=0)]] = Field(
        min_length=1, max_length=2, description="[rows, columns], or for one column [rows] or [rows, 1]."
    )
    datatype: str = Field(description=f"One of {', '.join(_TYPES)}.", examples=["FP32"])
    data: SkipValidation[list[float | str | bool] | list[list[float | str | bool]]] = Field(
        [], description="Row by row, flat or nested."
    )
    parameters: InputParameters | None = Field(default=None, description="For a binary tensor.")

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None


def described_inputs(model: Model) -> list[dict[str, Any]]:
    if not (model.columns and model.schema.categories):
        return [{"name": "rows", "datatype": "FP32", "shape": [-1, model.width]}]
    return [
        {"name": name, "datatype": "BYTES" if at in model.schema.categories else "FP64", "shape": [-1]}
        for at, name in enumerate(model.columns)
    ]


def rows_of(tensors: list[InputTensor], binary: memoryview, model: Model, limits: Limits) -> Rows:
    if any(tensor.datatype not in _TYPES for tensor in tensors):
        raise InputError(f"an input's datatype must be one of {', '.join(_TYPES)}")
    sizes = [tensor.binary_size for tensor in tensors if tensor.binary_size is not None]
    if sizes and sum(sizes) != len(binary):
        raise InputError(_WRONG_LENGTH)
    first, whole_rows = tensors[0], tensors[0].shape[-1] == model.width > 1
    if len(tensors) == 1 and (whole_rows or first.name not in (model.columns or ())):
        return _matrix(first, binary, model, limits)
    return _by_column(tensors, binary, model, limits)


def _matrix(tensor: InputTensor, binary: memoryview, model: Model, limits: Limits) -> Rows:
    if model.schema.categories and tensor.datatype != "BYTES":
        raise InputError("this model has columns of categories; send one tensor for each column, with BYTES for those")
    if tensor.shape[-1] != model.width:
        raise InputError(f"the input's shape must be [rows, {model.width}], or send one tensor for each column")
    codec.limit_rows(prod(tensor.shape[:-1]), limits)
    values = _values(tensor, binary)
    if isinstance(values, np.ndarray):
        return values.reshape(-1, model.width)
    return [values[row] for row in spans(len(values), model.width)]


def _by_column(tensors: list[InputTensor], binary: memoryview, model: Model, limits: Limits) -> Rows:
    if not model.columns:
        raise InputError(f"this model's columns have no names; send one tensor of shape [rows, {model.width}]")
    codec.limit_records(count := tensors[0].shape[0], len(tensors), limits)
    columns: dict[str, Any] = {}
    for tensor in tensors:
        with naming(f"input {quoted(tensor.name)}"):
            if tensor.name in columns:
                raise InputError("it is there twice")
            if tensor.shape not in ([count], [count, 1]):
                raise InputError(f"its shape must be [{count}] or [{count}, 1], to have as many rows as the first")
            size = tensor.binary_size or 0
            columns[tensor.name], binary = _values(tensor, binary[:size]), binary[size:]
    if not model.schema.categories and all(isinstance(columns.get(name), np.ndarray) for name in model.columns):
        return np.column_stack([columns[name] for name in model.columns])
    lists = (values.tolist() if isinstance(values, np.ndarray) else values for values in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _values(tensor: InputTensor, binary: memoryview) -> Array | list[Any]:
    """Flat. Those of JSON are left for the model to check."""
    count, kind, values = prod(tensor.shape), np.dtype(_TYPES[tensor.datatype]), tensor.data
    if tensor.binary_size is None:
        if isinstance(values, list) and all(isinstance(row, list) and len(row) == tensor.shape[-1] for row in values):
            values = [value for row in values if isinstance(row, list) for value in row]
        if not isinstance(values, list) or len(values) != count:
            raise InputError("the input's data disagrees with its shape")
        return values
    if tensor.datatype == "BYTES":
        return _texts(binary, count)
    if len(binary) != count * kind.itemsize:
        raise InputError(_WRONG_LENGTH)
    return np.frombuffer(binary, kind)


def _texts(binary: memoryview, count: int) -> list[str]:
    texts: list[str] = []
    end = 0
    while end < len(binary) and len(texts) < count:
        start = end + TEXT_LENGTH_BYTES
        end = start + int.from_bytes(binary[end:start], "little")
        try:
            texts.append(str(binary[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise InputError(f"its value {len(texts)} is not UTF-8 text") from None
    if (len(texts), end) != (count, len(binary)):
        raise InputError(_WRONG_LENGTH)
    return texts
