"""Who may ask: a bearer key, or without one, this machine alone."""

import hmac
import ipaddress
import os
import re
from functools import lru_cache

from eigenserve.errors import InputError
from eigenserve.http.errors import Refusal
from eigenserve.http.settings import ServerSettings

_OPEN = re.compile(r"/(v2/)?health/(live|ready)|/docs/assets/[\w.-]+")  # probes, and scripts that hold no data


def is_open(path: str) -> bool:
    """Whether the path may be read without the key."""
    return _OPEN.fullmatch(path) is not None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().rstrip(".") == "localhost"


def key_from_environment() -> str | None:
    """The key is never a flag, because `ps` would show it."""
    return os.environ.get("EIGENSERVE_API_KEY", "").strip() or None


def require_safe_binding(settings: ServerSettings) -> None:
    if not (settings.api_key or settings.allow_anonymous or is_loopback(settings.host)):
        raise InputError(
            f"--host {settings.host} would open the model to the network with no key; "
            "set EIGENSERVE_API_KEY, or pass --allow-anonymous"
        )


@lru_cache(maxsize=32)
def _names_this_machine(header: bytes) -> bool:
    match = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::\d+)?", header.decode("latin-1"))
    return match is not None and is_loopback(match[1] or match[2])


class Access:
    def __init__(self, settings: ServerSettings) -> None:
        self._key = settings.api_key.encode() if settings.api_key else None
        self._local_only = not (settings.api_key or settings.allow_anonymous)

    def check(self, headers: dict[bytes, bytes], *, needs_key: bool) -> None:
        # Any web page can point its own name at 127.0.0.1. Its requests still carry that name.
        if self._local_only and not _names_this_machine(headers.get(b"host", b"localhost")):
            raise Refusal(
                "forbidden_host",
                "a server with no key answers only to localhost; set EIGENSERVE_API_KEY or pass --allow-anonymous",
            )
        if self._key and needs_key:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if not (hmac.compare_digest(given.strip(), self._key) and scheme.lower() == b"bearer"):
                raise Refusal("unauthorized", "send the API key as 'Authorization: Bearer KEY'")
