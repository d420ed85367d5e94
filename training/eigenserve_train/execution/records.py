"""A run's passing results, as JSON and `.npy` files that only this release reads.

They are stored as a bundle's parts are, in a format that follows from their type annotations.
"""

from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.bundle.parts import restore_field, store_field


def save_record(kind: Any, value: Any, folder: Path, name: str) -> Any:
    """Write the arrays in `value` as `<name>.<field>.npy`, and return the JSON that describes it."""
    tensors: dict[str, Array] = {}
    stored = store_field(value, _field(kind), tensors, name)
    for place, tensor in tensors.items():
        np.save(folder / f"{place}.npy", tensor, allow_pickle=False)
    return {"value": stored, "tensors": list(tensors)}


def load_record(kind: Any, described: Any, folder: Path) -> Any:
    """The inverse of `save_record`, with its arrays mapped and read-only. Only what `kind` names can be built."""
    files = {place: folder / Path(f"{place}.npy").name for place in described["tensors"]}
    tensors = {place: np.asarray(np.load(path, "r", allow_pickle=False)) for place, path in files.items()}
    return restore_field(described["value"], _field(kind), tensors)


def _field(kind: Any) -> Tensor | Value | Nested:
    """For an array, some dataclasses, a tuple of either, or plain JSON. Any of them may allow None."""
    options = get_args(kind) if isinstance(kind, UnionType) or NoneType in get_args(kind) else (kind,)
    optional, members = NoneType in options, [option for option in options if option is not NoneType]
    if members == [Array]:
        return Tensor(None, "", "", optional=optional)
    if get_origin(members[0]) is tuple:
        return replace(_field(get_args(members[0])[0]), many=True, optional=optional)
    if is_dataclass(members[0]):
        return Nested(tuple(map(_part, members)), "", optional=optional)
    return Value(kind, "")


def _part(kind: Any) -> Part:
    hints = get_type_hints(kind)
    return Part(kind.__name__, kind, "", {field.name: _field(hints[field.name]) for field in fields(kind)})
