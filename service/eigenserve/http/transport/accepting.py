"""Keeping the door open under overload.

uvloop accepts one connection in each turn of the loop. When turns are long, a probe would wait seconds behind every
other new connection, so shortly after each accept the rest of the queue is taken in at once.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

BACKLOG = 4096
"""Connections that the kernel queues until they are accepted."""

_DELAY = 0.02  # an idle loop has emptied the queue by then, and workers share connections as the kernel chooses


class Backlog:
    def __init__(self, listener: socket.socket) -> None:
        self._listener, self._planned = listener, False
        self._joining: set[asyncio.Task[object]] = set()

    def drain_soon(self, protocol: Callable[[], asyncio.Protocol]) -> None:
        if not self._planned:
            self._planned = True
            asyncio.get_running_loop().call_later(_DELAY, self._drain, protocol)

    def _drain(self, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._planned, loop = False, asyncio.get_running_loop()
        with suppress(OSError):  # the queue is empty, or the server is closing
            self._listener.setblocking(False)
            while True:
                connection = self._listener.accept()[0]
                self._joining.add(task := loop.create_task(loop.connect_accepted_socket(protocol, connection)))
                task.add_done_callback(self._joining.discard)
