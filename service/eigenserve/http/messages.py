"""A request with its body read and decompressed, and a reply, as every handler sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

JSON, NPY = b"application/json", b"application/x-npy"

SMALL_BYTES = 2**16
"""A body of up to this size is parsed on the event loop, in under a millisecond."""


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


def to_json(fields: Any) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
