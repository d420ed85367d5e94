"""The kind of experiment in Jansen, Sell and Lyzinski (2017), on speech with k = 15 and 30 dimensions."""

from collections.abc import Callable

import numpy as np
from harness import MOST_FRAMES, PAPER, figure, microseconds, quick_model, report, truth
from scipy.spatial import KDTree

from eigenserve import Model
from eigenserve.arrays import nrmse

SIZES = 1000, 10_000, 100_000, MOST_FRAMES
TEST_ROWS = 500  # or 2% of the training rows if that is fewer, so that the refit stays close to the fit


def tree_nystrom(model: Model, train: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The paper's baseline: a Gaussian kernel on the nearest rows of a k-d tree, normalised as it must be."""
    tree, values = KDTree(train), model.coordinates / np.array(model.manifest.graph["spectrum"])

    def extend(rows: np.ndarray) -> np.ndarray:
        distances, ids = tree.query(rows, model.manifest.settings["neighbors"])
        weights = np.exp(-((distances / distances[:, -1:]) ** 2))
        return np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), values[ids])

    return extend


def main() -> None:
    table = []
    for count in SIZES:
        bundle, _, train, test = quick_model(count)
        model, judged = Model.load(bundle, threads=1), test[: min(TEST_ROWS, count // 50)]
        engines = {
            "network": lambda rows, model=model: model.embed(rows, "dnn").embeddings,
            "Nyström": lambda rows, model=model: model.nystrom.place(model.checked(rows)).embeddings,
            "k-d tree Nyström": tree_nystrom(model, train),
        }
        exact = truth(model, f"quick-{count}-refit", [train, judged], 40, *PAPER)
        times = {name: microseconds(place, test) for name, place in engines.items()}
        for name, place in engines.items():
            speed = {"µs a row": times[name], "× the network": times[name] / times["network"]}
            table.append({"rows": count, "engine": name, "NRMSE": nrmse(place(judged), exact), **speed})
    report("paper", table)
    with figure("paper", (8, 3)) as drawing:
        speed, fidelity = drawing.subplots(1, 2)
        for name in engines:
            speed.loglog(SIZES, [row["µs a row"] for row in table if row["engine"] == name], "o-", label=name)
            fidelity.semilogx(SIZES, [row["NRMSE"] for row in table if row["engine"] == name], "o-")
        speed.set(xlabel="training rows", ylabel="µs a row, one thread")
        fidelity.set(xlabel="training rows", ylabel="NRMSE against a refit", ylim=(0, None))
        speed.legend(frameon=False)


if __name__ == "__main__":
    main()
