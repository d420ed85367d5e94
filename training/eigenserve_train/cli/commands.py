"""Training's subcommands. Each imports what it needs when it runs, so the light install can list them."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from eigenserve import Model
from eigenserve.bulk.reading import sample_files, sample_size
from eigenserve.cli import options
from eigenserve.cli.terminal import console
from eigenserve.errors import naming, needs_extra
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
    against: Annotated[
        Path | None, Option(metavar="OLD_MODEL", help="Also say what changes from this model to MODEL.")
    ] = None,
) -> None:
    """Measure every engine on your own new rows: labels, agreement, calibration, outliers, shift and speed."""
    from eigenserve_train.output import evaluation, succession

    loaded, old, files = Model.load(model), Model.load(against) if against else None, data_files(data)
    reading = Reading(id_column, label, key, decimal, header, layer=layer, gaps=gap or (), input=input, labels=labels)
    most = min(sample_size(each, evaluation.EVALUATED_ROWS) for each in (loaded, old or loaded))
    rows, truth = sample_files(loaded, files, reading, most, fill_missing=fill_missing)
    report = evaluation.evaluate(loaded, rows, truth)
    words = [evaluation.in_words(report)]
    if old:
        with naming(f"for {against}"):
            old_rows, old_truth = sample_files(old, files, reading, most, fill_missing=fill_missing)
        report["against"] = succession.against(loaded, old, (rows, old_rows), old_truth)
        words.append(succession.in_words(report["against"]))
    print(json.dumps(report, indent=1) if as_json else "\n\n".join(words))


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
