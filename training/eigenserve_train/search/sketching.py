"""Choosing a sketch: the one that finds a sample's true neighbours at the least cost, if it rivals the lists."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.cpus import available_cpus
from eigenserve.search.fast_scan import FastScan, quantised
from eigenserve.search.index import is_blurred
from eigenserve.search.lists import InvertedLists
from eigenserve.search.scanner import distances
from eigenserve.search.sketch import AXIS_LENGTH, Sketch, off_axes, on_axes, values_read
from eigenserve_train.data.pca import principal_axes

RECALL = 0.997
"""A sketch's candidates hold this share of the sample's true neighbours. More cost little."""
TIE = 1 + 1e-5
"""Recall is judged by distance, so that one of several tied rows is as good as another."""

_PARTS = 64, 128, 256  # each is tried with one coordinate in a part, and with two
_SEARCHED_WIDER = 1.5  # Nyström often needs so many times the usual lists, and may then gain from a sketch alone
_LEAST_ROWS = 5000  # fewer are scanned about as quickly, and the trial refits would each pay for a sketch
_DEEPEST = 1024  # candidates
_FITTED_ROWS, _CENTROID_ROWS = 4096, 2048  # for the axes, and for each part's 16 centroids


def choose_sketch(lists: InvertedLists, queries: Array, truth: Array, seed: int) -> Sketch | None:
    """`queries` are some of the points, and `truth` the distances to their nearest, from themselves on."""
    points, best, least = lists.points, None, _SEARCHED_WIDER * lists.cost
    size, width = points.shape

    def promising(parts: int) -> bool:
        return parts <= width and values_read(parts, size, width, 2 * truth.shape[1]) < least

    if size <= _LEAST_ROWS or not promising(_PARTS[0]):
        return None
    fitted = np.random.default_rng(seed).permutation(size)[:_FITTED_ROWS]
    principal = principal_axes(points[fitted], 2 * _PARTS[-1], seed)[0]

    def tried(axes: Array, parts: int) -> tuple[float, Sketch]:
        mixing = np.linalg.qr(np.random.default_rng([seed, parts]).standard_normal((axes.shape[1],) * 2))[0]
        sketch = _sketch(points, np.rint(AXIS_LENGTH * axes @ mixing), parts, fitted[:_CENTROID_ROWS])
        ids, rest = FastScan(sketch, None, None)(queries, _DEEPEST)
        found = distances(points, queries, ids)
        blurred = is_blurred(sketch, ids[:, :1], rest[:, None], found)
        sketch = replace(sketch, depths=_depths(found, blurred, truth))
        if (depth := sketch.depth(truth.shape[1] - 1)) >= _DEEPEST:
            return np.inf, sketch
        return values_read(parts, size, width, depth) + lists.cost * blurred[:, depth - 1].mean(), sketch

    for parts in filter(promising, _PARTS):
        shapes = [principal[:, :count] for count in (parts, 2 * parts) if count <= width]
        with ThreadPoolExecutor(available_cpus()) as pool:
            for cost, sketch in pool.map(tried, shapes, [parts] * len(shapes)):
                if cost < least:
                    best, least = sketch, cost
    return best


def _sketch(points: Array, axes: Array, parts: int, fitted: Array) -> Sketch:
    axes = axes.astype(np.float32)
    coordinates = np.vstack([on_axes(points[part], axes) for part in spans(len(points), _FITTED_ROWS)])
    rest = off_axes(points, coordinates)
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
