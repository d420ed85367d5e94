"""What a server is told, and what it refuses."""

from dataclasses import dataclass, field
from pathlib import Path

SOLE = ""
"""The name under which a server of a single bundle keeps it. No folder has that name."""


@dataclass(frozen=True)
class Limits:
    """Each counts what its name says, for one worker. `/info` shows them."""

    max_body_bytes: int = 32 * 2**20
    max_rows: int = 100_000
    max_k: int = 1000
    max_cells: int = 1_000_000  # of /similarity's matrix, of rows × k in /neighbors, and of rows × classes in /predict
    max_in_flight: int = 512  # of large requests, and again of small ones
    max_in_flight_bytes: int = 256 * 2**20  # likewise
    transfer_seconds: float = 30.0  # to upload a body, and again to read a reply


@dataclass(frozen=True)
class ServerSettings:
    bundle: Path  # or a folder of them
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    threads: int | None = None
    watch: bool = False
    api_key: str | None = field(default=None, repr=False)
    allow_anonymous: bool = False
    access_log: bool = False
    drain_seconds: int = 10
    limits: Limits = field(default_factory=Limits)
