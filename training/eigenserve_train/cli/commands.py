"""Training's subcommands. Each imports what it needs when it runs, so the light install can list them."""

import json
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from eigenserve import Model
from eigenserve.cli import options, summary
from eigenserve.cli.terminal import console, progress_bar
from eigenserve.errors import needs_extra
from eigenserve.tables import Reading, data_files

app = typer.Typer()

_METHOD, _NETWORK = "Options of one method", "The network"


@app.command()
def train(
    data: options.DataPath,
    out: Annotated[Path, Option("-o", "--out", metavar="MODEL", help="The bundle folder to write.")],
    dim: Annotated[int | None, Option(help="Coordinates for each row.", show_default="10")] = None,
    neighbors: Annotated[int, Option(help="k of the kNN graph, or b of the matching.")] = 30,
    seed: int = 0,
    graph: Annotated[str, Option(help="knn or bmatching.")] = "knn",
    method: Annotated[str, Option(help="laplacian, diffusion, isomap, lle or sde.")] = "laplacian",
    scale: Annotated[
        Literal["none", "standard", "unit"], Option(help="standard: each column; unit: each row's length.")
    ] = "none",
    pca: Annotated[int | None, Option(metavar="N", help="Build the graph on N principal axes.")] = None,
    align_to: Annotated[Path | None, Option(metavar="OLD_MODEL", help="Answer in this model's frame.")] = None,
    coordinates: Annotated[Path | None, Option(metavar="FILE", help="Serve this embedding, made elsewhere.")] = None,
    scheduler: options.Scheduler = None,
    effort: Annotated[
        Literal["quick", "normal", "high"], Option(help="Sets its size and training time.", rich_help_panel=_NETWORK)
    ] = "normal",
    network: Annotated[bool, Option(help="Without it, Nyström alone answers.", rich_help_panel=_NETWORK)] = True,
    pretrain: Annotated[bool, Option(help="Layer-wise autoencoders first.", rich_help_panel=_NETWORK)] = False,
    hidden: Annotated[int | None, Option(help="Fix its layers' width.", rich_help_panel=_NETWORK)] = None,
    alpha: Annotated[
        float | None, Option(help="diffusion: 1 removes density.", show_default="1", rich_help_panel=_METHOD)
    ] = None,
    time: Annotated[
        float | None, Option(help="diffusion: steps of the walk.", show_default="1", rich_help_panel=_METHOD)
    ] = None,
    landmarks: Annotated[int | None, Option(help="isomap.", show_default="256", rich_help_panel=_METHOD)] = None,
    ridge: Annotated[float | None, Option(help="lle: regularises the weights.", rich_help_panel=_METHOD)] = None,
    rounds: Annotated[
        int | None, Option(min=0, help="sde: alternate with b-matching.", rich_help_panel=_METHOD)
    ] = None,
    id_column: options.Id = None,
    label: options.Label = None,
    key: options.Key = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Fit an embedding, distil it into a network, and write the bundle."""
    with needs_extra("train", "eigenserve train"), progress_bar() as bars:
        from eigenserve_train import config, pipeline
        from eigenserve_train.data import dataset
        from eigenserve_train.execution import progress

        settings = config.Settings(
            dim=dim,
            neighbors=neighbors,
            seed=seed,
            graph=config.graph_named(graph),
            method=config.method_named(method, alpha=alpha, time=time, landmarks=landmarks, ridge=ridge, rounds=rounds),
            scale=scale,
            pca=pca,
            effort=effort,
            network=network,
            pretrain=pretrain,
            hidden=hidden,
            align_to=align_to,
            coordinates=coordinates,
        )
        files = dataset.Files(data_files(data), Reading(id_column, label, key, decimal, header))
        manifest = pipeline.train(files, out, settings, progress.Progress(bars), scheduler)
    console.print("\n" + summary.describe({**manifest.model_dump(), "model": manifest.id, "degraded": False}))
    console.print(f"\nWrote {out}. Open {out / 'report.html'}, or run: eigenserve serve {out}")


@app.command()
def evaluate(
    model: options.ModelPath,
    data: options.DataPath,
    as_json: options.AsJson = False,
    id_column: options.Id = None,
    label: options.Label = None,
    key: options.Key = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Measure every engine on your own new rows: agreement, calibration, outliers and speed."""
    from eigenserve_train.output import evaluation

    loaded = Model.load(model)
    rows, labels = evaluation.sample_files(loaded, data_files(data), Reading(id_column, label, key, decimal, header))
    report = evaluation.evaluate(loaded, rows, labels)
    print(json.dumps(report, indent=1) if as_json else evaluation.in_words(report))


@app.command()
def export(model: options.ModelPath, out: Annotated[Path, Argument(metavar="OUT.onnx")]) -> None:
    """Write the network as one ONNX file that takes raw float32 rows."""
    with needs_extra("train", "eigenserve export"):
        from eigenserve_train.distill.onnx_graph import export as write
    write(model, out)
    console.print(f"Wrote {out}.")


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
