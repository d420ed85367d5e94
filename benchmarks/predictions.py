"""Predicting labels, with and without `--supervised`: how well, how honestly, and at what cost."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import rtables
import servers
from compare import installed
from data import CACHE, fashion
from harness import EIGENSERVE, HERE, importing, measured, microseconds, report, run_parts
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from texts import descriptions

from eigenserve import Model
from eigenserve_train import GraphEmbedding

RELEASE = "55df6dc"  # 0.3.0
TEXTS, FOLDS, PRECISION, BINS, ROUNDS = 22_000, 4, 0.95, 10, 5
ROUTED = "routed at 95% precision"
FLAGS = {"eigenserve": False, "`--supervised`": True}


def judged(probabilities: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Every row counts, flagged or not. `truth` holds positions among the classes."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    precise = np.cumsum(right[np.argsort(-confidence)]) >= PRECISION * np.arange(1, len(right) + 1)
    bins = np.minimum(BINS * confidence, BINS - 1).astype(int)
    return {
        "accuracy": right.mean(),
        ROUTED: np.flatnonzero(precise).max(initial=-1) / len(right) + 1 / len(right),
        "calibration error": np.abs(np.bincount(bins, confidence - right)).sum() / len(right),
    }


def text() -> None:
    made = descriptions(TEXTS)
    rows, sections, sources = made["vectors"], np.unique(made["section"], return_inverse=True)[1], made["source"]
    tools = {f"logistic regression, C = {c}": (LogisticRegression(C=c, max_iter=500), False) for c in (1, 10, 100)}
    for name, flag in FLAGS.items():
        ours = GraphEmbedding(supervised=flag, network=False)
        tools |= {name: (ours, False), f"{name}, `--group`": (ours, True)}
    table, folds = [], list(GroupKFold(FOLDS, shuffle=True, random_state=0).split(rows, groups=sources))
    for name, (tool, told) in tools.items():
        probabilities = np.zeros((len(rows), sections.max() + 1))
        for known, new in folds:
            # As text, since so many numbered classes could be taken for a measurement.
            tool.fit(
                rows[known], np.char.add("s", sections[known].astype(str)), **{"groups": sources[known]} if told else {}
            )
            probabilities[np.ix_(new, [int(each[1:]) for each in tool.classes_])] = tool.predict_proba(rows[new])
        routed = sorted(judged(probabilities[new], sections[new])[ROUTED] for _, new in folds)
        table.append(
            {
                "text": name,
                **judged(probabilities, sections),
                "routed, in each fold": ", ".join(map("{:.2f}".format, routed)),
            }
        )
        print(table[-1], flush=True)
    report("text-labels", table)


def images() -> None:
    pixels, labels = fashion()
    known, new, truth = pixels[:60_000], pixels[60_000:], labels[60_000:]

    def by_ten(reference: np.ndarray, placed: np.ndarray) -> float:
        return KNeighborsClassifier(10).fit(reference, labels[:60_000]).score(placed, truth)

    table, coordinates = [], "10-NN in the coordinates"
    for name, flag in FLAGS.items():
        fitted = GraphEmbedding(10, pca=64, supervised=flag).fit(known, labels[:60_000])
        scores = judged(fitted.predict_proba(new), truth)
        table.append({"Fashion": name, **scores, coordinates: by_ten(fitted.embedding_, fitted.transform(new))})
    if not (cached := CACHE / "supervised-umap.npz").exists():
        from umap import UMAP

        axes = PCA(64, random_state=0).fit(known)
        peer = UMAP(n_components=10).fit(axes.transform(known), labels[:60_000].astype(int))
        np.savez(cached, known=peer.embedding_, new=peer.transform(axes.transform(new)))
    table.append({"Fashion": "umap-learn, supervised", coordinates: by_ten(*np.load(cached).values())})
    report("fashion-labels", [*table, {"Fashion": "the 784 pixels", coordinates: by_ten(known, new)}])


def labelled_files() -> Iterator[tuple[str, Path, list[str], pd.DataFrame]]:
    """Each one's name, the file, its options and some new rows."""
    for name in "ISLR/Carseats", "modeldata/mlc_churn", "modeldata/lending_club":
        (table := rtables.load(name)).known.to_csv(path := CACHE / "labelled.csv", index=False)
        yield name, path, ["--label", table.label], table.new.drop(columns=table.label).dropna()
    made, (pixels, labels) = descriptions(TEXTS), fashion()
    for name, rows, label, count in (
        ("text", made["vectors"], made["section"], 20_000),
        ("Fashion's 64 axes", PCA(64, random_state=0).fit_transform(pixels), labels, 60_000),
    ):
        frame = pd.DataFrame(rows).add_prefix("x")
        frame.assign(label=label)[:count].to_parquet(path := CACHE / "labelled.parquet")
        yield name, path, ["--label", "label"], frame[count:]


def cost() -> None:
    """Whole default runs, and one row at a time over HTTP on one core, in alternating rounds."""
    released, table = installed(RELEASE), []
    sides = (released, [], "/neighbors"), (HERE, [], "/predict"), (HERE, ["--supervised"], "/predict")
    for name, path, options, new in labelled_files():
        bodies = np.array([json.dumps({"inputs": [row]}).encode() for row in new[:500].to_dict("records")], object)
        runs, asks = [], []
        with ExitStack() as stack:
            for at, (code, flags, _) in enumerate(sides):
                quick = ["--effort", "quick"] if code is released else []  # its /neighbors does not need a good network
                command = *EIGENSERVE, "train", path, "-o", CACHE / f"labelled-{at}", *options, *flags, *quick
                runs.append(measured(command, env=importing(code)).seconds)
            for at, (code, _, route) in enumerate(sides):
                server = stack.enter_context(
                    servers.eigenserve(CACHE / f"labelled-{at}", PYTHONPATH=importing(code)["PYTHONPATH"])
                )
                link = stack.enter_context(closing(HTTPConnection(urlsplit(server.url).netloc)))
                asks.append(lambda one, link=link, route=route: post(link, route, one[0]))
            times = np.median([[microseconds(ask, bodies, 1) for ask in asks] for _ in range(ROUNDS)], axis=0)
        form = Model.load(CACHE / "labelled-2").info()["fidelity"]["distance"]["form"]
        table.append(
            {"data": name, "form": form, "training, s": runs[1], "with the flag": runs[2]}
            | dict(zip(("0.3.0's `/neighbors`, µs", "`/predict`", "`/predict` with the flag"), times, strict=True))
        )
        print(table[-1], flush=True)
    report("prediction-cost", table)


def post(link: HTTPConnection, route: str, body: bytes) -> None:
    link.request("POST", route, body)
    if (answer := link.getresponse()).read() and answer.status != 200:
        raise SystemExit(f"{route} answered {answer.status}")


if __name__ == "__main__":
    run_parts(text, images, cost)
