"""The docs' pictures of each graph and method, and the rotating-object experiment of Jebara, Shaw and Shchogolev.

python benchmarks/gallery.py [gallery] [ring]
"""

from typing import Any

import numpy as np
from harness import figure, report, run_parts
from scipy import ndimage
from sklearn.datasets import load_digits, load_sample_image, make_swiss_roll
from sklearn.neighbors import kneighbors_graph

from eigenserve_train import GraphEmbedding, b_matching
from eigenserve_train.graphs import GRAPHS
from eigenserve_train.methods import METHODS

VIEWS, DEGREE, SEEDS, ROUNDS = 100, 4, 5, 2
ACROSS = 5
"""An edge between views that are more than this many steps apart cuts across the ring."""


def embed(rows: np.ndarray, neighbors: int, **options: Any) -> np.ndarray:
    return GraphEmbedding(2, neighbors, network=False, **options).fit(rows).embedding_


def gallery() -> None:
    sets = {
        "Swiss roll": (*make_swiss_roll(2000, random_state=0), "viridis"),
        "digits": (*load_digits(return_X_y=True), "tab10"),
    }
    with figure("gallery", (10, 7.6)) as drawing:
        lines = iter(drawing.subplots(len(sets) * len(GRAPHS), len(METHODS)))
        for name, (rows, colours, palette) in sets.items():
            for graph in GRAPHS:
                for axes, method in zip(line := next(lines), METHODS, strict=True):
                    axes.scatter(
                        *embed(rows, 12, graph=graph, method=method).T, c=colours, cmap=palette, s=2, linewidths=0
                    )
                    axes.set(title=method, xticks=[], yticks=[])
                line[0].set(ylabel=f"{name}, {graph}")


def views(seed: int) -> np.ndarray:
    """A photograph turned full circle. Noise that differs by view makes the cleanest views into hubs."""
    photograph = load_sample_image("china.jpg").mean(axis=2)[20:404, 128:512].reshape(48, 8, 48, 8).mean(axis=(1, 3))
    disc = np.hypot(*(np.indices((48, 48)) - 23.5)) < 23
    clean = np.stack([ndimage.rotate(photograph, 360 * at / VIEWS, reshape=False)[disc] for at in range(VIEWS)])
    random = np.random.default_rng(seed)
    return clean + random.normal(size=clean.shape) * clean.std() * random.uniform(0.1, 1, (VIEWS, 1))


def off_circle(places: np.ndarray) -> float:
    """NRMSE from the best circle with the views evenly spaced on it, in their true order."""
    points, circle = (places - places.mean(axis=0)) @ [1, 1j], np.exp(2j * np.pi * np.arange(VIEWS) / VIEWS)
    return float(
        np.sqrt(1 - max(abs(points @ circle), abs(points @ circle.conj())) ** 2 / VIEWS / np.vdot(points, points).real)
    )


def ring() -> None:
    options = {"kNN": {}, "b-matching": {"graph": "bmatching"}}
    options[f"b-matching, {ROUNDS} rounds of alternation"] = {
        "graph": "bmatching",
        "method_options": {"rounds": ROUNDS},
    }
    across, errors, shown = {name: [] for name in options}, {name: [] for name in options}, {}
    for seed in range(SEEDS):
        rows = views(seed)
        chosen = kneighbors_graph(rows, DEGREE)
        edges = {
            "kNN": np.argwhere((chosen + chosen.T).toarray()),
            "b-matching": np.argwhere(b_matching(rows, DEGREE).adjacency.toarray()),
        }
        for name, given in options.items():
            errors[name].append(off_circle(places := embed(rows, DEGREE, method="sde", **given)))
            if name in edges:
                steps = np.abs(np.diff(edges[name]))
                across[name].append(np.mean(np.minimum(steps, VIEWS - steps) > ACROSS))
                shown.setdefault(name, (places, edges[name]))
    table = [
        {
            "graph": name,
            "edges across the ring": f"{np.mean(across[name]):.1%}" if across[name] else "",
            "SDE's NRMSE from a circle": float(np.mean(errors[name])),
            "worst seed": max(errors[name]),
        }
        for name in options
    ]
    report("ring", table)
    with figure("ring", (7, 3.5)) as drawing:
        for axes, (name, (places, joined)) in zip(drawing.subplots(1, 2), shown.items(), strict=True):
            axes.plot(*places[joined].T, color="#b9bfca", linewidth=0.5, zorder=0)
            axes.scatter(*places.T, c=np.arange(VIEWS), cmap="hsv", s=16)
            axes.set(title=name, aspect="equal")
            axes.axis("off")


if __name__ == "__main__":
    run_parts(gallery, ring)
