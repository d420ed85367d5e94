"""Where the components of a graph go, and how much room each has there."""

import numpy as np
import scipy  # loads scipy.spatial, which is slow to import, on first use

from eigenserve.arrays import Array, squared_norms
from eigenserve.inputs.preprocessing import unit_length
from eigenserve.search.index import Index
from eigenserve_train.data.pca import signs

ROOM = 1 / 3
"""A component may reach this share of the way to the nearest other, so that two never touch."""

_CENTROID_SAMPLE = 2000  # rows that a component's centre is the mean of
_ANCHORS = 10  # rows of the mainland that an island is placed among
_OFFSHORE = 1.5  # times the mainland's RMS radius
_LEAST_GAP, _PUSHES = 0.5, 50  # of the spacing on an even grid, and the rounds that try to reach it


def contrasts(index: Index | None, members: list[Array], shares: Array, dim: int, seed: int) -> Array:
    """(components, up to `dim`): orthonormal coordinates for μ = 1, which are constant on each component.

    Any basis is exact. This one starts with the principal axes of the components' centres, so that even a few
    coordinates lay many components out as they lie in the input. Without an `index`, the order is random.
    """
    if len(shares) == 1:
        return np.empty((1, 0))
    root, random = np.sqrt(shares)[:, None], np.random.default_rng(seed)
    if index:
        centres = np.stack(
            [index.points(ids[:: 1 + len(ids) // _CENTROID_SAMPLE]).mean(0, np.float64) for ids in members]
        )
    else:
        centres = random.standard_normal((len(shares), dim))

    def orthonormal(columns: Array) -> Array:
        return np.asarray(np.linalg.qr(np.hstack([root, columns]))[0][:, 1 : dim + 1] / root)

    axes = np.linalg.svd(root * (centres - shares @ centres), full_matrices=False)[0]
    places = orthonormal(np.hstack([axes[:, :dim], random.standard_normal((len(shares), dim))]))
    if len(shares) > dim + 1:
        places = orthonormal(root * _uncrowded(places, random))
    return np.asarray(places * signs(places))


def _uncrowded(places: Array, random: np.random.Generator) -> Array:
    """Too few axes can put two components on one spot. Such pairs are pushed apart."""
    gap = _LEAST_GAP * len(places) ** (-1 / places.shape[1])
    for _ in range(_PUSHES):
        distances, nearest = (found[:, 1] for found in scipy.spatial.KDTree(places).query(places, 2))
        if distances.min() >= gap:
            break
        away = places - places[nearest] + random.normal(scale=gap / _PUSHES, size=places.shape)
        places = places + away * (gap / 2 * (distances < gap) / np.sqrt(squared_norms(away)))[:, None]
    return places


def island_places(index: Index | None, islands: list[Array], mainland: Array, vectors: Array, seed: int) -> Array:
    """(islands, dim). Without an `index`, nothing says where they belong, so they lie around the mainland."""
    if index:
        return np.array([_place_beside(index, island, mainland, vectors) for island in islands])
    directions = unit_length(np.random.default_rng(seed).standard_normal((len(islands), vectors.shape[1])))
    return np.asarray(directions * _OFFSHORE * np.sqrt(squared_norms(vectors[mainland]).mean()))


def _place_beside(index: Index, island: Array, mainland: Array, vectors: Array) -> Array:
    """Among the mainland's rows that are nearest to the island's centre, and nearer to the nearer ones."""
    centre, k = index.points(island).mean(axis=0, keepdims=True), len(island) + _ANCHORS
    while np.count_nonzero(ashore := mainland[(found := index.search(centre, k)).ids[0]]) < _ANCHORS and k < index.size:
        k *= 4
    ids, distances = found.ids[0][ashore][:_ANCHORS], found.distances[0][ashore][:_ANCHORS].astype(np.float64)
    return np.asarray(np.average(vectors[ids], axis=0, weights=1 / (distances + np.finfo(np.float32).tiny)))


def room_around(vectors: Array, collapsed: list[Array], placed: Array) -> Array:
    """The radius that each `collapsed` component may take, among the rows of the mask `placed`."""
    counted = placed.copy()
    for rows in collapsed:
        counted[rows[1:]] = False
    tree = scipy.spatial.KDTree(vectors[counted], balanced_tree=False)
    return np.asarray(ROOM * tree.query(vectors[[rows[0] for rows in collapsed]], 2)[0][:, 1])
