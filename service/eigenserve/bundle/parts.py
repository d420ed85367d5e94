"""Between the objects that the code uses and the schema's stored form: JSON and named tensors."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from eigenserve.arrays import Array
from eigenserve.bundle.schema.fields import Nested, Part, Tensor, Value
from eigenserve.errors import BundleError, quoted

Stored = dict[str, Any]
"""A part as the manifest holds it."""


def store(value: Any, parts: Sequence[Part], tensors: dict[str, Array], path: str = "") -> Stored:
    """`value` as whichever of the `parts` it is. Its arrays are added to `tensors`, named by their paths."""
    part = {part.kind: part for part in parts}[type(value)]
    stored: Stored = {"tag": part.tag}
    for name, field in part.fields.items():
        item, place = getattr(value, field.attribute or name), path + name
        if item is None and field.optional:
            stored[name] = None
        elif isinstance(field, Tensor):
            stored[name], tensors[place] = place, np.ascontiguousarray(item, field.dtype)
        elif isinstance(field, Value):
            adapter = _adapter(field.type)
            stored[name] = adapter.dump_python(adapter.validate_python(item), mode="json")
        elif field.many:
            stored[name] = [store(each, field.parts, tensors, f"{place}.{at}.") for at, each in enumerate(item)]
        else:
            stored[name] = store(item, field.parts, tensors, f"{place}.")
    return stored


def restore(stored: Stored, parts: Sequence[Part], tensors: Mapping[str, Array]) -> Any:
    """The inverse of `store`. Only the schema's own parts are ever built, so a bundle cannot run code."""
    part = next((part for part in parts if part.tag == stored["tag"]), None)
    if part is None:
        raise _newer(f"a part tagged {quoted(stored['tag'])}")
    if unknown := stored.keys() - {"tag", *part.fields}:
        raise _newer(f"a field {quoted(min(unknown))} in {quoted(part.tag)}")
    values = {}
    for name, field in part.fields.items():
        absent = field.optional and stored.get(name) is None
        values[field.attribute or name] = None if absent else _restore_field(stored[name], field, tensors)
    return part.kind(**values)


def _restore_field(stored: Any, field: Tensor | Value | Nested, tensors: Mapping[str, Array]) -> Any:
    if isinstance(field, Value):
        return _adapter(field.type).validate_python(stored)
    if isinstance(field, Tensor):
        tensor = tensors[stored]
        if tensor.dtype != field.dtype or tensor.ndim != 1 + field.shape.count(","):
            raise ValueError(f"{stored} is not a {field.dtype} tensor of shape ({field.shape})")
        return tensor
    if field.many:
        return tuple(restore(each, field.parts, tensors) for each in stored)
    return restore(stored, field.parts, tensors)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _newer(what: str) -> BundleError:
    return BundleError(f"the bundle has {what}, which this release does not know; upgrade eigenserve")
