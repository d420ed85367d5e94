"""The `eigenserve` command. Training adds its own subcommands through an entry point."""

import json
from functools import cache
from importlib.metadata import entry_points, version
from typing import Annotated

import typer
from typer import Option

from eigenserve.cli import options
from eigenserve.cli.describe import clusters, inverse
from eigenserve.cli.embed import coordinates, embed
from eigenserve.cli.serve import serve
from eigenserve.cli.terminal import console, escape_unprintable, log_to_terminal
from eigenserve.errors import ON_THE_COMMAND_LINE, EigenserveError, InputError
from eigenserve.model import Model
from eigenserve.wording import summary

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


app.command()(embed)
app.command()(coordinates)
app.command()(clusters)
app.command(context_settings={"ignore_unknown_options": True})(inverse)  # a place may start with a minus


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
    escape_unprintable()
    try:
        application()(prog_name="eigenserve")
    except (EigenserveError, OSError) as error:
        console.print(f"error: {error.worded(ON_THE_COMMAND_LINE) if isinstance(error, InputError) else error}")
        raise SystemExit(1) from None
    except MemoryError:
        console.print("error: out of memory; use fewer rows, --pca, or a larger machine")
        raise SystemExit(1) from None
