"""Format 1 as format 2. Nothing else knows of format 1.

It stored a tree of {"record": a class's name, "fields": {...}} with one .npy file for each array, and the points in
the FAISS files that the manifest listed as "shards".
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.contents import Contents, RowContents
from eigenserve.bundle.format.search import LISTS
from eigenserve.bundle.manifest import Manifest
from eigenserve.bundle.parts import store
from eigenserve.bundle.probes import Probes
from eigenserve.engines.attachment import Edges, KnnRule
from eigenserve.search.building import build_index
from eigenserve.search.space import Space

_TAGS = {
    "Contents": "model",
    "Preprocessing": "affine",
    "Surroundings": "surroundings",
    "KnnRule": "knn",
    "MatchingRule": "matching",
    "Kernel": "kernel",
    "Barycentric": "barycentric",
    "Geodesic": "geodesic",
    "Screen": "screen",
    "Gate": "screen-and-search",
    "Texts": "texts",
    "Labels": "classes",
    "Catalog": "catalog",
    "Probes": "probes",
}
_NEIGHBORS, _RECALL = 32, 0.999  # above training's, to stay close to the answers that the bundle's own index gave
_CANDIDATES = 4  # for each neighbour. On data with hubs, which rows are weighed decides the answer.
_LOST = 500.0  # in the units of that screen's novelty, −2 log density


class _KnnRule(KnnRule):
    """A row weighs a fixed number of points by plain distance, and the far neighbours of its nearest."""

    def attach(self, index: Space, queries: Array) -> Edges:
        nearest = index.search(queries, _CANDIDATES * self.k + 2)
        found = self.surroundings.widened(index, queries, nearest, np.arange(len(queries)), nearest.ids[:, 0])
        return self._weighed(found, nearest.distances, self.surroundings.presence(found))


class _Probes(Probes):
    tolerance = 0.1  # they were answered by another search, which missed other neighbours than today's


def migrated(manifest: Manifest, folder: Path, *, mmap: bool) -> tuple[Manifest, dict[str, Array]]:
    """The manifest with its contents in format 2, and their tensors. The id and the files stay."""
    tensors = {name: _load(folder / name, mmap) for name in manifest.files if name.endswith(".npy")}
    model = _tagged(manifest.contents)
    model["encoding"] = _plain_encoding(model["preprocessing"], tensors)
    model["gate"]["screen"]["centres"] = _no_centres(model["gate"]["screen"], tensors)
    model["gate"]["lost"] = _LOST
    # The network's error bars are fractions of the RMS norm, so these coordinates keep the origin as their centre.
    model["spread"], model["centre"], tensors["centre"] = model.pop("norm"), "centre", np.zeros(manifest.dim)
    fields = manifest.model_dump()
    points = np.vstack([_indexed_points(folder / name) for name in fields.pop("shards")])
    lists = build_index(points, _NEIGHBORS, _RECALL).lists
    if model.pop("breadth") is None:  # its search was exact, and one missed candidate can change a matching's answer
        lists = replace(lists, probes=len(lists.centres))
    model["search"] = store(lists, [LISTS], tensors, "search.")
    return Manifest(**fields | {"contents": model}), tensors


def as_trained(manifest: Manifest, contents: Contents) -> Contents:
    """Any bundle's restored contents. Those of format 1 get back the behaviour that no later field holds."""
    if manifest.format_version != 1 or not isinstance(contents, RowContents):
        return contents
    rule = _KnnRule(**vars(contents.rule)) if isinstance(contents.rule, KnnRule) else contents.rule
    return replace(contents, rule=rule, probes=_Probes(**vars(contents.probes)))


def _no_centres(screen: dict[str, Any], tensors: dict[str, Array]) -> dict[str, Any]:
    """Its screen had no test of distance. One centre with a score of −∞ is the same."""
    tensors["centres.weights"] = np.zeros((tensors[screen["axes"]].shape[1], 1))
    tensors["centres.offsets"] = np.array([-np.inf])
    return {"tag": "centres", "weights": "centres.weights", "offsets": "centres.offsets", "scale": 0.0}


def _indexed_points(path: Path) -> Array:
    """FAISS trusts the file, so its checksum must have been checked."""
    points: Array = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC | faiss.IO_FLAG_READ_ONLY).reconstruct_n()
    return points


def _plain_encoding(preprocessing: dict[str, Any], tensors: dict[str, Array]) -> dict[str, Any]:
    """Every column was a number without gaps. The centre is the median, unless the rows were made unit vectors."""
    center, gain = tensors[preprocessing["center"]], tensors[preprocessing["gain"]]
    arrays = {"fill": center * (not preprocessing["unit"]), "had_gaps": np.zeros(len(gain), bool), "spreads": 1 / gain}
    tensors |= arrays
    return {"tag": "encoding", "categories": [], "indicator": 1.0, "sparse": False} | {name: name for name in arrays}


def _tagged(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return node["array"]
    tag = _TAGS.get(node["record"], node["record"])
    return {"tag": tag, **{name: _tagged(field) for name, field in node["fields"].items()}}


def _load(path: Path, mmap: bool) -> Array:
    array = np.asarray(np.load(path, mmap_mode="r" if mmap else None, allow_pickle=False))
    array.flags.writeable = False
    return array
