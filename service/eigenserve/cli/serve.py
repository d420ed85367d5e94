"""`eigenserve serve`. Each flag is also an environment variable."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from eigenserve.http.settings import Limits, ServerSettings
from eigenserve.http.transport.access import key_from_environment

_HIGHEST_PORT = 65535


def _flag(name: str, text: str, panel: str = "Options", **bounds: Any) -> Any:
    variable = "EIGENSERVE_" + name.upper().replace("-", "_")
    return Option(f"--{name}", help=text, envvar=variable, rich_help_panel=panel, **bounds)


def _limit(name: str, text: str, least: float = 1) -> Any:
    return _flag(name, text, "Limits, for each worker", min=least)


def serve(
    model: Annotated[Path, Argument(metavar="MODEL", envvar="EIGENSERVE_MODEL", help="A bundle, or a folder of them.")],
    host: Annotated[str, _flag("host", "Beyond loopback, EIGENSERVE_API_KEY must be set.")] = ServerSettings.host,
    port: Annotated[int, _flag("port", "0 picks a free one.", min=0, max=_HIGHEST_PORT)] = ServerSettings.port,
    workers: Annotated[
        int, _flag("workers", "Processes; they share the bundles' memory.", min=1)
    ] = ServerSettings.workers,
    threads: Annotated[int | None, _flag("threads", "For each worker; default: its share of the CPU.", min=1)] = None,
    watch: Annotated[bool, _flag("watch", "Follow bundles as they are added, replaced and removed.")] = False,
    allow_anonymous: Annotated[bool, _flag("allow-anonymous", "Serve any host without a key.")] = False,
    access_log: Annotated[bool, _flag("access-log", "Log each request's route, status and time.")] = False,
    drain_seconds: Annotated[int, _flag("drain-seconds", "SIGTERM's deadline.", min=0)] = ServerSettings.drain_seconds,
    body: Annotated[int, _limit("max-body-bytes", "Of one request.")] = Limits.max_body_bytes,
    rows: Annotated[int, _limit("max-rows", "Of one request.")] = Limits.max_rows,
    k: Annotated[int, _limit("max-k", "In /neighbors.")] = Limits.max_k,
    cells: Annotated[int, _limit("max-cells", "a × b; rows × k; rows × classes.")] = Limits.max_cells,
    in_flight: Annotated[int, _limit("max-in-flight", "Large requests at once; small too.")] = Limits.max_in_flight,
    held: Annotated[int, _limit("max-in-flight-bytes", "Their bodies and replies.")] = Limits.max_in_flight_bytes,
    transfer: Annotated[float, _limit("transfer-seconds", "For a body or a reply.", 0.1)] = Limits.transfer_seconds,
) -> None:
    """Serve a bundle, or every bundle in a folder, over HTTP. SIGHUP reloads."""
    from eigenserve.http.process import server  # FastAPI is slow to import

    key = key_from_environment()
    limits = Limits(body, rows, k, cells, in_flight, held, transfer)
    server.serve(
        ServerSettings(
            model, host, port, workers, threads, watch, key, allow_anonymous, access_log, drain_seconds, limits
        )
    )
