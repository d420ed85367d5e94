"""`report.html`: one self-contained page about a bundle."""

from importlib.resources import files
from pathlib import Path

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.manifest import Manifest
from eigenserve.web import assemble, asset
from eigenserve.web.sample import atlas
from eigenserve_train.methods.base import Method
from eigenserve_train.output.report.advice import advice


def write_report(model: Model, manifest: Manifest, method: Method, degrees: Array, path: Path) -> None:
    top = int(np.quantile(degrees, 0.999))
    step = max(1, -(-(top - int(degrees.min())) // 24))
    data = {
        "info": manifest.model_dump(exclude={"contents", "files", "columns"}),
        "advice": advice(manifest, method),
        "spectrum": {"values": method.charted(manifest.graph["spectrum"]), "meaning": method.spectrum_meaning},
        "atlas": atlas(model),
        "degrees": {
            "start": int(degrees.min()),
            "step": step,
            "counts": np.bincount((np.minimum(degrees, top) - degrees.min()) // step).tolist(),
        },
    }
    body, script = (files(__name__).joinpath(name).read_text(encoding="utf-8") for name in ("report.html", "report.js"))
    path.write_text(assemble(body, [asset("map.js"), script], data), encoding="utf-8")
