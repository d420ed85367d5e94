"""`report.html`: one self-contained page about a bundle. Its words are written here, and `page/` lays them out."""

from dataclasses import asdict
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.manifest import Manifest
from eigenserve.web import assemble
from eigenserve.web.sample import map_sample
from eigenserve.wording.roles import role_lines
from eigenserve.wording.summary import distance_in_words
from eigenserve_train.config import Settings
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.output.label_wording import listings
from eigenserve_train.output.report import charts
from eigenserve_train.output.report.advice import advice, with_dim_caveat
from eigenserve_train.output.report.verdict import LaidOut, judge

_NAMED_FILES, _NAMED_PARTS, _LISTED_CLUSTERS = 3, 6, 60


def write_report(
    model: Model, manifest: Manifest, settings: Settings, dataset: Dataset | None, laid_out: LaidOut, path: Path
) -> None:
    degrees, today = np.diff(laid_out.embedded.graph.weights.indptr), date.today()
    source = _source((dataset or laid_out.embedded).file_names)
    data = {
        "source": source,
        "date": f"{today.day} {today:%B %Y}",
        "shape": manifest.model_dump(include={"rows", "width", "dim"}),
        "verdict": asdict(judge(model, manifest, dataset, laid_out)),
        "withheld": manifest.fidelity["withheld"],
        "advice": advice(manifest, settings),
        "sample": map_sample(model),
        "clusters": _clusters(model),
        "charts": list(map(asdict, _charts(manifest, settings, degrees))),
        "listings": list(map(asdict, listings(manifest.fidelity["labels"]))) if "labels" in manifest.fidelity else [],
        "roles": role_lines(manifest.column_roles, dataset.scale) if dataset else [],
        "making": _making(manifest),
    }
    path.write_text(assemble(files(__name__) / "page", f"Training report: {source}", data), encoding="utf-8")


def _clusters(model: Model) -> list[dict[str, Any]]:
    """The largest ones."""
    found = sorted([] if model.clusters is None else model.describe_clusters(), key=lambda group: -group.size)
    return [{"cluster": each.cluster, "size": each.size, **each.in_words()} for each in found[:_LISTED_CLUSTERS]]


def _source(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED_FILES:,} more" if len(names) > _NAMED_FILES else ""
    # A name on disk need not be Unicode.
    return ", ".join(names[:_NAMED_FILES]).encode(errors="replace").decode() + more or "data in memory"


def _charts(manifest: Manifest, settings: Settings, degrees: Array) -> list[charts.Chart]:
    fidelity, method, drawn = manifest.fidelity, settings.method, []
    if "calibration" in fidelity:
        drawn.append(charts.of_error_bars(fidelity["calibration"]["bins"]))
    if "label_accuracy" in fidelity:
        drawn.append(charts.of_labels(fidelity["label_accuracy"], fidelity["labels"]["guessing"]))
    if spectrum := manifest.graph["spectrum"]:
        meaning = with_dim_caveat(method.spectrum_meaning, settings)
        drawn.append(charts.of_spectrum(method.charted(spectrum), method.spectrum_title, meaning))
    return [*drawn, charts.of_degrees(degrees)]


def _making(manifest: Manifest) -> list[tuple[str, str]]:
    graph, returned = manifest.graph, manifest.fidelity["nystrom_on_training_rows"]
    sizes = "; ".join(f"{size:,}" for size in graph["component_sizes"][:_NAMED_PARTS])
    parts = f"{graph['components']:,} separate parts, of {sizes}{'; …' * (graph['components'] > _NAMED_PARTS)} rows"
    lines = [
        ("Model", manifest.id),
        ("Settings", ", ".join(_setting(*each) for each in manifest.settings.items() if each[1] is not None)),
        (
            "Graph",
            f"{graph['summary']}; {graph['edges']:,} edges in {parts if graph['components'] > 1 else 'one part'}",
        ),
        ("Self-check", f"Sent as new rows, the training rows land {returned:.2%} of the spread from their own places"),
    ]
    if distance := manifest.fidelity.get("distance"):
        lines.append(("Distance", ". ".join(distance_in_words(distance))))
    if graph["spectrum"]:
        lines.append(("Solver", f"Its equations hold to {graph['residual']:.1e}; near 0 is good"))
    return lines


def _setting(name: str, value: Any) -> str:
    return (
        f"{name.replace('_', '-')}:\N{NO-BREAK SPACE}{('yes' if value else 'no') if isinstance(value, bool) else value}"
    )
