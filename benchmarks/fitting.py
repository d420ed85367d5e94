"""Whole-process training time and memory: against scikit-learn, on raw images, and as the rows grow.

python benchmarks/fitting.py [exact] [raw] [scale]
"""

import sys

import numpy as np
from data import CACHE, fashion, speech, split
from harness import EIGENSERVE, Run, measured, report, run_parts, saved, trained

from eigenserve import Model
from eigenserve.arrays import nrmse

EXACT = "--neighbors", 15, "--dim", 30
SKLEARN = """
import sys, numpy
from sklearn.manifold import SpectralEmbedding
solver = sys.argv[2] or None
SpectralEmbedding(30, n_neighbors=15, eigen_solver=solver, random_state=0, n_jobs=-1).fit(numpy.load(sys.argv[1]))
"""


def exact() -> None:
    table = []
    for count, solver in (100_000, "amg"), (20_000, ""):
        rows = saved("rows", split(speech(), count, 0, 0)[0])
        ours = measured([*EIGENSERVE, "train", rows, "-o", CACHE / "exact", "--no-network", *EXACT]).seconds
        theirs = measured([sys.executable, "-c", SKLEARN, rows, solver]).seconds
        table.append(
            {
                "rows": count,
                "eigenserve, s": ours,
                "scikit-learn's solver": solver or "default",
                "scikit-learn, s": theirs,
                "ratio": theirs / ours,
            }
        )
    report("exact", table)


def raw() -> None:
    images = fashion()[0]
    bundle, run = trained("fashion-raw", images[:60_000])
    model = Model.load(bundle)
    own = nrmse(model.embed(images[:5000], "nystrom").embeddings, model.coordinates[:5000])
    figures = {"network against Nyström, NRMSE": model.compare(images[60_000:]).nrmse, "Nyström on training rows": own}
    report("raw", [{"seconds": run.seconds, "peak GB": run.peak_gb, **figures}])


def quick_model(count: int, hop_ms: int = 10) -> tuple[Model, Run, np.ndarray]:
    """One network size for every count of rows. 2,000 frames are kept back."""
    train, test = split(speech(hop_ms), min(count, len(speech(hop_ms)) - 2000), 2000, 0)
    bundle, run = trained(f"quick-{count}", train, *EXACT, "--effort", "quick", "--hidden", 160)
    return Model.load(bundle, threads=1), run, test


def scale() -> None:
    table = []
    for count, hop_ms in (78_000, 10), (len(speech()), 10), (len(speech(5)), 5):
        model, run, _ = quick_model(count, hop_ms)
        graph = {
            "recall": f"{model.manifest.graph['recall']:.4f}",
            "rows on islands": model.manifest.graph["island_rows"],
        }
        table.append({"rows": model.manifest.rows, "seconds": run.seconds, "peak GB": run.peak_gb, **graph})
        report("scale", table)


if __name__ == "__main__":
    run_parts(exact, raw, scale)
