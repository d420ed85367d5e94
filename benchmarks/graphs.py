"""The user's own distances and graphs: labels and maps against the peers, withheld nodes, and a large graph.

python benchmarks/graphs.py [distances] [debian] [solvers] [large]
"""

import time
import warnings

import numpy as np
import pandas as pd
from data import CACHE, split_groups, split_speech
from given_data import dependencies, described, molecules, package_names, planted
from harness import EIGENSERVE, EXACT_ONLY, in_frame, measured, microseconds, report, run_parts, trained
from scipy.sparse import coo_array, csr_array, csr_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.manifold import SpectralEmbedding
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, kneighbors_graph

from eigenserve import Model
from eigenserve.arrays import rms
from eigenserve_train import GraphEmbedding

SOLVERS = "lobpcg", "amg"  # arpack factors the matrix, and does not finish at this size
NEAREST, NAMES = 10, 6000
DESCRIBED, WITHHELD = 20_000, 1000  # packages
DRAWS = 3  # of the withheld ones
SOLVED_NODES, LARGE_NODES, EDGES_EACH = 100_000, 1_000_000, 10


def nearest(distances: np.ndarray) -> np.ndarray:
    return np.argsort(distances + np.diag(np.full(len(distances), np.inf)), axis=1)[:, :NEAREST]


def kept(among: np.ndarray, places: np.ndarray) -> float:
    """The share of a row's ten nearest on the map that are as near as its true tenth."""
    on_map = nearest(np.linalg.norm(places[:, None] - places, axis=2))
    reach = np.take_along_axis(among, nearest(among)[:, -1:], axis=1)
    return float(np.mean(np.take_along_axis(among, on_map, axis=1) <= reach))


def distances() -> None:
    """Over five folds of whole groups. The maps are of the first fold's training rows."""
    from umap import UMAP

    sets = {
        "package names, edit distance: accuracy": (*package_names(NAMES), KNeighborsClassifier, accuracy_score),
        "molecules, Jaccard: R²": (*molecules(), KNeighborsRegressor, r2_score),
    }
    table = []
    for name, (every, labels, groups, peer, score) in sets.items():
        ours, theirs, maps = np.empty_like(labels), np.empty_like(labels), {}
        for known, new in GroupKFold(5, shuffle=True, random_state=0).split(every, groups=groups):
            among, beside = every[np.ix_(known, known)], every[np.ix_(new, known)]
            fitted = GraphEmbedding(metric="precomputed", map=not maps).fit(among, labels[known])
            ours[new] = fitted.predict(beside)
            theirs[new] = peer(NEAREST, metric="precomputed").fit(among, labels[known]).predict(beside)
            if not maps:
                umap = UMAP(metric="precomputed", random_state=0).fit_transform(among)
                maps = {"the map keeps": kept(among, fitted.model_.map), "umap-learn's": kept(among, umap)}
        table.append({"data": name, "labels": score(labels, ours), "10-NN": score(labels, theirs), **maps})
    report("given-distances", table)


def symmetric(edges: np.ndarray, size: int) -> csr_array:
    listed = coo_array((np.ones(len(edges)), edges.T.astype(np.int32)), shape=(size, size)).tocsr()
    return listed.maximum(listed.T)


def largest_component(graph: csr_array) -> np.ndarray:
    component = connected_components(graph)[1]
    return np.flatnonzero(component == np.bincount(component).argmax())


def debian() -> None:
    """Whole source packages are withheld. The truth is a refit with them, in the first fit's frame."""
    made = dependencies()
    graph, sources = symmetric(made["edges"], len(made["name"])), np.unique(made["source"], return_inverse=True)[1]
    joined, sections = largest_component(graph), made["section"]
    report("given-debian", [line for seed in range(DRAWS) for line in drawn(graph, joined, sources, sections, seed)])


def drawn(graph: csr_array, joined: np.ndarray, sources: np.ndarray, sections: np.ndarray, seed: int) -> list[dict]:
    """One draw of withheld packages. Only the first is also placed from the descriptions."""
    known, new = (joined[rows] for rows in split_groups(sources[joined], len(joined) - 2 * WITHHELD, WITHHELD, seed))
    known = known[largest_component(graph[known][:, known])]
    among, beside = graph[known][:, known], graph[new][:, known]
    by_edges = GraphEmbedding(metric="affinity").fit(among, sections[known]).model_
    refit = GraphEmbedding(20, metric="affinity").fit_transform(graph[both := np.append(known, new)][:, both])
    truth, linked = in_frame(refit, by_edges.coordinates)[len(known) :], beside.sum(axis=1) > 0

    def line(way: str, model: Model, given, engine: str, exact: np.ndarray) -> dict:
        placed = model.embed(given, engine)
        errors = np.linalg.norm(placed.embeddings - exact[linked], axis=1) / model.spread
        singly = given if isinstance(given, np.ndarray) else [dict.fromkeys(map(str, row.indices), 1) for row in given]
        return {
            "placed by": way,
            "median error": np.median(errors),
            "RMS error": rms(np.minimum(errors, 1)),
            "as stated": rms(placed.expected_error),
            "outliers": f"{placed.outlier.mean():.1%}",
            "section right": np.mean(model.predict(given, false_alarms=0).predicted == sections[new[linked]]),
            "one row, µs": microseconds(lambda row: model.embed(row, engine), singly, 1),
        }

    from_edges = line(f"its edges, draw {seed + 1}", by_edges, beside[linked], "nystrom", truth)
    if seed:
        return [from_edges]
    rows = np.sort(np.random.default_rng(0).choice(len(known), DESCRIBED, replace=False))
    edges = pd.DataFrame(np.column_stack(among.nonzero()), columns=["source", "target"]).query("source < target")
    columns = pd.DataFrame(described(known[rows]), rows)
    by_text = GraphEmbedding(scale="none", effort="normal").fit(columns, sections[known[rows]], edges=edges).model_
    frame = np.linalg.lstsq(np.c_[by_edges.coordinates[rows], np.ones(len(rows))], by_text.coordinates)[0]
    texts, in_text = described(new)[linked], np.c_[truth, np.ones(len(truth))] @ frame
    guess = np.linalg.norm(in_text[linked] - np.median(by_text.coordinates, axis=0), axis=1) / by_text.spread
    return [
        line("its description, by the network", by_text, texts, "dnn", in_text),
        line("its description, by Nyström", by_text, texts, "nystrom", in_text),
        {"placed by": "always the median place", "median error": np.median(guess), "RMS error": rms(guess.clip(0, 1))},
        from_edges,
    ]


def solvers() -> None:
    """`fit` in one process, with ten coordinates. Ours includes the error bars, the p-values and the bundle."""
    frames = split_speech(SOLVED_NODES, 0, 0)[0]
    near, made = kneighbors_graph(frames, EDGES_EACH, n_jobs=-1), dependencies()
    graphs = {
        "planted communities": symmetric(planted(SOLVED_NODES, EDGES_EACH * SOLVED_NODES), SOLVED_NODES),
        "speech frames' neighbours": csr_array(near.maximum(near.T)),
        "Debian's dependencies": symmetric(made["edges"], len(made["name"])),
    }
    table = []
    for name, graph in graphs.items():
        graph = graph[main := largest_component(graph)][:, main]
        fits = {"eigenserve": GraphEmbedding(metric="affinity", textbook=True)}
        fits |= {each: SpectralEmbedding(10, affinity="precomputed", eigen_solver=each) for each in SOLVERS}
        if name.startswith("Debian"):
            del fits["amg"]  # its hierarchy fills in around the hubs, and it takes minutes
        seconds = {}
        for tool, estimator in fits.items():
            start = time.perf_counter()
            estimator.fit(csr_matrix(graph))
            seconds[f"{tool}, s"] = time.perf_counter() - start
        ours, *theirs = seconds.values()
        table.append(
            {"graph": name, "nodes": graph.shape[0], "edges": graph.nnz // 2, **seconds, "ratio": min(theirs) / ours}
        )
    report("given-solvers", table)


def large() -> None:
    """The whole command, from a CSV file with text for ids."""
    edges = planted(LARGE_NODES, EDGES_EACH * LARGE_NODES)
    with (path := CACHE / "planted.csv").open("w") as file:
        file.write("source,target\n")
        file.writelines(f"n{one},n{other}\n" for one, other in edges.tolist())
    run = measured([*EIGENSERVE, "train", path, "--input", "edges", "-o", CACHE / "planted"])
    path.unlink()
    model, (frames, new) = Model.load(CACHE / "planted"), split_speech(100_000, 2000, 0)
    nodes = [{f"n{at}": 1 for at in ids} for ids in edges[: 2000 * 2 * EDGES_EACH, 0].reshape(2000, -1).tolist()]
    speech = Model.load(trained("exact", frames, *EXACT_ONLY)[0])
    row = {"nodes": model.manifest.rows, "edges": model.manifest.graph["edges"], "seconds": run.seconds}
    row |= {name: run.stages[name] for name in ("read", "embedding", "map")} | {"peak GB": run.peak_gb}
    row["a node of 20 edges, µs"] = microseconds(model.embed, nodes, 1)
    row["a speech frame by Nyström, µs"] = microseconds(speech.embed, new, 1)
    report("given-large", [row])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(distances, debian, solvers, large)
