"""The one table from errors to replies."""

import logging

from eigenserve.errors import InputError, Option, UnavailableError
from eigenserve.http.messages import Reply, to_json

STATUSES = {
    "malformed": 400,
    "unauthorized": 401,
    "forbidden_host": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_slow": 408,
    "too_large": 413,
    "unsupported_encoding": 415,
    "invalid_input": 422,
    "overloaded": 429,
    "hung_up": 499,  # nginx's status for a client that left; only the log and the metrics see it
    "internal": 500,
    "engine_unavailable": 503,
}
_HEADERS = {
    "unauthorized": [(b"www-authenticate", b"Bearer")],
    "too_slow": [(b"connection", b"close")],
    "overloaded": [(b"retry-after", b"1")],
}
_OPTIONS: dict[Option, str] = {"fill_missing": 'have it filled in with "fill_missing": true'}

log = logging.getLogger(__name__)


class Refusal(Exception):
    """An error that only HTTP has. `kind` is a key of `STATUSES`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def error_reply(error: Exception, path: str) -> Reply:
    place = {}
    if isinstance(error, Refusal):
        kind, message = error.kind, str(error)
    elif isinstance(error, InputError):
        kind, message = "invalid_input", error.worded(_OPTIONS)
        place = {name: at for name, at in (("row", error.row), ("column", error.column)) if at is not None}
    elif isinstance(error, UnavailableError):
        kind, message = "engine_unavailable", str(error)
    else:
        kind, message = "internal", "the server failed on this request; its log has the traceback"
        log.error("request failed", exc_info=error)
    # The Open Inference Protocol fixes its own error shape, and its clients depend on it.
    described = message if path.startswith("/v2") else {"type": kind, "message": message, **place}
    return Reply(to_json({"error": described}), STATUSES[kind], headers=_HEADERS.get(kind, ()))
