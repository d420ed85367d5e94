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
from eigenserve.bundle.format.model import MODELS
from eigenserve.bundle.manifest import MANIFEST, NETWORK, REPORT, TENSORS, Manifest, checksum
from eigenserve.bundle.parts import store
from eigenserve.engines.network import Network
from eigenserve.engines.nystrom import Nystrom
from eigenserve.errors import BundleError
from eigenserve.outliers.gate import Gate
from eigenserve.outliers.links import LinkGate
from eigenserve_train.config import Settings
from eigenserve_train.distill.weights import Extender
from eigenserve_train.execution.progress import Progress
from eigenserve_train.graphing import Joined
from eigenserve_train.linking import Linked
from eigenserve_train.maps.drawing import Drawing
from eigenserve_train.methods.base import Embedding
from eigenserve_train.output.fidelity import from_columns, measure
from eigenserve_train.output.report import write_report
from eigenserve_train.output.report.verdict import LaidOut
from eigenserve_train.prediction.labelling import Labelling

_PROBES = 9  # rows that each load replays
_RETURNED_ROWS = 1000  # that must come back to their own coordinates
_WORST_RETURN = 0.5
"""A sound model returns its training rows with an NRMSE of about 0.01, and one that answers 0 to all scores 1."""


@dataclass(frozen=True)
class Fitted:
    joined: Joined | Linked
    laid_out: LaidOut
    nystrom: Nystrom
    embedding: Embedding
    drawing: Drawing
    gate: Gate | LinkGate
    labelling: Labelling | None
    error_factor: float  # of Nyström's error bars
    extender: Extender | None
    aligned_to: Manifest | None


def write_bundle(fitted: Fitted, settings: Settings, progress: Progress, folder: Path) -> Manifest:
    joined, embedding = fitted.joined, fitted.embedding
    dataset = joined.dataset
    tensors: dict[str, Array] = {}
    network = _write_network(fitted, progress, folder)
    contents = _contents(fitted, network)
    stored, schema = store(contents, MODELS, tensors), contents.schema
    save_file(tensors, folder / TENSORS)
    manifest = Manifest(
        width=schema.width,
        dim=embedding.coordinates.shape[1],
        rows=len(joined.catalog.points),
        distinct_rows=fitted.joined.corpus.size,
        columns=schema.columns,
        id_column=schema.id_column,
        label_column=schema.label_column,
        group_column=schema.group_column,
        key=schema.key,
        layer=schema.layer,
        column_roles=dataset.roles if dataset else [],
        file_columns=schema.file_columns,
        frame=fitted.aligned_to.frame_id() if fitted.aligned_to else None,
        settings=settings.describe() | {"align_to": fitted.aligned_to and fitted.aligned_to.id},
        graph=_describe_graph(fitted),
        notes=progress.notes,
        contents=stored,
        files={path.name: checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST},
    )
    manifest.write(folder)
    shutil.copymode(folder / MANIFEST, folder / TENSORS)  # safetensors ignores the umask

    model = Model.load(folder, mmap=True)
    trial = fitted.extender.trial if fitted.extender and network else None
    manifest.fidelity = measure(model, *joined.own_rows(_RETURNED_ROWS, 1, embedding), joined.groups, trial)
    manifest.fidelity |= fitted.labelling.fidelity if fitted.labelling else {}
    if joined.supervision:
        manifest.fidelity["distance"] = joined.supervision.described
    if embedding.carried:
        manifest.fidelity["from_columns"] = from_columns(fitted.nystrom, embedding, joined.groups)
    _require_sound(model, manifest.fidelity)
    if embedding.drift is not None:
        manifest.fidelity["drift"] = embedding.drift
    write_report(model, manifest, settings, dataset, fitted.laid_out, folder / REPORT)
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
    assert fitted.joined.points and isinstance(fitted.gate, Gate)
    from eigenserve_train.distill.onnx_graph import MismatchError, build_graph  # onnx is slow to import

    try:
        graph = build_graph(fitted.extender, fitted.joined.points.preprocessing, fitted.gate.screen)
    except MismatchError as error:
        progress.note(f"The bundle has no network, because {error}. Nyström answers every row, which is slower.")
        return None
    (folder / NETWORK).write_bytes(graph)
    return Network(graph)


def _contents(fitted: Fitted, network: Network | None) -> Contents:
    joined, embedding, nystrom = fitted.joined, fitted.embedding, fitted.nystrom
    return joined.contents(
        joined.own_rows(_PROBES, 0, embedding)[1],
        nystrom,
        network,
        embedding,
        coordinates=embedding.coordinates,
        centre=embedding.centre,
        spread=embedding.spread,
        rule=nystrom.rule,
        extension=embedding.extension,
        map=fitted.drawing.map,
        clusters=fitted.drawing.clusters,
        catalog=joined.catalog,
        error_factor=fitted.error_factor,
        vote=fitted.labelling.vote if fitted.labelling else None,
        gate=fitted.gate,
    )


def _describe_graph(fitted: Fitted) -> dict[str, Any]:
    graph = fitted.laid_out.embedded.graph
    degrees = np.diff(graph.weights.indptr)
    return {
        "summary": graph.summary,
        "recall": graph.recall,
        "search_recall": fitted.joined.corpus.search_recall(),
        "from_edges": fitted.embedding.carried,
        "clusters": None if fitted.drawing.clusters is None else len(np.unique(fitted.drawing.clusters)),
        "edges": int(degrees.sum()) // 2,
        "median_degree": int(np.median(degrees)),
        "largest_degree": int(degrees.max()),
        "components": len(graph.sizes),
        "component_sizes": graph.sizes[:50].tolist(),
        "island_rows": int((~graph.mainland).sum()),
        "spectrum": fitted.embedding.spectrum,
        "residual": fitted.embedding.residual,
    }
