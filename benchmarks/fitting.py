"""Whole-process training time and memory: against scikit-learn, and as the data grows.

python benchmarks/fitting.py [exact] [scale] [growth]
"""

import sys

import numpy as np
from data import CACHE, fashion, split_speech
from harness import (
    EXACT_ONLY,
    PAPER,
    fashion_model,
    measured,
    quick_model,
    report,
    run_parts,
    saved,
    speech_model,
    trained,
)
from images import patches
from scipy.linalg import subspace_angles

from eigenserve import Model
from eigenserve.bundle.manifest import read_manifest

SKLEARN = """
import sys, numpy
from sklearn.manifold import SpectralEmbedding
rows, neighbors, out = sys.argv[1:]
solver = SpectralEmbedding(30, n_neighbors=int(neighbors), eigen_solver="amg", random_state=0, n_jobs=-1)
numpy.save(out, solver.fit_transform(numpy.load(rows)))
"""
NEIGHBORS = 30
PATCHES = 300_000, 3_000_000, 10_000_000
LEADING = 20  # of the 30 coordinates. The last ones trade places with the next few at the least change of the graph.


def shared(leading: np.ndarray, other: np.ndarray) -> float:
    """How much of one span lies in another: the mean squared cosine of their principal angles."""
    spans = (part - part.mean(axis=0, dtype=np.float64) for part in (leading, other))
    return float(np.mean(np.cos(subspace_angles(*spans)) ** 2))


def exact() -> None:
    recorded, table = split_speech(100_000, 0, 0)[0], []
    for order, rows in ("recorded", recorded), ("shuffled", np.random.default_rng(0).permutation(recorded)):
        bundle, ours = trained("exact", rows, *EXACT_ONLY, "--neighbors", NEIGHBORS, "--dim", 30)
        theirs = measured([sys.executable, "-c", SKLEARN, saved("rows", rows), NEIGHBORS, CACHE / "amg.npy"])
        leading = Model.load(bundle).coordinates[:, :LEADING]
        table.append(
            {
                "rows' order": order,
                "eigenserve, s": ours.seconds,
                "amg, s": theirs.seconds,
                "ratio": theirs.seconds / ours.seconds,
                "share in amg's span": shared(leading, np.load(CACHE / "amg.npy")),
                "in the span of the 40 columns": shared(leading, rows),
            }
        )
    report("exact", table)


def scale() -> None:
    models = {
        "speech, `--dim 30`": speech_model,
        "Fashion, `--pca 64`": fashion_model,
        "Fashion's 784 pixels, quick": lambda: trained("fashion-raw", fashion()[0][:60_000], "--effort", "quick"),
        "speech, as in the table above": quick_model,
    }
    table = []
    for name, fit in models.items():
        bundle, run = fit()[:2]
        manifest = Model.load(bundle).manifest
        table.append(
            {
                "data": name,
                "rows": manifest.rows,
                "seconds": run.seconds,
                "the network's part": run.stages["network"],
                "peak GB": run.peak_gb,
                "the graph's recall": f"{manifest.graph['recall']:.4f}",
                "a query's": f"{manifest.graph['search_recall']:.4f}",
                "Nyström on training rows": manifest.fidelity["nystrom_on_training_rows"],
            }
        )
    report("scale", table)


def growth() -> None:
    table = []
    for count in PATCHES:
        bundle, run = trained("patches", patches(count), *PAPER, "--no-network")
        manifest = read_manifest(bundle)
        stages = {name: run.stages[name] for name in ("index", "graph", "embedding", "map")}
        sizes = {"patches": count, "distinct": manifest.distinct_rows}
        recall = {"the graph's recall": f"{manifest.graph['recall']:.4f}"}
        table.append(sizes | {"seconds": run.seconds, **stages, "peak GB": run.peak_gb} | recall)
    report("growth", table)


if __name__ == "__main__":
    run_parts(exact, scale, growth)
