"""Between the objects that the code uses and their stored form: JSON and named tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from eigenserve.arrays import Array
from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.errors import BundleError, quoted

Stored = dict[str, Any]
"""A part as the manifest holds it."""


def store(value: Any, parts: Sequence[Part], tensors: dict[str, Array], path: str = "") -> Stored:
    """`value` as whichever of the `parts` it is. Its arrays are added to `tensors`, named by their paths."""
    part = {part.kind: part for part in parts}[type(value)]
    stored: Stored = {"tag": part.tag}
    for name, field in part.fields.items():
        stored[name] = store_field(getattr(value, field.attribute or name), field, tensors, path + name)
    return stored


def store_field(value: Any, field: Tensor | Value | Nested, tensors: dict[str, Array], place: str) -> Any:
    """JSON for the value of one field. Its arrays are added to `tensors`, under names that start with `place`."""
    if value is None and field.optional:
        return None
    if field.many:
        one = replace(field, many=False)
        return [store_field(each, one, tensors, f"{place}.{at}") for at, each in enumerate(value)]
    if isinstance(field, Tensor):
        tensors[place] = np.ascontiguousarray(value, field.dtype)
        return place
    if isinstance(field, Value):
        adapter = _adapter(field.type)
        return adapter.dump_python(adapter.validate_python(value), mode="json")
    return store(value, field.parts, tensors, f"{place}.")


def restore(stored: Stored, parts: Sequence[Part], tensors: Mapping[str, Array]) -> Any:
    """The inverse of `store`. Only the format's own parts are ever built, so a bundle cannot run code."""
    part = next((part for part in parts if part.tag == stored["tag"]), None)
    if part is None:
        raise _newer(f"a part tagged {quoted(stored['tag'])}")
    if unknown := stored.keys() - {"tag", *part.fields}:
        raise _newer(f"a field {quoted(min(unknown))} in {quoted(part.tag)}")
    values = {}
    for name, field in part.fields.items():
        absent = field.optional and stored.get(name) is None
        values[field.attribute or name] = None if absent else restore_field(stored[name], field, tensors)
    return part.kind(**values)


def restore_field(stored: Any, field: Tensor | Value | Nested, tensors: Mapping[str, Array]) -> Any:
    if field.many:
        return tuple(restore_field(each, replace(field, many=False), tensors) for each in stored)
    if isinstance(field, Value):
        return _adapter(field.type).validate_python(stored)
    if isinstance(field, Tensor):
        tensor = tensors[stored]
        if field.dtype and (tensor.dtype != field.dtype or tensor.ndim != 1 + field.shape.count(",")):
            raise ValueError(f"{stored} is not a {field.dtype} tensor of shape ({field.shape})")
        return tensor
    return restore(stored, field.parts, tensors)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _newer(what: str) -> BundleError:
    return BundleError(f"the bundle has {what}, which this release does not know; upgrade eigenserve")
