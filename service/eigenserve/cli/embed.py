"""`eigenserve embed` and `eigenserve coordinates`: the commands that write rows."""

import signal
from collections import Counter
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

from typer import Option

from eigenserve.bulk.embedding import Job, embed_files
from eigenserve.bulk.reference import write_coordinates
from eigenserve.cli import options
from eigenserve.cli.terminal import console, progress_bar
from eigenserve.errors import needs_extra
from eigenserve.model import Model
from eigenserve.results import COVERAGE, FALSE_ALARMS, MAX_ERROR, EngineChoice
from eigenserve.tables import Reading, data_files
from eigenserve.tables.source import collect_garbage_rarely

_COUNTED = {
    "dnn": "by the network",
    "nystrom": "by Nyström",
    "filled": "with filled values",
    "blank": "blank in the input",
    "resumed": "partitions already done",
}


def embed(
    model: options.ModelPath,
    data: options.DataPath,
    out: Annotated[
        Path, Option("-o", "--out", help=".npy for coordinates alone; .csv, .tsv, .parquet or .h5ad for all.")
    ],
    engine: EngineChoice = "auto",
    max_error: Annotated[float, Option(min=0, help="auto uses Nyström above this expected error.")] = MAX_ERROR,
    false_alarms: options.FalseAlarms = FALSE_ALARMS,
    skip_invalid: options.SkipInvalid = False,
    fill_missing: options.FillMissing = False,
    predict: Annotated[
        bool, Option("--predict", help="Add the predicted label, the map, the cluster, and why a row is flagged.")
    ] = False,
    coverage: Annotated[float, Option(help="The share of measurements that their intervals should hold.")] = COVERAGE,
    match_batch: Annotated[
        bool, Option("--match-batch", help="First remove each file's shift from the reference.")
    ] = False,
    scheduler: options.Scheduler = None,
    id_column: options.Id = None,
    label: options.Label = None,
    key: options.Key = None,
    layer: options.Layer = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    gap: options.Gap = None,
    input: options.InputKind = None,
) -> None:
    """Embed a file of any size."""
    reading = Reading(id_column, label, key, decimal, header, layer=layer, gaps=gap or (), input=input)
    job = Job(reading, engine, max_error, skip_invalid, predict, fill_missing, match_batch, false_alarms, coverage)
    files = data_files(data)
    collect_garbage_rarely()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the unfinished output is removed
    with progress_bar() as bars:
        if scheduler:
            with needs_extra("cluster", "--scheduler"):
                on_cluster = entry_points(group="eigenserve.cluster")["embed"].load()
            counts: Counter[str] = on_cluster(model, files, out, job, scheduler, bars)
        else:
            bar = bars.add_task("embedding", total=None)

            def advance(rows: int, total: int | None) -> None:
                bars.update(bar, completed=rows, total=total, description=f"{rows:,} rows")

            counts = embed_files(Model.load(model), files, out, job, advance)
    told = [f"{count:,} {_COUNTED.get(name, name)}" for name, count in counts.items() if count and name != "rows"]
    console.print(f"Wrote {counts['rows']:,} rows to {out}" + (f": {', '.join(told)}." if told else "."))


def coordinates(
    model: options.ModelPath,
    out: Annotated[Path, Option("-o", "--out", help=".npy for coordinates alone; .csv, .tsv or .parquet for all.")],
) -> None:
    """Write the training rows' own coordinates, with their ids, labels, map and clusters."""
    write_coordinates(loaded := Model.load(model), out)
    console.print(f"Wrote {loaded.manifest.rows:,} rows to {out}.")
