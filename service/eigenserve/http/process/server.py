"""Starting the server, with one worker or several."""

import logging
import signal
import socket
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from eigenserve.errors import InputError
from eigenserve.http.metrics import Metrics
from eigenserve.http.process.logs import log_as_json
from eigenserve.http.process.reloading import Bundles
from eigenserve.http.process.supervisor import Supervisor
from eigenserve.http.process.worker import Worker
from eigenserve.http.settings import ServerSettings
from eigenserve.http.transport.accepting import BACKLOG
from eigenserve.http.transport.access import require_safe_binding

log = logging.getLogger(__name__)


def serve(settings: ServerSettings, on_ready: Callable[[str], None] = lambda url: None) -> None:
    """Serve until SIGTERM or SIGINT. With one worker, `on_ready` is given the server's address."""
    require_safe_binding(settings)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a model to reload
    elif settings.workers > 1:
        raise InputError("--workers needs SIGHUP, which this system lacks; run several servers with one worker each")
    source = Bundles.at(settings.bundle, may_be_empty=settings.watch)
    with listen(settings.host, settings.port) as sock:
        host, port = sock.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log_as_json()
        if settings.workers == 1:
            worker = Worker(settings, source, Metrics())
            log.info("listening", extra={"fields": {"url": url}})
            worker.run(sock, partial(on_ready, url))
            return
        with tempfile.TemporaryDirectory(prefix="eigenserve-") as scratch:
            supervisor = Supervisor(settings, source, sock, Path(scratch))
            log.info("listening", extra={"fields": {"url": url}})
            supervisor.run()


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another --host or --port"
        ) from None
