"""`eigenserve train`. An option that is not given is None, so that `--align-to` can supply it."""

from contextlib import suppress
from dataclasses import fields
from functools import cached_property
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

from eigenserve.cli import options
from eigenserve.cli.terminal import console, progress_bar
from eigenserve.errors import needs_extra
from eigenserve.tables import Reading, data_files
from eigenserve.tables.source import collect_garbage_rarely
from eigenserve.wording import summary
from eigenserve_train.choices import Effort, Scale

_METHOD, _NETWORK = "Options of one method", "The network"
_SCALES = (
    "standard: each column; unit: cosine; correlation: profiles; hellinger: compositions; asinh: skewed amounts; "
    "counts: single cells."
)


class WithMethodOptions(TyperCommand):
    """Adds each method's options when the command is used. Any sooner, every command would import the methods."""

    def get_params(self, ctx: Any) -> list[Any]:
        return [*self._method_options, *super().get_params(ctx)]

    @cached_property
    def _method_options(self) -> list[Any]:
        with suppress(ModuleNotFoundError):  # the light install still shows the help, and names the extra on a run
            from eigenserve_train.methods import METHODS

            choice: Any = next(param for param in self.params if param.name == "method")
            choice.help, choice.show_default = f"One of {', '.join(METHODS)}.", next(iter(METHODS))
            return [_flag(name, field) for name, method in METHODS.items() for field in fields(method)]
        return []


def _flag(method: str, field: Any) -> Any:
    """A command-line option that leaves its value in the context's object."""

    def keep(ctx: Context, value: Any) -> None:
        ctx.ensure_object(dict)[field.name] = value

    def declared(**_: Any) -> None:
        """Typer makes options only from a function's signature."""

    about, default = f"{method}: {field.metadata['help']}.", field.default is not None and str(field.default)
    option = Option(None, help=about, show_default=default, rich_help_panel=_METHOD, expose_value=False, callback=keep)
    parameter = Parameter(field.name, Parameter.KEYWORD_ONLY, default=option, annotation=field.type | None)
    declared.__signature__ = Signature([parameter])  # type: ignore[attr-defined]
    (app := Typer(add_completion=False)).command()(declared)
    return get_command(app).params[0]


def _network(text: str, default: str | bool) -> Any:
    return Option(help=text, show_default=default, rich_help_panel=_NETWORK)


def train(
    ctx: Context,
    data: options.DataPath,
    out: Annotated[Path, Option("-o", "--out", metavar="MODEL", help="The bundle folder to write.")],
    input: options.InputKind = None,
    labels: options.Labels = None,
    edges: Annotated[
        Path | None, Option(metavar="FILE", help="Embed this graph of DATA's rows, and learn it from their columns.")
    ] = None,
    dim: Annotated[int | None, Option(help="Coordinates for each row.", show_default="10")] = None,
    neighbors: Annotated[
        int | None, Option(help="k of the kNN graph, or b of the matching.", show_default="what suits the method")
    ] = None,
    seed: Annotated[int | None, Option(help="One seed gives one model.", show_default="0")] = None,
    graph: Annotated[str | None, Option(help="knn or bmatching.", show_default="knn")] = None,
    method: Annotated[str | None, Option(help="How the graph is embedded.")] = None,
    textbook: Annotated[
        bool | None, Option(help="Skip no eigenvector, and move no group of rows.", show_default="no-textbook")
    ] = None,
    scale: Annotated[Scale | None, Option(help=_SCALES, show_default="auto")] = None,
    pca: Annotated[int | None, Option(metavar="N", help="Build the graph on N principal axes.")] = None,
    supervised: Annotated[
        bool | None, Option(help="Learn the distance from --label, to predict it better.", show_default="no-supervised")
    ] = None,
    align_to: Annotated[
        Path | None, Option(metavar="OLD_MODEL", help="Answer in this model's frame, and take its settings.")
    ] = None,
    coordinates: Annotated[Path | None, Option(metavar="FILE", help="Serve this embedding, made elsewhere.")] = None,
    map: Annotated[bool | None, Option(help="Lay out a 2-D map, and find clusters.", show_default="map")] = None,
    clusters: Annotated[
        int | None, Option(metavar="N", help="Find exactly N clusters.", show_default="as the graph suggests")
    ] = None,
    coordinates_key: Annotated[str | None, Option(metavar="KEY", help="Its obsm entry or array in FILE.")] = None,
    scheduler: options.Scheduler = None,
    effort: Annotated[Effort | None, _network("Sets its size and training time.", "normal")] = None,
    network: Annotated[bool | None, _network("Without it, Nyström alone answers.", "network")] = None,
    pretrain: Annotated[bool | None, _network("Layer-wise autoencoders first.", "no-pretrain")] = None,
    hidden: Annotated[int | None, _network("Fix its layers' width.", False)] = None,
    id_column: options.Id = None,
    label: options.Label = None,
    group: options.Group = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    gap: options.Gap = None,
    schema: options.SchemaFile = None,
    skip_invalid: options.SkipInvalid = False,
    key: options.Key = None,
    layer: options.Layer = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Fit an embedding, distil it into a network, and write the bundle."""
    given = dict(locals())
    collect_garbage_rarely()
    with needs_extra("train", "eigenserve train"), progress_bar() as bars:
        from eigenserve_train import config, pipeline
        from eigenserve_train.data.dataset import Files
        from eigenserve_train.execution.progress import Progress

        settings = config.settings_from({field.name: given[field.name] for field in fields(config.Settings)} | ctx.obj)
        reading = Reading(
            id_column,
            label,
            key,
            decimal,
            header,
            group,
            layer,
            ignore or (),
            categorical or (),
            numeric or (),
            gap or (),
            labels=labels,
        )
        files = Files(data_files(data), reading, skip_invalid, schema, data_files(edges) if edges else None)
        manifest = pipeline.train(files, out, settings, Progress(bars), scheduler)
    console.print("\n" + summary.describe({**manifest.model_dump(), "model": manifest.id, "degraded": False}))
    console.print(f"\nWrote {out}. Open {out / 'report.html'}, or run: eigenserve serve {out}")
