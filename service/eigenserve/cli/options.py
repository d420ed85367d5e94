"""Command-line parameters that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

_FILES = "Reading DATA"

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A bundle folder.", show_default=False)]
DataPath = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help=".npy, .npz, .csv, .tsv, .jsonl, .parquet or .h5ad; or a folder of such shards.",
        show_default=False,
    ),
]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of ids.", rich_help_panel=_FILES)]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column of labels.", rich_help_panel=_FILES)]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Rows that share a value here are withheld together.", rich_help_panel=_FILES),
]
Key = Annotated[str | None, Option(help="The array in a .npz, or the obsm entry in a .h5ad.", rich_help_panel=_FILES)]
Decimal = Annotated[
    Literal["point", "comma"] | None, Option(help="A CSV's decimal mark, if ambiguous.", rich_help_panel=_FILES)
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a CSV has one, if ambiguous.", rich_help_panel=_FILES)
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
