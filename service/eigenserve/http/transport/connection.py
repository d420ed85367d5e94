"""One client's connection. This is the only module that uses uvicorn's private names, so its version is pinned.

`Connection` mends what uvicorn's protocol gets wrong for this server, and `ShortCut` makes it faster.
"""

import asyncio
import logging
import socket
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any
from urllib.parse import unquote

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from eigenserve.http.api.batching import Work
from eigenserve.http.errors import error_reply
from eigenserve.http.messages import SMALL_BYTES, Reply, Request
from eigenserve.http.transport.accepting import Backlog
from eigenserve.http.transport.gateway import DECODED, SHORT_ROUTES, Gateway, split_path

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # SO_LINGER for no time: the kernel too forgets what is unsent
_HANG_UP_SECONDS = 0.05  # between looks at a client that has stopped sending and is still owed a reply
_BODY_SECONDS = 0.05  # that the short cut waits for a body; a slower one needs the gateway's limits and deadline

log = logging.getLogger(__name__)


def _lines(headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    return b"".join(b"%s: %s\r\n" % header for header in headers)


class _AfterFirstByte:
    """The transport for a reply whose first byte, the H of HTTP/1.1, has been sent ahead."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._skip = transport, 1
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        self._transport.write(data[self._skip :])
        self._skip = 0


class Connection(HttpToolsProtocol):
    """Declines upgrades, answers a half-closed client, notices one that has gone, and drops one that does not read."""

    def __init__(self, backlog: Backlog, **options: Any) -> None:
        super().__init__(**options)
        backlog.drain_soon(partial(type(self), backlog, **options))
        self._gateway: Gateway = self.app
        self._running: RequestResponseCycle | None = None  # `cycle` is the last to arrive, which may still be queued
        self._unread: asyncio.TimerHandle | None = None
        self._heard = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._socket: socket.socket = transport.get_extra_info("socket")
        with suppress(OSError):  # the client may have gone already
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport.set_write_buffer_limits(0)  # so any byte that the kernel does not take calls `pause_writing`

    def connection_lost(self, exc: Exception | None) -> None:
        if self._running:
            self._running.disconnected = True
            self._running.message_event.set()
        if self._unread:
            self._unread.cancel()
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._heard = True
        while data:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserError:
                break
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() == b"CONNECT":
                    break
                data = self._without_upgrade() + data[offer.args[0] :]
        log.warning("a request was not valid HTTP")
        self.send_400_response("Invalid HTTP request received.")

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._unset_keepalive_if_required()
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def eof_received(self) -> bool:  # type: ignore[override]
        """Whether to stay open for the replies that are owed."""
        if self.cycle is None or self.cycle.response_complete or self.cycle.more_body:
            return False
        self.cycle.keep_alive = False
        self.loop.call_later(_HANG_UP_SECONDS, self._look_for_hang_up)
        return True

    def pause_writing(self) -> None:
        super().pause_writing()
        self._unread = self.loop.call_later(self._gateway.limits.transfer_seconds, self._drop)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._unread:
            self._unread.cancel()

    def timeout_keep_alive_handler(self) -> None:
        """The timer is not set anew for every read, which is costly. It runs again if anything was heard meanwhile."""
        if self._heard:
            self._start_keep_alive()
        else:
            super().timeout_keep_alive_handler()

    def _start_keep_alive(self) -> None:
        self._heard = False
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def _without_upgrade(self) -> bytes:
        """The parser stops at an offer such as `Upgrade: h2c`, which RFC 9110 §7.8 lets a server ignore. This returns
        the request's head with no offer, and starts a new parser for it."""
        line = b"%s %s HTTP/%s\r\n" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own is set
        return line + _lines(header for header in self.headers if header[0] != b"upgrade") + b"\r\n"

    def _look_for_hang_up(self) -> None:
        """A client that has gone and one that has only stopped sending look alike until they are sent a byte, which the
        first answers with a reset. Every reply starts with the same byte, so that one is sent ahead."""
        if self.transport.is_closing():
            return
        if self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            return self.transport.abort()
        if self._running and not self._running.response_started and self._running.transport is self.transport:
            self._running.transport = _AfterFirstByte(self.transport)  # type: ignore[assignment]
            self.transport.write(b"H")
        self.loop.call_later(_HANG_UP_SECONDS, self._look_for_hang_up)

    def _drop(self) -> None:
        log.warning("dropped a client that did not read its reply in time")
        with suppress(OSError), self._socket.dup() as same:
            same.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            same.shutdown(socket.SHUT_RDWR)  # uvloop ignores `abort` while a `close` waits for unsent bytes
        self.transport.abort()


class ShortCut(Connection):
    """Answers a small request to one of the `SHORT_ROUTES` with no task and in one write.

    ASGI and FastAPI would cost several times what the network does. The checks and the handler are the same either way.
    """

    def __init__(self, backlog: Backlog, **options: Any) -> None:
        super().__init__(backlog, **options)
        self._held: Request | None = None  # parsed so far, and not yet shown to uvicorn
        self._waiting: asyncio.TimerHandle | None = None  # for the rest of its body
        self._name, self._path, self._start, self._keep_alive, self._owed = "", "", 0.0, True, False
        self._defaults: Sequence[tuple[bytes, bytes]] = ()
        self._default_lines = b""

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._held and not self._waiting:
            self._waiting = self.loop.call_later(_BODY_SECONDS, self._hand_over)

    def on_message_begin(self) -> None:
        self._settle()  # replies to pipelined requests must leave in order
        self.url, self.headers, self.expect_100_continue = b"", [], False

    def on_headers_complete(self) -> None:
        path, _, query = self.url.partition(b"?")
        parser, headers = self.parser, dict(self.headers)
        self._name, self._path = split_path(unquote(path.decode("latin-1")))
        if (
            self._path in SHORT_ROUTES
            and b"host" in headers
            and len(headers) == len(self.headers)
            and parser.get_method() == b"POST"
            and (self.cycle is None or self.cycle.response_complete)
            and not (self.flow.write_paused or self.expect_100_continue or parser.should_upgrade())
            and b"content-encoding" not in headers
            and int(headers.get(b"content-length", 0)) <= SMALL_BYTES
        ):
            self._held, self._start = Request(headers, query, b""), perf_counter()
            self._keep_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        else:
            self._begin_asgi()

    def on_body(self, body: bytes) -> None:
        if not self._held:
            return super().on_body(body)
        self._held.body += body
        if len(self._held.body) > SMALL_BYTES:
            self._hand_over()

    def on_message_complete(self) -> None:
        if self._held:
            self._owed = True
            outcome = self._gateway.short_cut(self._name, self._path, self._held, self._deliver)
            if outcome is True:
                self._release()
                return
            self._owed = False
            self._hand_over(outcome or None)
        super().on_message_complete()

    def eof_received(self) -> bool:  # type: ignore[override]
        self._settle()
        return super().eof_received()

    def send_400_response(self, msg: str) -> None:
        self._settle()
        super().send_400_response(msg)

    def shutdown(self) -> None:
        self._settle()
        self._hand_over()
        super().shutdown()

    def _settle(self) -> None:
        if self._owed:
            self._gateway.service.batcher.flush()

    def _release(self) -> Request | None:
        if self._waiting:
            self._waiting.cancel()
        request, self._held, self._waiting = self._held, None, None
        return request

    def _hand_over(self, decoded: Work | None = None) -> None:
        if (request := self._release()) and not self.transport.is_closing():
            self._begin_asgi(decoded)
            super().on_body(request.body)

    def _begin_asgi(self, decoded: Work | None = None) -> None:
        """Show uvicorn the head that has been parsed. Only now does it make the request's scope."""
        url, headers, expects = self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.headers[:], self.expect_100_continue = url, headers, expects
        if decoded:
            self.scope[DECODED] = decoded  # type: ignore[literal-required]
        super().on_headers_complete()

    def _deliver(self, outcome: Reply | Exception) -> None:
        self._owed = False
        reply = error_reply(outcome, self._path) if isinstance(outcome, Exception) else outcome
        self._gateway.record(self._name, self._path, reply.status, self._start)
        if self.transport.is_closing():
            return
        if self._defaults is not self.server_state.default_headers:  # uvicorn makes a new list for each new date
            self._defaults = self.server_state.default_headers
            self._default_lines = _lines(self._defaults)
        extra = self._default_lines + _lines(reply.headers) if reply.headers else self._default_lines
        extra += b"" if self._keep_alive else b"connection: close\r\n"
        parts = STATUS_LINE[reply.status], extra, reply.media_type, len(reply.body), reply.body
        self.transport.write(b"%s%scontent-type: %s\r\ncontent-length: %d\r\n\r\n%s" % parts)
        if not self._keep_alive:
            self.transport.close()
        elif not self.timeout_keep_alive_task:
            self._start_keep_alive()
