"""Fit or time one tool, in whichever environment it needs: placing.py fit|time TOOL FOLDER [MODEL STARTED]."""

import json
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

action, tool, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])


def fit() -> None:
    rows = np.load(folder / "train.npy")
    if tool.startswith("umap"):
        from umap import UMAP

        model = UMAP(n_neighbors=30, n_components=10)
        np.save(folder / f"{tool}.npy", model.fit_transform(rows))
    else:
        from datafold.dynfold import DiffusionMaps
        from datafold.pcfold import GaussianKernel, PCManifold

        cloud = PCManifold(rows.astype(float))
        cloud.optimize_parameters(random_state=0)
        kernel = GaussianKernel(cloud.kernel.epsilon, distance={"cut_off": cloud.cut_off})
        # Its symmetric solver factors the kernel, which stops with a MemoryError on these rows.
        model = DiffusionMaps(kernel, n_eigenpairs=11, symmetrize_kernel=False)
        np.save(folder / f"{tool}.npy", model.fit_transform(rows.astype(float))[:, 1:])
    (folder / f"{tool}.pickle").write_bytes(pickle.dumps(model))


def load(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    if tool.startswith("eigenserve"):
        from eigenserve import Model

        ours = Model.load(path)
        return lambda rows: ours.embed(rows).embeddings
    model = pickle.loads(path.read_bytes())
    return model.transform if tool == "umap" else lambda rows: model.transform(rows.astype(float))[:, 1:]


def timed(place: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return place(rows), time.perf_counter() - start


if action == "fit":
    fit()
else:
    place, test = load(Path(sys.argv[4])), np.load(folder / "test.npy")
    place(test[:1])
    cold = time.time() - float(sys.argv[5])
    place(test[:100])
    alone, seconds = zip(*(timed(place, test[at : at + 1]) for at in range(50)), strict=True)
    batch, batch_seconds = timed(place, test)
    np.savez(folder / f"{tool}-placed.npz", alone=np.vstack(alone), batch=batch)
    figures = {
        "cold start, s": cold,
        "one row, ms": 1e3 * np.median(seconds),
        "µs a row of a batch": 1e6 * batch_seconds / len(test),
    }
    (folder / f"{tool}.json").write_text(json.dumps(figures))
