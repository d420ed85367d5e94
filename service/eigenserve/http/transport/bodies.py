"""Reading a request's body, with every byte counted as it arrives or is decompressed."""

import asyncio
import io
import zlib
from collections.abc import AsyncIterator

from starlette.types import Receive

from eigenserve.http.admission import Claim
from eigenserve.http.errors import Refusal
from eigenserve.http.messages import SMALL_BYTES
from eigenserve.http.settings import Limits

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32  # tells zlib to take either header


def declared_length(headers: dict[bytes, bytes], limits: Limits) -> int:
    """The body's length as sent, or 0 where it is chunked."""
    return _within_limit(int(headers.get(b"content-length", 0)), limits)


async def read_body(headers: dict[bytes, bytes], receive: Receive, claim: Claim, limits: Limits) -> bytes:
    encoding, pieces, body = headers.get(b"content-encoding", b"identity").lower(), _pieces(receive), io.BytesIO()
    if encoding in (b"gzip", b"x-gzip", b"deflate"):
        pieces = _decompressed(pieces)
    elif encoding != b"identity":
        raise Refusal("unsupported_encoding", "Content-Encoding must be gzip, deflate or identity")
    claim.hold_body(declared_length(headers, limits))
    try:
        async with asyncio.timeout(limits.transfer_seconds):
            async for piece in pieces:
                size = _within_limit(body.tell() + len(piece), limits)
                if size > SMALL_BYTES:
                    claim.make_large()
                claim.hold_body(size)
                body.write(piece)
        return body.getvalue()
    except TimeoutError:
        raise Refusal("too_slow", f"the body did not arrive in time ({limits.transfer_seconds:g} s)") from None
    finally:
        body.close()  # a traceback would keep its bytes


async def _pieces(receive: Receive) -> AsyncIterator[bytes]:
    while (message := await receive())["type"] == "http.request":
        yield message["body"]
        if not message.get("more_body"):
            return
    raise Refusal("hung_up", "the connection closed before the body ended")


async def _decompressed(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A gzip file may be several streams in a row, as `cat a.gz b.gz` and pigz make."""
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    malformed = Refusal("malformed", "the body is not whole, or not compressed as Content-Encoding says")
    try:
        async for piece in pieces:
            plain = b""
            while piece or (plain and not stream.eof):
                if stream.eof:
                    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield (plain := stream.decompress(piece, SMALL_BYTES))
                piece = stream.unused_data if stream.eof else stream.unconsumed_tail
                await asyncio.sleep(0)  # a few kilobytes may hold megabytes, and other requests must get their turn
    except zlib.error:
        raise malformed from None
    if not stream.eof:
        raise malformed


def _within_limit(size: int, limits: Limits) -> int:
    if size > limits.max_body_bytes:
        raise Refusal("too_large", f"the body is over {limits.max_body_bytes} bytes; send the rows in several requests")
    return size
