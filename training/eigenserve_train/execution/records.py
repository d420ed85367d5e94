"""A run's passing results, frozen dataclasses of arrays, as JSON and `.npy` files that only this release reads."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np


def save_record(value: Any, folder: Path, name: str) -> Any:
    """Write the arrays in `value` as `<name>.<field>.npy`, and return the JSON that describes it."""
    if isinstance(value, np.ndarray):
        np.save(folder / f"{name}.npy", np.ascontiguousarray(value), allow_pickle=False)
        return {"array": f"{name}.npy"}
    if isinstance(value, tuple):
        return {"tuple": [save_record(item, folder, f"{name}.{at}") for at, item in enumerate(value)]}
    if is_dataclass(value):
        parts = {f.name: save_record(getattr(value, f.name), folder, f"{name}.{f.name}") for f in fields(value)}
        return {"record": type(value).__name__, "fields": parts}
    return value.item() if isinstance(value, np.generic) else value


def load_record(kind: Any, described: Any, folder: Path, *, mmap: bool) -> Any:
    """The inverse of `save_record`. `kind` is a dataclass or a union, and only its members can be built."""
    if isinstance(described, dict) and "array" in described:
        path = folder / Path(described["array"]).name
        array = np.asarray(np.load(path, mmap_mode="r" if mmap else None, allow_pickle=False))
        array.flags.writeable = False
        return array
    if isinstance(described, dict) and "tuple" in described:
        return tuple(load_record(get_args(kind)[0], item, folder, mmap=mmap) for item in described["tuple"])
    if isinstance(described, dict) and "record" in described:
        member = {option.__name__: option for option in get_args(kind) or [kind]}[described["record"]]
        hints = get_type_hints(member)
        return member(**{k: load_record(hints[k], v, folder, mmap=mmap) for k, v in described["fields"].items()})
    return described
