"""The kind of experiment in Jansen, Sell and Lyzinski (2017), on speech with k = 15 and 30 dimensions.

python benchmarks/paper.py [sizes] [pretraining]
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from data import speech, split
from fitting import EXACT, quick_model
from harness import best_seconds, figure, medians, report, run_parts, trained, truth
from scipy.spatial import KDTree

from eigenserve import Model
from eigenserve.arrays import nrmse

SIZES = 1000, 10_000, 100_000, len(speech())


def tree_nystrom(model: Model, train: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The paper's baseline: a Gaussian kernel on the 15 nearest rows of a k-d tree, normalised as it must be."""
    tree, values = KDTree(train), model.coordinates / np.array(model.manifest.graph["spectrum"])

    def extend(rows: np.ndarray) -> np.ndarray:
        distances, ids = tree.query(rows, 15)
        weights = np.exp(-((distances / distances[:, -1:]) ** 2))
        return np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), values[ids])

    return extend


def truths(model: Model, count: int) -> dict[str, np.ndarray]:
    """Each protocol's exact coordinates for the first test rows. All the frames leave no larger population."""
    size = model.manifest.rows
    train, rest = split(speech(), size, 3 * size + 2000, 0)
    found = {"refit": truth(model, f"quick-{count}-refit", [train, rest[: min(2000, size // 50)]], 40, *EXACT)}
    if 4 * size < len(speech()):
        rows = [train, rest[:2000], rest[2000 : 3 * size]]
        found["population"] = truth(model, f"quick-{count}-population", rows, 90, *EXACT)
    return found


def against(exact: dict[str, np.ndarray], placed: np.ndarray) -> dict[str, float]:
    return {f"NRMSE, {protocol}": nrmse(placed[: len(rows)], rows) for protocol, rows in exact.items()}


def sizes() -> None:
    table, times = [], {}
    for count in SIZES:
        model, _, test = quick_model(count)
        engines = {
            "network": lambda rows, model=model: model.embed(rows, "dnn").embeddings,
            "Nyström": lambda rows, model=model: model.nystrom(
                model.preprocessing.project(model.preprocessing.standardize(rows))
            ),
            "k-d tree Nyström": tree_nystrom(model, split(speech(), model.manifest.rows, 0, 0)[0]),
        }
        exact = truths(model, count)
        for name, extend in engines.items():
            timed, repeats = (test[:200], 1) if "tree" in name else (test, 20 if name == "network" else 3)
            times.setdefault(name, []).append(1e6 * best_seconds(lambda e=extend, t=timed: e(t), repeats) / len(timed))
            errors = against(exact, extend(test))
            speed = {"µs a row": times[name][-1], "× the network": times[name][-1] / times["network"][-1]}
            table.append({"rows": model.manifest.rows, "engine": name, **errors, **speed})
    report("paper", table)
    with figure("paper", (8, 3)) as drawing:
        speed, fidelity = drawing.subplots(1, 2)
        for name, values in times.items():
            speed.loglog(SIZES, values, "o-", label=name)
            fidelity.semilogx(SIZES, [row["NRMSE, refit"] for row in table if row["engine"] == name], "o-")
        speed.set(xlabel="training rows", ylabel="µs a row, one thread")
        fidelity.set(xlabel="training rows", ylabel="NRMSE, refit protocol", ylim=(0, None))
        speed.legend(frameon=False)


def pretraining(count: int = 10_000) -> None:
    """The median of three seeds, since one run's luck is about as large as the effect."""
    train, test = split(speech(), count, 2000, 0)
    table = []
    for width, flag in product((64, 160, 384), ("--no-pretrain", "--pretrain")):
        runs = []
        for seed in range(3):
            options = "--effort", "quick", "--hidden", width, flag, "--seed", seed
            model = Model.load(trained(f"width-{width}{flag}-{seed}", train, *EXACT, *options)[0])
            errors = against(truths(model, count), model.embed(test, "dnn").embeddings)
            runs.append(errors | {"against Nyström": model.compare(test).nrmse})
        table.append({"width": width, "pretrained": "no" if "no" in flag else "yes", **medians(runs)})
    report("pretraining", table)


if __name__ == "__main__":
    run_parts(sizes, pretraining)
