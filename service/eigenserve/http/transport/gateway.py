"""What every request passes on its way to a handler: access, limits, errors and metrics."""

import asyncio
import logging
from contextlib import ExitStack
from functools import partial
from time import perf_counter
from typing import NamedTuple

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eigenserve.http.admission import Admission, Claim
from eigenserve.http.api import handlers
from eigenserve.http.api.batching import Deliver, Work
from eigenserve.http.api.routes import PAGES
from eigenserve.http.api.service import CALL, Call, Service
from eigenserve.http.errors import STATUSES, Refusal, error_reply
from eigenserve.http.messages import SMALL_BYTES, Request
from eigenserve.http.settings import SOLE, ServerSettings
from eigenserve.http.transport.access import Access, is_open
from eigenserve.http.transport.bodies import declared_length, read_body

SHORT_ROUTES = {"/embed": handlers.embed, "/neighbors": handlers.neighbors, "/predict": handlers.predict}
DECODED = "eigenserve.work"
"""The scope's key for the work of a request that the short cut has decoded, and found too heavy."""

# Clients that retry at once would keep the server busy refusing them, so 429s leave one at a time. The gaps are about
# twenty times what a refusal costs, with the parsing of a small body.
_REFUSAL_GAP_SECONDS, _REFUSAL_GAP_PER_BYTE = 0.004, 2e-7
_LONGEST_REFUSAL_SECONDS = 4.0  # under the 5 s after which common clients give up

# The Back button takes whatever a browser has stored, without asking the server, and so without the key.
_NO_STORE = b"cache-control", b"no-store"

log = logging.getLogger(__name__)


class _Response(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


class Gateway:
    """An ASGI application in front of `app`, and a short cut past it for the `SHORT_ROUTES`."""

    def __init__(self, app: ASGIApp, service: Service, settings: ServerSettings) -> None:
        self._app, self.service, self.limits = app, service, settings.limits
        self._access, self._admission = Access(settings), Admission(settings.limits, service.metrics)
        self._access_log, self._next_refusal = settings.access_log, 0.0

    def short_cut(self, name: str, route: str, request: Request, deliver: Deliver) -> Work | bool:
        """True if the request's outcome will be delivered in this turn of the loop. If not, it must come by ASGI, with
        its work if that is what was returned."""
        if not self._admission.has_room(self._admission.small) or len(request.body) > self.limits.max_body_bytes:
            return False
        try:
            self._access.check(request.headers, needs_key=True)
            work = SHORT_ROUTES[route](self.service, self.service.find(name), request)
        except Exception as error:
            deliver(error)
            return True
        if not work.light:
            return work
        self.service.batcher.join(work, deliver)
        return True

    def record(self, name: str, route: str, status: int, start: float) -> None:
        self.service.metrics.count_request(name, route, status, seconds := perf_counter() - start)
        if self._access_log:
            named = {"name": name} if name and name in self.service.models else {}
            log.info("request", extra={"fields": {"route": route, "status": status, "seconds": seconds} | named})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, (name, path), headers = perf_counter(), split_path(scope["path"]), dict(scope["headers"])
        scope["path"] = path
        with ExitStack() as in_flight:
            try:
                reply = await self._answer(name, scope, headers, receive, in_flight)
            except Exception as error:
                reply = _refusal(error, path, headers)
            finally:
                # uvicorn keeps the scope, and so would keep the body, until the next request
                name = scope.pop(CALL).name if CALL in scope else name
                scope.pop(DECODED, None)
            if reply.status == STATUSES["overloaded"]:
                in_flight.close()
                await self._turn_to_refuse(int(headers.get(b"content-length", 0)))
            if scope["method"] != "POST" and not is_open(path):  # no browser keeps the reply to a POST
                reply = reply._replace(headers=[*reply.headers, _NO_STORE])
            unrouted = path if path in SHORT_ROUTES else "other"
            self.record(name, scope["route"].path if "route" in scope else unrouted, reply.status, start)
            await _send(reply, send)

    async def _answer(
        self, name: str, scope: Scope, headers: dict[bytes, bytes], receive: Receive, in_flight: ExitStack
    ) -> _Response:
        posted = scope["method"] == "POST"
        if scope["http_version"] == "1.1" and sum(header == b"host" for header, _ in scope["headers"]) != 1:
            raise Refusal("malformed", "an HTTP/1.1 request must have one Host header")
        self._access.check(headers, needs_key=posted or not is_open(scope["path"]))
        claim, body = None, b""
        if posted:
            large = declared_length(headers, self.limits) > SMALL_BYTES or DECODED in scope
            in_flight.callback((claim := Claim(self._admission, large=large)).release)
            body = await read_body(headers, receive, claim, self.limits)
        request = Request(headers, scope["query_string"], body)
        scope[CALL] = Call(request, name, partial(_hung_up, receive), claim, scope.get(DECODED))
        reply = await _collected(self._app, scope, receive)
        if claim:
            claim.hold_reply(len(reply.body))
        return reply

    async def _turn_to_refuse(self, body_bytes: int) -> None:
        now, gap = perf_counter(), _REFUSAL_GAP_SECONDS + _REFUSAL_GAP_PER_BYTE * min(body_bytes, SMALL_BYTES)
        turn = min(max(self._next_refusal, now), now + _LONGEST_REFUSAL_SECONDS)
        self._next_refusal = turn + gap
        await asyncio.sleep(turn - now)


def split_path(path: str) -> tuple[str, str]:
    """The model's name and the route. Any route may stand under `/models/NAME`, which by itself is `/info`."""
    if not path.startswith("/models/"):
        return SOLE, path
    name, slash, route = path.removeprefix("/models/").partition("/")
    return (name, slash + route or "/info") if name else (SOLE, path)


def _refusal(error: Exception, path: str, headers: dict[bytes, bytes]) -> _Response:
    reply = shown = error_reply(error, path)
    extra = list(reply.headers)
    if reply.status == STATUSES["unauthorized"] and path in PAGES and b"text/html" in headers.get(b"accept", b""):
        shown = PAGES[path]()  # a browser cannot send a key with its first request
        extra += shown.headers
    extra += (b"content-type", shown.media_type), (b"content-length", b"%d" % len(shown.body))
    return _Response(reply.status, extra, shown.body)


async def _hung_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _collected(app: ASGIApp, scope: Scope, receive: Receive) -> _Response:
    """The application's reply, in however many messages it comes."""
    sent: list[Message] = []

    async def keep(message: Message) -> None:
        sent.append(message)

    await app(scope, receive, keep)
    start, *parts = sent
    return _Response(start["status"], start.get("headers", []), b"".join(part.get("body", b"") for part in parts))


async def _send(reply: _Response, send: Send) -> None:
    await send({"type": "http.response.start", "status": reply.status, "headers": reply.headers})
    await send({"type": "http.response.body", "body": reply.body, "more_body": True})
    # This waits until the body has left or the client is dropped, so a slow reader keeps its place in the budget.
    await send({"type": "http.response.body"})
