"""As in Jansen, Sell and Lyzinski (2017): models of ever larger samples, against the embedding of all the rows."""

from collections.abc import Callable

import numpy as np
from data import split_speech
from harness import MOST_FRAMES, PAPER, QUICK, figure, in_frame, microseconds, refit, report, trained
from scipy.spatial import KDTree

from eigenserve import Model
from eigenserve.arrays import nrmse

SIZES = 1000, 10_000, 100_000, MOST_FRAMES
TEST_ROWS = 2000
SPANNED = 40  # dimensions of the large embedding, since a sample's last eigenvectors trade places with the next


def tree_nystrom(model: Model, train: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The paper's baseline: a Gaussian kernel on the nearest rows of a k-d tree, normalised as it must be."""
    tree, values = KDTree(train), model.coordinates / np.array(model.manifest.graph["spectrum"])

    def extend(rows: np.ndarray) -> np.ndarray:
        distances, ids = tree.query(rows, model.manifest.settings["neighbors"])
        weights = np.exp(-((distances / distances[:, -1:]) ** 2))
        return np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), values[ids])

    return extend


def main() -> None:
    (every, test), table = split_speech(MOST_FRAMES, TEST_ROWS, 0), []
    large = refit("paper-truth", [every, test], SPANNED, *PAPER)
    for count in SIZES:
        ids = np.sort(np.random.default_rng(0).permutation(len(every))[:count])
        model = Model.load(trained(f"paper-{count}", every[ids], *QUICK)[0], threads=1)
        engines = {
            "network": lambda rows, model=model: model.embed(rows, "dnn").embeddings,
            "Nyström": lambda rows, model=model: model.embed(rows, "nystrom").embeddings,
            "k-d tree Nyström": tree_nystrom(model, every[ids]),
        }
        exact = in_frame(np.vstack([large[ids], large[len(every) :]]), model.coordinates)[count:]
        times = {name: microseconds(place, test) for name, place in engines.items()}
        for name, place in engines.items():
            speed = {"µs a row": times[name], "× the network": times[name] / times["network"]}
            table.append({"rows": count, "engine": name, "NRMSE": nrmse(place(test), exact), **speed})
    report("paper", table)
    with figure("paper", (8, 3)) as drawing:
        speed, fidelity = drawing.subplots(1, 2)
        for name in engines:
            speed.loglog(SIZES, [row["µs a row"] for row in table if row["engine"] == name], "o-", label=name)
            fidelity.semilogx(SIZES, [row["NRMSE"] for row in table if row["engine"] == name], "o-")
        speed.set(xlabel="training rows", ylabel="µs a row, one thread")
        fidelity.set(xlabel="training rows", ylabel="NRMSE from the large embedding", ylim=(0, None))
        speed.legend(frameon=False)


if __name__ == "__main__":
    main()
