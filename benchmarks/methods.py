"""The graphs and methods: their cost at scale, and kNN beside b-matching.

python benchmarks/methods.py [scale] [isomap] [matching] [graphs]
"""

import sys

import numpy as np
from data import CACHE, fashion, split, split_speech
from harness import EIGENSERVE, EXACT_ONLY, measured, report, run_parts, saved, trained
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from eigenserve import Model
from eigenserve_train import BMatchingClassifier

SKLEARN = """
import sys, numpy
from sklearn.manifold import Isomap
Isomap(n_neighbors=10, n_components=10, n_jobs=-1).fit(numpy.load(sys.argv[1]))
"""


def scale() -> None:
    table = []
    for method, count in ("diffusion", 100_000), ("isomap", 100_000), ("sde", 20_000), ("lle", 100_000):
        bundle, run = trained(f"method-{method}", split_speech(count, 0, 0)[0], "--method", method, *EXACT_ONLY)
        own = Model.load(bundle).manifest.fidelity["nystrom_on_training_rows"]
        table.append(
            {
                "method": method,
                "rows": count,
                "seconds": run.seconds,
                "peak GB": run.peak_gb,
                "Nyström on training rows": own,
            }
        )
    report("methods", table)


def isomap() -> None:
    rows = saved("rows", split_speech(10_000, 0, 0)[0])
    ours = measured([*EIGENSERVE, "train", rows, "-o", CACHE / "isomap", "--method", "isomap", *EXACT_ONLY]).seconds
    theirs = measured([sys.executable, "-c", SKLEARN, rows]).seconds
    report("isomap", [{"eigenserve, s": ours, "scikit-learn, s": theirs, "ratio": theirs / ours}])


def matching() -> None:
    options = "--graph", "bmatching", "--neighbors", 10, "--pca", 64, *EXACT_ONLY
    bundle, run = trained("matching", fashion()[0][:60_000], *options)
    manifest = Model.load(bundle).manifest
    found = {
        "result": manifest.graph["summary"],
        "Nyström on training rows": manifest.fidelity["nystrom_on_training_rows"],
    }
    report("matching", [{"whole run, s": run.seconds, "peak GB": run.peak_gb, **found}])


def graphs() -> None:
    images, kinds = fashion()
    sets = {
        "Fashion, 20,000": (PCA(64, random_state=0).fit_transform(images[:25_000]), kinds[:25_000], 20_000),
        "digits, 1,300": (*load_digits(return_X_y=True), 1300),
    }
    table = []
    for name, (rows, labels, count) in sets.items():
        (train, test), (known, wanted) = (split(part, count, len(rows), 0) for part in (rows, labels))
        for graph, classifier in ("knn", KNeighborsClassifier(10)), ("bmatching", BMatchingClassifier(10)):
            model = Model.load(
                trained(f"graph-{count}-{graph}", train, "--graph", graph, "--neighbors", 10, *EXACT_ONLY)[0]
            )
            voter = KNeighborsClassifier(10).fit(model.coordinates, known)
            table.append(
                {
                    "data": name,
                    "graph": graph,
                    "largest degree": model.manifest.graph["largest_degree"],
                    "10-NN accuracy in the embedding": voter.score(model.embed(test).embeddings, wanted),
                    "classifier's accuracy": float(np.mean(classifier.fit(train, known).predict(test) == wanted)),
                }
            )
    report("graphs", table)


if __name__ == "__main__":
    run_parts(scale, isomap, matching, graphs)
