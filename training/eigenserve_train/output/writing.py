"""Writing a bundle, and measuring it as it was written."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.contents import Contents
from eigenserve.bundle.format.model import MODEL
from eigenserve.bundle.manifest import MANIFEST, NETWORK, REPORT, TENSORS, Manifest, checksum
from eigenserve.bundle.parts import store
from eigenserve.bundle.probes import Probes
from eigenserve.engines.network import Network
from eigenserve.engines.nystrom import Nystrom
from eigenserve.errors import BundleError
from eigenserve.outliers.gate import Gate
from eigenserve_train.config import Settings
from eigenserve_train.distill.weights import Extender
from eigenserve_train.execution.progress import Progress
from eigenserve_train.graphing import Joined
from eigenserve_train.maps.drawing import Drawing
from eigenserve_train.methods.base import Embedding
from eigenserve_train.output.fidelity import measure
from eigenserve_train.output.report import write_report
from eigenserve_train.prediction.labelling import Labelling

_PROBES = 9  # rows that each load replays
_WORST_RETURN = 0.5
"""A sound model returns its training rows with an NRMSE of about 0.01, and one that answers 0 to all scores 1."""


@dataclass(frozen=True)
class Fitted:
    joined: Joined
    nystrom: Nystrom
    embedding: Embedding
    drawing: Drawing
    gate: Gate
    labelling: Labelling | None
    error_factor: float  # of Nyström's error bars
    extender: Extender | None
    aligned_to: str | None  # a model's id


def write_bundle(fitted: Fitted, settings: Settings, progress: Progress, folder: Path) -> Manifest:
    dataset, schema, embedding = fitted.joined.dataset, fitted.joined.dataset.schema, fitted.embedding
    tensors: dict[str, Array] = {}
    network = _write_network(fitted, progress, folder)
    contents = store(_contents(fitted, network), [MODEL], tensors)
    save_file(tensors, folder / TENSORS)
    manifest = Manifest(
        width=schema.width,
        dim=embedding.coordinates.shape[1],
        rows=dataset.size,
        distinct_rows=fitted.joined.corpus.size,
        columns=schema.columns,
        id_column=schema.id_column,
        label_column=schema.label_column,
        group_column=schema.group_column,
        key=schema.key,
        layer=schema.layer,
        column_roles=dataset.roles,
        file_columns=schema.file_columns,
        settings=settings.describe() | {"align_to": fitted.aligned_to},
        graph=_describe_graph(fitted),
        notes=progress.notes,
        contents=contents,
        files={path.name: checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST},
    )
    manifest.write(folder)
    shutil.copymode(folder / MANIFEST, folder / TENSORS)  # safetensors ignores the umask

    model = Model.load(folder, mmap=True)
    trial = fitted.extender.trial if fitted.extender and network else None
    manifest.fidelity = measure(model, dataset, fitted.joined.groups, trial)
    manifest.fidelity |= fitted.labelling.fidelity if fitted.labelling else {}
    if fitted.joined.supervision:
        manifest.fidelity["distance"] = fitted.joined.supervision.described
    _require_sound(model, manifest.fidelity)
    if embedding.drift is not None:
        manifest.fidelity["drift"] = embedding.drift
    write_report(model, manifest, settings, dataset, np.diff(fitted.joined.graph.weights.indptr), folder / REPORT)
    manifest.files[REPORT] = checksum(folder / REPORT)
    manifest.write(folder)
    return manifest


def _require_sound(model: Model, fidelity: dict[str, Any]) -> None:
    fault, returned = model.damage, fidelity["nystrom_on_training_rows"]
    if not returned <= _WORST_RETURN:
        fault = f"its own training rows land far from their coordinates (NRMSE {returned:.2f})"
    if fault:
        raise BundleError(
            f"the new bundle failed its own check, so it was not written: {fault}. "
            "If the data changed during the run, run it again; otherwise try other --neighbors or another --method"
        )


def _write_network(fitted: Fitted, progress: Progress, folder: Path) -> Network | None:
    """A network that fails its check is left out. The rest of the bundle is sound without it."""
    if fitted.extender is None:
        return None
    from eigenserve_train.distill.onnx_graph import MismatchError, build_graph  # onnx is slow to import

    try:
        graph = build_graph(fitted.extender, fitted.joined.points.preprocessing, fitted.gate.screen)
    except MismatchError as error:
        progress.note(f"The bundle has no network, because {error}. Nyström answers every row, which is slower.")
        return None
    (folder / NETWORK).write_bytes(graph)
    return Network(graph)


def _contents(fitted: Fitted, network: Network | None) -> Contents:
    dataset, preprocessing, nystrom = fitted.joined.dataset, fitted.joined.points.preprocessing, fitted.nystrom
    rows: Array = dataset.take(dataset.sample(_PROBES, 0)).astype(np.float64)
    dnn = network(rows)[0] if network else None
    return Contents(
        dataset.schema,
        dataset.encoding,
        preprocessing,
        fitted.embedding.coordinates,
        fitted.embedding.centre,
        fitted.embedding.spread,
        nystrom.index.lists,
        nystrom.rule,
        fitted.embedding.extension,
        fitted.drawing.map,
        fitted.drawing.clusters,
        fitted.gate,
        fitted.joined.catalog,
        Probes(rows, nystrom(preprocessing.project(preprocessing.standardize(rows))), dnn),
        fitted.error_factor,
        fitted.labelling.vote if fitted.labelling else None,
        fitted.joined.plain,
    )


def _describe_graph(fitted: Fitted) -> dict[str, Any]:
    graph, degrees = fitted.joined.graph, np.diff(fitted.joined.graph.weights.indptr)
    return {
        "summary": graph.summary,
        "recall": graph.recall,
        "search_recall": fitted.joined.corpus.search_recall(fitted.nystrom.index),
        "clusters": None if fitted.drawing.clusters is None else int(fitted.drawing.clusters.max()) + 1,
        "edges": int(degrees.sum()) // 2,
        "median_degree": int(np.median(degrees)),
        "largest_degree": int(degrees.max()),
        "components": len(graph.sizes),
        "component_sizes": graph.sizes[:50].tolist(),
        "island_rows": int((~graph.mainland).sum()),
        "spectrum": fitted.embedding.spectrum,
        "residual": fitted.embedding.residual,
    }
