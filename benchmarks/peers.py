"""Placing new Fashion rows: eigenserve, umap-learn and datafold, and eigenserve serving UMAP's own map.

All get the same 64 principal components of 20,000 images, and give 10 dimensions.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from data import CACHE, fashion
from harness import environment, measured, report, trained
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from eigenserve import Model
from eigenserve.arrays import nrmse

TRAIN, TEST = 20_000, 5000
PLACING = Path(__file__).parent / "apps/placing.py"


def fitted(python: str | Path, tool: str, folder: Path) -> float:
    """The seconds that another tool takes to fit. That does not depend on our code, so it is done once."""
    if not (record := folder / f"{tool}.seconds").exists():
        if tool == "umap":  # its first run compiles code, much of which it then keeps
            measured([python, PLACING, "fit", tool, folder])
        record.write_text(str(measured([python, PLACING, "fit", tool, folder]).seconds))
    return float(record.read_text())


def main() -> None:
    (folder := CACHE / "peers").mkdir(parents=True, exist_ok=True)
    images, labels = fashion()
    pca = PCA(64, random_state=0).fit(images[:TRAIN])
    np.save(folder / "train.npy", train := pca.transform(images[:TRAIN]))
    np.save(folder / "test.npy", test := pca.transform(images[-TEST:]))

    def accuracy(known: np.ndarray, new: np.ndarray) -> float:
        return KNeighborsClassifier(10).fit(known, labels[:TRAIN]).score(new, labels[-TEST:])

    ours = {"eigenserve": [], "eigenserve --coordinates": ["--coordinates", folder / "umap.npy"]}
    table, seconds = [], {}
    for tool in "eigenserve", "umap", "eigenserve --coordinates", "datafold":
        python = environment("datafold", "datafold") if tool == "datafold" else sys.executable
        if tool in ours:
            model, run = trained("peers", train, *ours[tool])
            known, seconds[tool] = Model.load(model).coordinates, run.seconds + (seconds["umap"] if ours[tool] else 0)
        else:
            model, seconds[tool] = folder / f"{tool}.pickle", fitted(python, tool, folder)
            known = np.load(folder / f"{tool}.npy")
        measured([python, PLACING, "time", tool, folder, model, time.time()])
        placed = np.load(folder / f"{tool}-placed.npz")
        alone, batch = (placed[name] - known.mean(axis=0) for name in ("alone", "batch"))
        quality = {
            "10-NN accuracy": accuracy(known, placed["batch"]),
            "batch dependence": nrmse(alone, batch[: len(alone)]),
        }
        speed = json.loads((folder / f"{tool}.json").read_text())
        table.append({"tool": tool, "fit, s": seconds[tool], **speed, **quality})
    report("peers", [*table, {"tool": "(the input itself)", "10-NN accuracy": accuracy(train, test)}])


if __name__ == "__main__":
    main()
