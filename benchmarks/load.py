"""Load a running server at a fixed rate, and report latency. It needs only the light install.

    python benchmarks/load.py http://127.0.0.1:8000 rows.npy --rate 2000 --seconds 10

Requests leave on schedule whether or not earlier ones have returned, and each is timed from when it was due, so a
stall shows in the percentiles. The key, if any, is read from EIGENSERVE_API_KEY.
"""

import argparse
import json
import os
import re
import selectors
import socket
import ssl
import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np

LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
GRACE_SECONDS = 10


def open_loop(url: str, bodies: Sequence[bytes], rate: float, seconds: float, connections: int = 32) -> dict[str, Any]:
    target, key = urlsplit(url), os.environ.get("EIGENSERVE_API_KEY")
    head = f"POST {target.path} HTTP/1.1\r\nHost: {target.netloc}\r\nContent-Type: application/json\r\n"
    head += f"Authorization: Bearer {key}\r\n" if key else ""
    requests = [f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body for body in bodies]
    selector, idle, received, due = selectors.DefaultSelector(), deque(), {}, {}

    def connect() -> None:
        secure = target.scheme == "https"
        connection = socket.create_connection((target.hostname, target.port or (443 if secure else 80)), GRACE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if secure:
            connection = ssl.create_default_context().wrap_socket(connection, server_hostname=target.hostname)
        idle.append(connection)

    for _ in range(connections):
        connect()
    total, sent, latencies, statuses, start = int(rate * seconds), 0, [], Counter(), time.perf_counter()
    while statuses.total() < total and (now := time.perf_counter() - start) < seconds + GRACE_SECONDS:
        while idle and sent < total and sent / rate <= now:
            connection = idle.popleft()
            connection.sendall(requests[sent % len(requests)])
            selector.register(connection, selectors.EVENT_READ)
            received[connection], due[connection], sent = b"", sent / rate, sent + 1
        for ready, _ in selector.select(0):  # polling, because a sleep would add its own error to the latency
            connection = ready.fileobj
            reply = received[connection] = received[connection] + (more := connection.recv(2**20))
            header, found, body = reply.partition(b"\r\n\r\n")
            if not more or (found and len(body) >= int(LENGTH.search(header)[1])):
                selector.unregister(connection)
                statuses[reply[9:12].decode() if more else "closed"] += 1
                latencies.append(time.perf_counter() - start - due[connection])
                idle.append(connection) if more else connect()
    for connection in received:
        connection.close()
    median, p99, worst = 1000 * np.quantile(latencies or [np.nan], [0.5, 0.99, 1])
    return {
        "median_ms": median,
        "p99_ms": p99,
        "worst_ms": worst,
        "statuses": statuses,
        "lost": total - statuses.total(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", help="your own server")
    parser.add_argument("rows", help="a .npy file of rows to send, one in each request")
    parser.add_argument("--rate", type=float, default=1000, help="requests a second")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--engine", default="auto")
    given = parser.parse_args()
    rows = np.load(given.rows, mmap_mode="r")[:10_000].tolist()
    payloads = [json.dumps({"inputs": [row], "engine": given.engine}).encode() for row in rows]
    print(
        json.dumps(open_loop(given.url.rstrip("/") + "/embed", payloads, given.rate, given.seconds, given.connections))
    )
