"""The `eigenserve` command. Training adds its own subcommands through an entry point."""

import json
import signal
from collections import Counter
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from eigenserve.bulk.embedding import Job, embed_files
from eigenserve.cli import options, summary
from eigenserve.cli.terminal import console, log_to_terminal, progress_bar
from eigenserve.errors import EigenserveError, needs_extra
from eigenserve.http.settings import Limits, Settings
from eigenserve.http.transport.access import key_from_environment
from eigenserve.model import Model
from eigenserve.results import MAX_ERROR, Engine
from eigenserve.tables import Reading, data_files

app = typer.Typer(
    help="Fit a graph embedding once, exactly. Place new rows in it in microseconds, with an error bar on each.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("eigenserve"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    log_to_terminal()


@app.command()
def embed(
    model: options.ModelPath,
    data: options.DataPath,
    out: Annotated[Path, Option("-o", "--out", help=".npy for coordinates alone; .csv, .tsv or .parquet for all.")],
    engine: Engine = "auto",
    max_error: Annotated[float, Option(min=0, help="auto uses Nyström above this expected error.")] = MAX_ERROR,
    skip_invalid: Annotated[bool, Option("--skip-invalid", help="Keep a bad row's place, and say why.")] = False,
    predict: Annotated[bool, Option("--predict", help="Add the label that ten neighbours vote for.")] = False,
    scheduler: options.Scheduler = None,
    id_column: options.Id = None,
    label: options.Label = None,
    key: options.Key = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Embed a file of any size."""
    job = Job(Reading(id_column, label, key, decimal, header), engine, max_error, skip_invalid, predict)
    files = data_files(data)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the unfinished output is removed
    with progress_bar() as bars:
        if scheduler:
            counts: Counter[str] = _plugin("embed")(model, files, out, job, scheduler, bars)
        else:
            bar = bars.add_task("embedding", total=None)

            def advance(rows: int, total: int | None) -> None:
                bars.update(bar, completed=rows, total=total, description=f"{rows:,} rows")

            counts = embed_files(Model.load(model), files, out, job, advance)
    words = {"dnn": "by the network", "nystrom": "by Nyström", "resumed": "partitions already done"}
    told = [f"{count:,} {words.get(name, name)}" for name, count in counts.items() if count and name != "rows"]
    console.print(f"Wrote {counts['rows']:,} rows to {out}" + (f": {', '.join(told)}." if told else "."))


def _plugin(name: str) -> Any:
    with needs_extra("cluster", "--scheduler"):
        return entry_points(group="eigenserve.cluster")[name].load()


@app.command()
def info(model: options.ModelPath, as_json: options.AsJson = False) -> None:
    """Verify a bundle and describe it."""
    described = Model.load(model).info()
    notes = (f"note: {note}" for note in described["notes"])
    print(json.dumps(described, indent=1) if as_json else "\n".join([summary.describe(described), *notes]))


def _server(name: str, text: str, **limits: Any) -> Any:
    panel = "Limits, for each worker" if name.startswith(("max-", "transfer")) else "Options"
    variable = "EIGENSERVE_" + name.upper().replace("-", "_")
    return Option(f"--{name}", help=text, envvar=variable, rich_help_panel=panel, **limits)


@app.command()
def serve(
    model: Annotated[Path, Argument(metavar="MODEL", envvar="EIGENSERVE_MODEL", help="A bundle folder.")],
    host: Annotated[str, _server("host", "Beyond loopback, EIGENSERVE_API_KEY must be set.")] = Settings.host,
    port: Annotated[int, _server("port", "0 picks a free one.", min=0, max=65535)] = Settings.port,
    workers: Annotated[int, _server("workers", "Processes; they share the bundle's memory.", min=1)] = 1,
    threads: Annotated[int | None, _server("threads", "For each worker; default: its share of the CPU.", min=1)] = None,
    watch: Annotated[bool, _server("watch", "Reload when the bundle is replaced.")] = False,
    allow_anonymous: Annotated[bool, _server("allow-anonymous", "Serve any host without a key.")] = False,
    access_log: Annotated[bool, _server("access-log", "Log each request's route, status and time.")] = False,
    drain_seconds: Annotated[int, _server("drain-seconds", "SIGTERM's deadline.", min=0)] = Settings.drain_seconds,
    body: Annotated[int, _server("max-body-bytes", "Of one request.", min=1)] = Limits.max_body_bytes,
    rows: Annotated[int, _server("max-rows", "Of one request.", min=1)] = Limits.max_rows,
    k: Annotated[int, _server("max-k", "In /neighbors.", min=1)] = Limits.max_k,
    cells: Annotated[int, _server("max-cells", "a × b in /similarity; rows × k.", min=1)] = Limits.max_cells,
    in_flight: Annotated[int, _server("max-in-flight", "Requests at once.", min=1)] = Limits.max_in_flight,
    held: Annotated[
        int, _server("max-in-flight-bytes", "Their bodies and replies.", min=1)
    ] = Limits.max_in_flight_bytes,
    transfer: Annotated[
        float, _server("transfer-seconds", "For a body or a reply.", min=0.1)
    ] = Limits.transfer_seconds,
) -> None:
    """Serve a bundle over HTTP. SIGHUP reloads it."""
    from eigenserve.http.process import server  # FastAPI is slow to import

    key = key_from_environment()
    limits = Limits(body, rows, k, cells, in_flight, held, transfer)
    server.serve(
        Settings(model, host, port, workers, threads, watch, key, allow_anonymous, access_log, drain_seconds, limits)
    )


@cache
def application() -> typer.Typer:
    for plugin in entry_points(group="eigenserve.commands"):
        app.add_typer(plugin.load())
    return app


def main() -> None:
    try:
        application()(prog_name="eigenserve")
    except (EigenserveError, OSError) as error:
        console.print(f"error: {error}")
        raise SystemExit(1) from None
    except MemoryError:
        console.print("error: out of memory; use fewer rows, --pca, or a larger machine")
        raise SystemExit(1) from None
