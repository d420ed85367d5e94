"""Scanning a sketch's codes with FAISS's 4-bit fast scan.

A point is ranked by its centroids' squared distance plus an offset of its own: half of what they leave out, less any
bonus. FAISS knows only distances, so the offset is spread over a few more parts, in which every query lies at 0.
"""

from typing import Any

import faiss
import numpy as np

from eigenserve.arrays import Array
from eigenserve.search.scanner import OneThread
from eigenserve.search.sketch import Sketch, off_axes

_BITS, _LEVELS = 4, 15
_OFFSET_PARTS = 8  # FAISS rounds every part's distances to one scale, so none should span much more than the others
_EXTREME = 0.001  # this share of the offsets is cut short at each end, to keep the others' precision
_ROUNDS = 8  # of k-means
_RESERVOIR = 13  # FAISS would choose its scan by the batch's size, and they break ties differently


class FastScan:
    def __init__(self, sketch: Sketch, bonus: Array | None, hidden: Array | None) -> None:
        """It passes over the points where `hidden` is true."""
        self._sketch, self._shown = sketch, None if hidden is None else np.flatnonzero(~hidden)
        offsets = (sketch.blur**2 + sketch.rest) / 2 - (0 if bonus is None else bonus)
        low, high = np.quantile(offsets, [_EXTREME, 1 - _EXTREME])
        step = (high - low) / (_LEVELS * _OFFSET_PARTS) or 1.0
        levels = np.rint((offsets.clip(low, high) - low) / step).astype(int)
        more = ((levels[:, None] + np.arange(_OFFSET_PARTS)) // _OFFSET_PARTS).astype(np.uint8)  # they sum to it
        codes = np.hstack([sketch.codes, more[:, ::2] | more[:, 1::2] << _BITS])

        centroids = np.pad(sketch.centroids, ((0, _OFFSET_PARTS), (0, 0), (0, 0)))
        centroids[-_OFFSET_PARTS:, :, 0] = np.sqrt((high > low) * step * np.arange(_LEVELS + 1))
        self._padded = len(centroids) * centroids.shape[2]
        plain = faiss.IndexPQ(self._padded, len(centroids), _BITS)
        faiss.copy_array_to_vector(centroids.ravel(), plain.pq.centroids)
        plain.is_trained = True
        plain.add_sa_codes(codes if self._shown is None else codes[self._shown])
        self._index = faiss.IndexPQFastScan(plain)
        self._index.implem, self._plain = _RESERVOIR, plain  # the index points into the plain one's codes

    def __call__(self, queries: Array, count: int) -> tuple[Array, Array]:
        """(queries, count) ids, best first, or −1 for a query too large to score; and each query's `off_axes`."""
        padded = np.zeros((len(queries), self._padded), np.float32)
        padded[:, : self._sketch.axes.shape[1]] = coordinates = self._sketch.coordinates(queries)
        scores, ids = np.empty((len(queries), count), np.float32), np.empty((len(queries), count), np.int64)
        with OneThread():
            self._index.search_c(len(ids), faiss.swig_ptr(padded), count, faiss.swig_ptr(scores), faiss.swig_ptr(ids))
        ids = ids if self._shown is None else np.where(ids < 0, ids, self._shown.take(ids))
        return ids, off_axes(queries, coordinates)


def quantised(coordinates: Array, sample: Array, parts: int) -> tuple[Array, Array, Array]:
    """A sketch's `centroids`, fitted on `sample`, and the `codes` and `blur` of `coordinates`."""
    quantiser: Any = faiss.ProductQuantizer(coordinates.shape[1], parts, _BITS)
    quantiser.cp.niter = _ROUNDS
    with OneThread():
        quantiser.train(sample)
        codes = quantiser.compute_codes(coordinates)
        blur = np.linalg.norm(coordinates - quantiser.decode(codes), axis=1)
    return faiss.vector_to_array(quantiser.centroids).reshape(parts, _LEVELS + 1, -1), codes, blur
