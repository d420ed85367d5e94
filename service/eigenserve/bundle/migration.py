"""Opening a bundle of format 1 as one of the current format, in memory. Nothing else knows of format 1.

It stored a tree of {"record": a class's name, "fields": {...}} with one .npy file for each array, and the shards'
regions in a file that the tree did not mention.
"""

from pathlib import Path
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.manifest import Manifest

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
_REGIONS = "cells.npy"  # (shards, axes + 1): each region's centre, then its offset


def migrated(manifest: Manifest, folder: Path, *, mmap: bool) -> tuple[Manifest, dict[str, Array]]:
    """The manifest with its contents in the current schema, and their tensors. The id and the files stay."""
    tensors = {name: _load(folder / name, mmap) for name in manifest.files if name.endswith(".npy")}
    model = _tagged(manifest.contents)

    # The network's error bars are fractions of the RMS norm, so these coordinates keep the origin as their centre.
    model["spread"], model["centre"], tensors["centre"] = model.pop("norm"), "centre", np.zeros(manifest.dim)
    if _REGIONS in tensors:
        tensors["centres"], tensors["offsets"] = tensors[_REGIONS][:, :-1], tensors[_REGIONS][:, -1]
        model["regions"] = {"tag": "regions", "centres": "centres", "offsets": "offsets"}
    return manifest.model_copy(update={"contents": model}), tensors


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
