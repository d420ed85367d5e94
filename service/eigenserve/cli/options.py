"""Command-line parameters that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from eigenserve.tables.source import Input

_FILES = "Reading DATA"

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A bundle folder.", show_default=False)]
DataPath = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help=".npy, .npz, .csv, .tsv, .json, .jsonl, .xlsx, .parquet, .h5ad, or a 10x folder or .h5; "
        "or a folder or pattern of such shards.",
        show_default=False,
    ),
]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of ids.", rich_help_panel=_FILES)]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column of labels.", rich_help_panel=_FILES)]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Rows that share a value here are withheld together.", rich_help_panel=_FILES),
]
Key = Annotated[
    str | None, Option(help="The array in a .npz, the obsm entry in a .h5ad, or the sheet.", rich_help_panel=_FILES)
]
Layer = Annotated[str | None, Option(help="The layer of a .h5ad, or raw.", rich_help_panel=_FILES)]
SkipInvalid = Annotated[
    bool, Option("--skip-invalid", help="Keep a bad row's place, and say why.", rich_help_panel=_FILES)
]
FillMissing = Annotated[
    bool, Option("--fill-missing", help="Accept gaps and missing columns anywhere.", rich_help_panel=_FILES)
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Leave these out.", rich_help_panel=_FILES)]
Categorical = Annotated[
    list[str] | None, Option(metavar="COLUMNS", help="These hold categories or classes.", rich_help_panel=_FILES)
]
Numeric = Annotated[
    list[str] | None, Option(metavar="COLUMNS", help="These hold measurements.", rich_help_panel=_FILES)
]
Gap = Annotated[
    list[str] | None, Option(metavar="VALUE", help="This marks a gap, as ? or -999 may.", rich_help_panel=_FILES)
]
SchemaFile = Annotated[
    Path | None, Option(metavar="FILE", help="The columns, as `eigenserve schema` writes them.", rich_help_panel=_FILES)
]
Decimal = Annotated[
    Literal["point", "comma"] | None, Option(help="A CSV's decimal mark, if ambiguous.", rich_help_panel=_FILES)
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a CSV has one, if ambiguous.", rich_help_panel=_FILES)
]
InputKind = Annotated[
    Input | None,
    Option("--input", help="DATA is an edge list, or a matrix of distances or affinities.", rich_help_panel=_FILES),
]
Labels = Annotated[
    Path | None,
    Option(
        metavar="FILE", exists=True, dir_okay=False, help="With --input: the labels, by id.", rich_help_panel=_FILES
    ),
]
FalseAlarms = Annotated[float, Option(min=0, max=1, help="A row whose p_value is at most this is an outlier.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
