"""The `eigenserve` command. Training adds its own subcommands through an entry point."""

import json
import signal
from collections import Counter
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from eigenserve.bulk.embedding import Job, embed_files
from eigenserve.cli import options, summary
from eigenserve.cli.serve import serve
from eigenserve.cli.terminal import console, log_to_terminal, progress_bar
from eigenserve.errors import EigenserveError, needs_extra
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


app.command()(serve)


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
