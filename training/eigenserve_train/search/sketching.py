"""Choosing a sketch: the one that finds a sample's true neighbours for the fewest bytes read, if it beats the lists."""

from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.search.building import EXHAUSTIVE_ROWS
from eigenserve.search.fast_scan import FastScan, quantised
from eigenserve.search.index import is_blurred
from eigenserve.search.lists import InvertedLists
from eigenserve.search.scanner import distances
from eigenserve.search.sketch import AXIS_LENGTH, Sketch, on_axes, values_read
from eigenserve_train.data.pca import principal_axes

RECALL = 0.997
"""A sketch's candidates hold this share of the sample's true neighbours. More cost little."""
TIE = 1 + 1e-5
"""Recall is judged by distance, so that one of several tied rows is as good as another."""

_SHAPES = (128, 64), (256, 64), (384, 96), (256, 128), (512, 128), (768, 192), (512, 256)  # coordinates, parts
_SAVING = 2  # times fewer bytes than the lists, which a large batch scans twice as fast
_DEEPEST = 1024  # candidates
_FITTED_ROWS, _CENTROID_ROWS = 4096, 2048  # for the axes, and for each part's 16 centroids


def choose_sketch(lists: InvertedLists, queries: Array, truth: Array, seed: int) -> Sketch | None:
    """`queries` are some of the points, and `truth` the distances to their nearest, from themselves on."""
    points, best, least = lists.points, None, lists.cost / _SAVING
    (size, width), random = points.shape, np.random.default_rng(seed)

    def cost(parts: int, candidates: int) -> int:
        return values_read(parts, size, width, candidates)

    def promising(shape: tuple[int, int]) -> bool:
        return shape[0] <= width and cost(shape[1], 2 * truth.shape[1]) < least

    if size <= EXHAUSTIVE_ROWS or not promising(_SHAPES[0]):
        return None
    fitted = random.permutation(size)[:_FITTED_ROWS]
    principal = principal_axes(points[fitted], max(_SHAPES)[0], seed)[0]
    for count, parts in filter(promising, _SHAPES):
        mixed = principal[:, :count] @ np.linalg.qr(random.standard_normal((count, count)))[0]
        sketch = _sketch(points, np.rint(AXIS_LENGTH * mixed), parts, fitted[:_CENTROID_ROWS])
        ids = FastScan(sketch, None, None)(queries, _DEEPEST)
        found = distances(points, queries, ids)
        blurred = is_blurred(sketch, ids[:, :1], found)
        sketch = replace(sketch, depths=_depths(found, blurred, truth))
        if (depth := sketch.depth(truth.shape[1] - 1)) < _DEEPEST:
            total = cost(parts, depth) + lists.cost * blurred[:, depth - 1].mean()
            if total < least:
                best, least = sketch, total
    return best


def _sketch(points: Array, axes: Array, parts: int, fitted: Array) -> Sketch:
    axes = axes.astype(np.float32)
    coordinates = np.vstack([on_axes(points[part], axes) for part in spans(len(points), _FITTED_ROWS)])
    rest = np.maximum(squared_norms(points) - squared_norms(coordinates), 0)
    return Sketch(axes.astype(np.int16), *quantised(coordinates, coordinates[fitted], parts), rest, np.empty(0, int))


def _depths(found: Array, blurred: Array, truth: Array) -> Array:
    """For each k, the fewest of the candidates `found` that hold `RECALL` of the k nearest other points.

    Where a scan that deep is `blurred`, the lists find them instead.
    """
    depths = []
    for k in range(1, truth.shape[1]):
        held = np.minimum(np.cumsum(found <= TIE * truth[:, k, None], axis=1) - 1, k)
        short = np.where(blurred, k, held).mean(axis=0) < RECALL * k
        depths.append(2 + np.flatnonzero(short).max(initial=0))
    return np.maximum.accumulate(depths)
