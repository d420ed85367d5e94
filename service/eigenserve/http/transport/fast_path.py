"""A short cut through uvicorn for the commonest request: a small, valid `/embed` that arrived in one piece.

An ASGI request costs a task, an event, a future and two writes, which together outweigh the network. This path calls
the same checks and the same encoder, and answers in one write. It has no errors of its own: whatever it cannot answer
is handed to uvicorn untouched, and reaches the `Gateway`.
"""

from functools import partial
from time import perf_counter
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from eigenserve.http.api.handlers import INLINE_BYTES, Encoder
from eigenserve.http.errors import error_reply
from eigenserve.http.messages import Request
from eigenserve.http.transport.accepting import Backlog
from eigenserve.http.transport.gateway import Gateway
from eigenserve.results import Embedded

_UNUSUAL = {b"expect", b"transfer-encoding", b"content-encoding", b"upgrade"}


class ExpressProtocol(HttpToolsProtocol):
    def __init__(self, backlog: Backlog, **options: Any) -> None:
        super().__init__(**options)
        backlog.drain_soon(partial(ExpressProtocol, backlog, **options))
        self._gateway: Gateway = self.app
        self._held: Request | None = None  # parsed so far, and not yet shown to uvicorn
        self._owed: tuple[Encoder, float] | None = None  # the reply that waits for its batch

    def data_received(self, data: bytes) -> None:
        self._settle()
        super().data_received(data)
        if self._held and not self.transport.is_closing():  # the rest of the body may be slow, and needs a deadline
            self._hand_over()

    def on_message_begin(self) -> None:
        if self._owed:  # a pipelined request: replies must leave in order
            self._settle()
            self._unset_keepalive_if_required()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        path, _, query = self.url.partition(b"?")
        parser, headers = self.parser, dict(self.headers)
        if (
            path == b"/embed"
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and (self.cycle is None or self.cycle.response_complete)
            and not self.flow.write_paused
            and _UNUSUAL.isdisjoint(headers)
            and int(headers.get(b"content-length", 0)) <= INLINE_BYTES
        ):
            self._held = Request(headers, query, b"")
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._held:
            self._held.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if self._held:
            start = perf_counter()
            if encode := self._gateway.express(self._held, self._deliver):
                self._held, self._owed = None, (encode, start)
                return
            self._hand_over()
        super().on_message_complete()

    def shutdown(self) -> None:
        self._settle()
        super().shutdown()

    def _settle(self) -> None:
        if self._owed:
            self._gateway.service.batcher.flush()

    def _hand_over(self) -> None:
        request, self._held = self._held, None
        super().on_headers_complete()
        if request and request.body:
            super().on_body(request.body)

    def _deliver(self, outcome: Embedded | Exception) -> None:
        owed, self._owed = self._owed, None
        if owed is None or self.transport.is_closing():
            return
        reply = error_reply(outcome, "/embed") if isinstance(outcome, Exception) else owed[0](outcome)
        extra = b"".join([b"%s: %s\r\n" % header for header in (*self.server_state.default_headers, *reply.headers)])
        parts = STATUS_LINE[reply.status], extra, reply.media_type, len(reply.body), reply.body
        self.transport.write(b"%s%scontent-type: %s\r\ncontent-length: %d\r\n\r\n%s" % parts)
        self._gateway.record("/embed", reply.status, owed[1])
        self.on_response_complete()
