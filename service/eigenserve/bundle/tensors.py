"""Reading a safetensors file as views of one buffer. The format's own library would copy each tensor."""

import json
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array

_LENGTH_BYTES = 8  # the file opens with its JSON header's length
_KINDS = {"F": "float", "I": "int", "U": "uint"}


def read_tensors(path: Path, *, mmap: bool) -> dict[str, Array]:
    """Every tensor by name, read-only."""
    buffer = np.asarray(np.memmap(path, np.uint8, "r")) if mmap else np.fromfile(path, np.uint8)
    buffer.flags.writeable = False
    start = _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES].tobytes(), "little")
    header = json.loads(buffer[_LENGTH_BYTES:start].tobytes())
    header.pop("__metadata__", None)
    return {
        name: buffer[start:][slice(*entry["data_offsets"])].view(_dtype(entry["dtype"])).reshape(entry["shape"])
        for name, entry in header.items()
    }


def _dtype(code: str) -> str:
    """numpy's name for one such as F32."""
    return "bool" if code == "BOOL" else _KINDS[code[0]] + code[1:]
