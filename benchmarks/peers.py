"""Placing new Fashion rows: eigenserve, umap-learn and datafold, and eigenserve serving UMAP's own map.

All get the same 64 principal components of 20,000 images, and give 10 dimensions.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from data import CACHE, fashion
from harness import EIGENSERVE, environment, measured, report
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from eigenserve import Model
from eigenserve.arrays import nrmse

TRAIN, TEST = 20_000, 5000
PLACING = Path(__file__).parent / "apps/placing.py"


def main() -> None:
    (folder := CACHE / "peers").mkdir(parents=True, exist_ok=True)
    images, labels = fashion()
    pca = PCA(64, random_state=0).fit(images[:TRAIN])
    np.save(folder / "train.npy", train := pca.transform(images[:TRAIN]))
    np.save(folder / "test.npy", test := pca.transform(images[-TEST:]))

    def accuracy(known: np.ndarray, new: np.ndarray) -> float:
        return KNeighborsClassifier(10).fit(known, labels[:TRAIN]).score(new, labels[-TEST:])

    ours = {"eigenserve": [], "eigenserve --coordinates": ["--coordinates", folder / "umap.npy"]}
    table = []
    for tool in "eigenserve", "umap", "eigenserve --coordinates", "datafold":
        python = environment("datafold", "datafold") if tool == "datafold" else sys.executable
        if not (record := folder / f"{tool}.json").exists():
            training = [*EIGENSERVE, "train", folder / "train.npy", "-o", folder / tool, *ours.get(tool, [])]
            fit = measured(training if tool in ours else [python, PLACING, "fit", tool, folder])
            measured([python, PLACING, "time", tool, folder, time.time()])
            record.write_text(json.dumps({"fit, s": fit.seconds} | json.loads(record.read_text())))
        known = Model.load(folder / tool).coordinates if tool in ours else np.load(folder / f"{tool}.npy")
        placed = np.load(folder / f"{tool}-placed.npz")
        alone, batch = (placed[name] - known.mean(axis=0) for name in ("alone", "batch"))
        quality = {
            "10-NN accuracy": accuracy(known, placed["batch"]),
            "batch dependence": nrmse(alone, batch[: len(alone)]),
        }
        table.append({"tool": tool, **json.loads(record.read_text()), **quality})
        report("peers", [*table, {"tool": "(the input itself)", "10-NN accuracy": accuracy(train, test)}])


if __name__ == "__main__":
    main()
