"""A request with its body read and decompressed, and a reply, as every handler sees them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

JSON, NPY = b"application/json", b"application/x-npy"

SMALL_BYTES = 2**16
"""A body of up to this size is parsed on the event loop, in under a millisecond."""

_QUALITY = re.compile(rb";\s*q\s*=\s*(\d(?:\.\d*)?)")


@dataclass(slots=True)
class Request:
    headers: dict[bytes, bytes]
    query: bytes
    body: bytes

    @property
    def media_type(self) -> bytes:
        return self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower()


@dataclass(slots=True)
class Reply:
    body: bytes
    status: int = 200
    media_type: bytes = JSON
    headers: Sequence[tuple[bytes, bytes]] = ()


@lru_cache(maxsize=64)  # a client sends the same header again and again
def prefers_npy(accept: bytes) -> bool:
    """Whether an Accept header names .npy, and ranks it no lower than JSON. A `q` of 0 refuses a type."""
    ranks = {}
    for entry in accept.lower().split(b","):
        quality = _QUALITY.search(entry)
        ranks[entry.partition(b";")[0].strip()] = float(quality[1]) if quality else 1.0
    return ranks.get(NPY, 0) > 0 and ranks[NPY] >= ranks.get(JSON, 0)


def to_json(fields: Any) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
