"""HTTP by hand, for what a client library would hide or refuse to do."""

import json
import socket
import threading
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse

HOST = "Host: localhost\r\n"
NPY_BODY = "Content-Type: application/x-npy\r\n"
NPY_BOTH_WAYS = NPY_BODY + "Accept: application/x-npy\r\n"


def request(body, target="/embed", headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    host = "" if "Host:" in headers else HOST
    return f"POST {target} HTTP/1.1\r\n{host}{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


class Wire(socket.socket):
    """A connection to a port of this machine, which has sent `data`. `next` gives a reply's status, type and body."""

    def __init__(self, port, data=b"", window=None):
        super().__init__()
        if window:
            self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
        self.settimeout(60)
        self.connect(("127.0.0.1", port))
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = _Replies(self)
        self.sendall(data)

    def __next__(self):
        (reply := HTTPResponse(self._replies)).begin()
        return reply.status, reply.getheader("content-type"), reply.read()

    def close(self):
        self._replies.file.close()
        super().close()


class _Replies:
    """One buffer for all the replies on a connection, which HTTPResponse cannot close."""

    def __init__(self, connection):
        self.file = connection.makefile("rb")
        self.readline, self.read = self.file.readline, self.file.read
        self.close = self.flush = lambda: None

    def makefile(self, _):
        return self


@contextmanager
def one_turn(inside, count):
    """Open connections. What they send within the block reaches the server in one turn of its loop."""
    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(inside.port, request({"inputs": []}))) for _ in range(count)]
        assert {next(wire)[0] for wire in wires} == {200}
        held, sent = threading.Event(), threading.Event()
        next(iter(inside.connections)).loop.call_soon_threadsafe(lambda: held.set() or sent.wait(60))
        held.wait(60)
        yield wires, sent.set
