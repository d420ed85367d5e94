"""The floor: bare ASGI on uvicorn, which reads the body and answers with a constant."""

from collections.abc import Awaitable, Callable
from typing import Any

BODY = b'{"embeddings":[[0.0]]}'
HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(BODY))]


async def app(scope: Any, receive: Callable[[], Awaitable[Any]], send: Callable[[Any], Awaitable[None]]) -> None:
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 200, "headers": HEADERS})
    await send({"type": "http.response.body", "body": BODY})
