"""Training's subcommands. Each imports what it needs when it runs, so the light install can list them."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from eigenserve import Model
from eigenserve.bulk.reading import sample_files
from eigenserve.cli import options
from eigenserve.cli.terminal import console
from eigenserve.errors import needs_extra
from eigenserve.tables import Reading, data_files
from eigenserve_train.cli.schema import schema
from eigenserve_train.cli.train import WithMethodOptions, train

app = typer.Typer()

app.command(cls=WithMethodOptions)(train)
app.command()(schema)


@app.command()
def evaluate(
    model: options.ModelPath,
    data: options.DataPath,
    as_json: options.AsJson = False,
    id_column: options.Id = None,
    label: options.Label = None,
    fill_missing: options.FillMissing = False,
    key: options.Key = None,
    layer: options.Layer = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    gap: options.Gap = None,
    input: options.InputKind = None,
    labels: options.Labels = None,
) -> None:
    """Measure every engine on your own new rows: labels, agreement, calibration, outliers, shift and speed."""
    from eigenserve_train.output import evaluation

    loaded = Model.load(model)
    reading = Reading(id_column, label, key, decimal, header, layer=layer, gaps=gap or (), input=input, labels=labels)
    rows, truth = sample_files(loaded, data_files(data), reading, evaluation.EVALUATED_ROWS, fill_missing=fill_missing)
    report = evaluation.evaluate(loaded, rows, truth)
    print(json.dumps(report, indent=1) if as_json else evaluation.in_words(report))


@app.command()
def export(model: options.ModelPath, out: Annotated[Path, Argument(metavar="OUT.onnx")]) -> None:
    """Write the network as one ONNX file that takes float32 rows, and say what they must hold."""
    with needs_extra("train", "eigenserve export"):
        from eigenserve_train.output.export import export as write
    console.print(f"Wrote {out}. {write(model, out)}")


@app.command()
def demo(
    port: Annotated[int, Option(min=0, max=65535, envvar="EIGENSERVE_PORT")] = 8000,
    host: Annotated[str, Option(envvar="EIGENSERVE_HOST")] = "127.0.0.1",
    allow_anonymous: Annotated[bool, Option("--allow-anonymous", envvar="EIGENSERVE_ALLOW_ANONYMOUS")] = False,
) -> None:
    """Train on scikit-learn's digits, serve them, and print a request to try."""
    with needs_extra("train", "eigenserve demo"):
        from eigenserve_train.cli.demo import run
    with tempfile.TemporaryDirectory(prefix="eigenserve-demo-") as folder:
        run(Path(folder) / "digits", host, port, allow_anonymous=allow_anonymous)
