"""The ASGI layer that every request passes: access, limits, errors and metrics.

It calls `/embed`'s handler directly, because routing would cost more than the network does.
"""

import asyncio
import logging
import re
from dataclasses import replace
from time import perf_counter
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eigenserve.arrays import spans
from eigenserve.http import metrics
from eigenserve.http.api.batching import Deliver
from eigenserve.http.api.codec import body_too_large
from eigenserve.http.api.handlers import Encoder, Service
from eigenserve.http.api.pages import PAGES, page_reply
from eigenserve.http.errors import Refusal, error_reply
from eigenserve.http.messages import Reply, Request
from eigenserve.http.settings import Settings
from eigenserve.http.transport.access import Access

PROBES = re.compile(r"/(v2/)?health/(live|ready)")
_PIECE = 2**18

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, app: ASGIApp, service: Service, settings: Settings) -> None:
        self._app, self.service, self._access = app, service, Access(settings)
        self._limits, self._access_log = settings.limits, settings.access_log
        self._in_flight = self._bytes = 0
        self._deadlines: dict[asyncio.Task[Any] | None, float] = {}  # transfers under way

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, path, headers = perf_counter(), scope["path"], dict(scope["headers"])
        working, held, route = scope["method"] == "POST", [0], "other"
        self._in_flight += working
        try:
            try:
                if working and path == "/embed":
                    route = path
                self._access.check(headers, probe=not working and PROBES.fullmatch(path) is not None)
                body = await self._read(headers, receive, held, start) if working else b""
                request = Request(headers, scope["query_string"], body)
                if route == "/embed":
                    reply = await self.service.embed(request)
                else:
                    try:
                        reply = await self._routed(scope, request)
                    finally:
                        route = getattr(scope.get("route"), "path", route)
                if working and len(reply.body) > _PIECE:
                    self._hold(held, len(reply.body))
            except Exception as error:
                reply = error_reply(error, path)
                if reply.status == 401 and path in PAGES and b"text/html" in headers.get(b"accept", b""):
                    # A browser cannot send a key with its first request. These pages hold no data, and ask for it.
                    shell = page_reply(path)
                    reply = replace(shell, status=401, headers=[*shell.headers, *reply.headers])
            self.record(route, reply.status, start)
            await self._send(reply, send)
        finally:
            self._in_flight -= working
            self._bytes -= held[0]

    def express(self, request: Request, deliver: Deliver) -> Encoder | None:
        """Start a whole `/embed` request now, if it is allowed, valid and light. If not, it must come through ASGI."""
        if self._in_flight >= self._limits.max_in_flight or len(request.body) > self._limits.max_body_bytes:
            return None
        try:
            self._access.check(request.headers, probe=False)
            work, encode = self.service.embed_request(request, self.service.model)
        except Exception:  # it will be raised again there, and answered
            return None
        if not work.light:
            return None
        self.service.batcher.join(work, deliver)
        return encode

    def record(self, route: str, status: int, start: float) -> None:
        metrics.count_request(route, status, seconds := perf_counter() - start)
        if self._access_log:
            log.info("request", extra={"fields": {"route": route, "status": status, "seconds": seconds}})

    async def sweep(self) -> None:
        """Cancel overdue transfers. One sweep for all costs far less than a timer for each request."""
        while True:
            await asyncio.sleep(0.25)
            metrics.queue_depth.set(self._in_flight)
            for task, deadline in list(self._deadlines.items()):
                if task and deadline < perf_counter():
                    del self._deadlines[task]
                    task.cancel()

    async def _read(self, headers: dict[bytes, bytes], receive: Receive, held: list[int], start: float) -> bytes:
        limits = self._limits
        if int(headers.get(b"content-length", 0)) > limits.max_body_bytes:
            raise body_too_large(limits)
        if self._in_flight > limits.max_in_flight:
            raise _overloaded()
        task, pieces = asyncio.current_task(), []
        self._deadlines[task] = start + limits.transfer_seconds
        try:
            while True:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise Refusal("malformed", "the connection closed before the body ended")
                pieces.append(message["body"])
                if held[0] + len(pieces[-1]) > limits.max_body_bytes:
                    raise body_too_large(limits)
                self._hold(held, len(pieces[-1]))
                if not message["more_body"]:
                    return b"".join(pieces)
        except asyncio.CancelledError:
            raise Refusal("too_slow", f"the body did not arrive in time ({limits.transfer_seconds:g} s)") from None
        finally:
            self._deadlines.pop(task, None)

    def _hold(self, held: list[int], size: int) -> None:
        """Count bytes against the worker's budget. One request alone may always go on."""
        held[0] += size
        self._bytes += size
        if self._bytes > self._limits.max_in_flight_bytes and self._bytes > held[0]:
            raise _overloaded()

    async def _routed(self, scope: Scope, request: Request) -> Reply:
        """FastAPI's reply. Its routes find the request, already read, in the scope."""
        sent: list[Message] = []

        async def nothing_more() -> Message:
            return {"type": "http.request", "body": b""}

        async def keep(message: Message) -> None:
            sent.append(message)

        scope["eigenserve.request"] = request
        await self._app(scope, nothing_more, keep)
        headers = dict(sent[0]["headers"])
        del headers[b"content-length"]
        media_type = headers.pop(b"content-type", b"text/plain")
        return Reply(sent[1]["body"], sent[0]["status"], media_type, list(headers.items()))

    async def _send(self, reply: Reply, send: Send) -> None:
        body = reply.body
        headers = [(b"content-type", reply.media_type), (b"content-length", b"%d" % len(body)), *reply.headers]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        if len(body) <= _PIECE:
            return await send({"type": "http.response.body", "body": body})
        # In pieces, so that a client that reads slowly keeps its place in the budget until it is done or dropped.
        task = asyncio.current_task()
        self._deadlines[task] = perf_counter() + self._limits.transfer_seconds
        try:
            for piece in spans(len(body), _PIECE):
                await send({"type": "http.response.body", "body": body[piece], "more_body": piece.stop < len(body)})
        except asyncio.CancelledError:
            log.warning("dropped a client that did not read its reply in time")
        finally:
            self._deadlines.pop(task, None)


def _overloaded() -> Refusal:
    return Refusal("overloaded", "too much work is in flight; retry shortly")
