"""Scanning a query's nearest inverted lists with FAISS, on compact copies of the points.

A point is kept as its offset from its list's centre. That takes a byte a coordinate where one scale suits nearly all
the lists, and otherwise bfloat16, which is as precise for a tight cluster as for a loose one. A scan only nominates
candidates: their distances are then computed from the points themselves.

A scan can rank by d² − bonus. FAISS knows only distances, so each point has one more coordinate, bonus / (2 h), and
the query has h there. That adds h² − bonus + (bonus / (2 h))² to d². The first term is the same for every point, and
the last is negligible for a large h. With 0 in place of h, the same lists rank by plain distance.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import faiss
import numpy as np

from eigenserve.arrays import Array, spans, squared_norms
from eigenserve.search.lists import InvertedLists
from eigenserve.search.sweep import FOLDS, Sweep

_LANES = 16  # FAISS's widest vector instructions want a multiple of this many coordinates
_HEIGHT = 4.0  # h, over the root of the largest bonus
_MARGIN = 12  # a scan ranks reliably by distances of this many times the RMS error of its copies
_BYTE_ERROR = 1 / 255 / 12**0.5  # RMS, as a share of a coordinate's range
_BFLOAT_ERROR = 1 / 512  # RMS, as a share of the offset
_FINEST_HEIGHT = 1 / 256  # float32 rounds d² + h² to about 1e-7 h², which blurs distances under this share of h
_TOO_TIGHT_SHARE = 0.01  # of the points may be too tight for bytes; their queries take a slower way
_DIRECT_VALUES = 100_000
"""From 128,000 query values on, FAISS expands ‖x − y‖² for BLAS. That cancels badly on far-apart clusters, and would
make a row's neighbours depend on the size of its batch."""
_BUFFERED_CANDIDATES = 256  # a single query that wants more is scanned as a batch is
_ORDERED_QUERIES = 16  # so many are sorted, since alike ones scan the same lists, which then stay in the cache
_SWEPT_VISITS, _MINIMA_PER_CANDIDATE = 200, 8
"""A sweep is faster from so many queries for each list on, and with so many of its minima for each candidate."""
_SWEPT_VALUES = 2**24  # a sweep keeps a float32 copy of the points, so it is for references up to this size
_UNSURE_SHARE = 0.25  # of a sweep's queries may need FAISS's scan too, before it saves nothing
_CACHED_PAIRS = 2**15  # (query, centre) distances computed at once

_pointer = faiss.swig_ptr


class OneThread:
    """OpenMP keeps its thread count for each calling thread, so it is set, and put back, at each call."""

    def __enter__(self) -> None:
        self._before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        faiss.omp_set_num_threads(self._before)


@dataclass(frozen=True, slots=True)
class Plan:
    """How queries are scanned. It is made once, since FAISS's objects are slow to make and to read."""

    probes: int
    height: float  # h, or 0 for plain distance
    centres: Any  # the index that finds a query's lists
    scanning: Any  # the parameters of the lists
    plain: bool  # by distance alone, and with no point hidden


class _Buffers(threading.local):
    """One query's working arrays. To allocate them and take their addresses costs a tenth of its search."""

    def __init__(self, padded: int, lists: int) -> None:
        self.lifted = np.zeros(padded, np.float32)
        self._others = (
            np.empty(lists, np.float32),
            np.empty(lists, np.int64),
            np.empty(_BUFFERED_CANDIDATES, np.float32),
        )
        self.pointers = tuple(map(_pointer, (self.lifted, *self._others)))


class Scanner:
    resolution: Array
    """(n,) beside each point, the least distance by which a scan ranks reliably."""

    def __init__(self, lists: InvertedLists, bonus: Array | None) -> None:
        count, self._width = lists.centres.shape
        self._padded = _LANES * (self._width // _LANES + 1)
        self._height = 0.0 if bonus is None else _HEIGHT * float(bonus.max()) ** 0.5
        lifts = np.zeros(len(lists.points)) if bonus is None else bonus / (2 * self._height)
        centres = lists.centres.astype(np.float32)
        self._points, self._points_pointer = lists.points, _pointer(lists.points)
        self._buffers = _Buffers(self._padded, count)
        self._swept_rows = self._unsure_rows = 0
        self._centres = self._lifted(centres, 0.0)
        self._plain_centres = _flat(self._centres)
        self._lifted_centres = _flat(self._lifted(centres, lists.totals(lifts) / lists.sizes))
        self._members = members = np.split(lists.ids(np.arange(count)), lists.starts[1:-1])

        def offsets() -> Iterator[tuple[Array, Array]]:
            for ids, centre in zip(members, centres, strict=True):
                yield ids, self._lifted(lists.points.take(ids, axis=0) - centre, lifts[ids])

        self._ivf = self._empty_ivf(offsets(), len(lists.points))
        with OneThread():
            for number, (ids, rows) in enumerate(offsets()):
                codes = self._ivf.sq.compute_codes(rows)
                self._ivf.invlists.add_entries(number, len(ids), _pointer(ids), _pointer(codes))

    def _empty_ivf(self, offsets: Iterator[tuple[Array, Array]], size: int) -> Any:
        """FAISS's lists, with the smallest codes that suit these offsets. It also settles `resolution`."""
        lengths, (low, high) = np.empty(size, np.float32), np.zeros((2, self._padded), np.float32)
        for ids, rows in offsets:
            lengths[ids] = np.sqrt(squared_norms(rows[:, :-1]))
            low, high = np.minimum(low, rows.min(axis=0)), np.maximum(high, rows.max(axis=0))
        errors = _BYTE_ERROR * (high - low)
        # An error in the last coordinate is one of 2 h times as much in d².
        byte_resolution = max(_MARGIN * np.linalg.norm(errors[:-1]), np.sqrt(_MARGIN * 2 * self._height * errors[-1]))
        in_bytes = 0 < byte_resolution < np.quantile(lengths, _TOO_TIGHT_SHARE)
        kind = faiss.ScalarQuantizer.QT_8bit if in_bytes else faiss.ScalarQuantizer.QT_bf16
        ivf = faiss.IndexIVFScalarQuantizer(self._plain_centres, self._padded, self._plain_centres.ntotal, kind)
        ivf.is_trained, ivf.ntotal = True, size
        if in_bytes:
            faiss.copy_array_to_vector(np.concatenate([low, high - low]), ivf.sq.trained)
            self.resolution = np.full(size, byte_resolution, np.float32)
        else:
            self.resolution = np.maximum(_MARGIN * _BFLOAT_ERROR * lengths, _FINEST_HEIGHT * self._height)
        return ivf

    def plan(self, probes: int, hidden: Array | None, *, with_bonus: bool) -> Plan:
        """To look into `probes` lists, and pass over the points where `hidden` is true."""
        shown = {} if hidden is None else {"sel": faiss.IDSelectorBitmap(np.packbits(~hidden, bitorder="little"))}
        # Every centre is compared. Lists of centres would be quicker, but lose the remote ones that sparse rows need.
        height, centres = (self._height, self._lifted_centres) if with_bonus else (0.0, self._plain_centres)
        scanning = faiss.SearchParametersIVF(nprobe=probes, **shown)
        return Plan(probes, height, centres, scanning, plain=hidden is None and not with_bonus)

    def scan(self, queries: Array, count: int, plan: Plan) -> tuple[Array, Array]:
        """(queries, count) ids, best first, and their true distances. Where the lists ran out, −1 and infinity."""
        if len(queries) == 1 and count <= _BUFFERED_CANDIDATES:
            return self._scan_one(queries, count, plan)
        ids = (self._swept if self._worth_sweeping(len(queries), count, plan) else self._scanned)(queries, count, plan)
        return ids, distances(self._points, queries, ids)

    def _worth_sweeping(self, size: int, count: int, plan: Plan) -> bool:
        """Only the time depends on this. Among near copies, so many queries tie that a sweep is wasted."""
        return (
            plan.plain
            and size * plan.probes >= _SWEPT_VISITS * len(self._centres)
            and count * _MINIMA_PER_CANDIDATE <= plan.probes * FOLDS
            and len(self._points) * self._padded <= _SWEPT_VALUES
            and self._unsure_rows <= _UNSURE_SHARE * self._swept_rows
        )

    def _swept(self, queries: Array, count: int, plan: Plan) -> Array:
        probed, gaps = self._nearest_lists(self._lifted(queries, 0.0), plan.probes)
        ids, unsure = self._sweep(self._lifted(queries, 1.0), probed, gaps, count)
        ids[unsure] = self._scanned(queries[unsure], count, plan)
        self._swept_rows, self._unsure_rows = self._swept_rows + len(ids), self._unsure_rows + len(unsure)
        return ids

    def _nearest_lists(self, lifted: Array, probes: int) -> tuple[Array, Array]:
        """Each query's lists, in no order, and their squared distances. FAISS's heap would take thrice as long."""
        keys, count = np.empty((len(lifted), probes), np.int64), len(self._centres)
        every = np.tile(np.arange(count), (-(-_CACHED_PAIRS // count), 1))
        for part in spans(len(lifted), len(every)):
            numbers = every[: part.stop - part.start]
            packed = _squares(self._centres, lifted[part], numbers).view(np.int32).astype(np.int64)
            packed <<= 32  # the bits of floats from 0 up sort as they do
            packed |= numbers
            packed.partition(probes - 1)
            keys[part] = packed[:, :probes]
        return keys & (2**32 - 1), (keys >> 32).astype(np.int32).view(np.float32)

    @cached_property
    def _sweep(self) -> Sweep:
        def decoded(at: int) -> tuple[Array, Array]:
            ids = self._members[at]
            offsets = np.empty((len(ids), self._padded), np.float32)
            self._ivf.sq.decode_c(self._ivf.invlists.get_codes(at), _pointer(offsets), len(ids))
            return ids, offsets

        with OneThread():
            return Sweep(self._centres, map(decoded, range(len(self._centres))))

    def _scanned(self, queries: Array, count: int, plan: Plan) -> Array:
        ids = np.empty((len(queries), count), np.int64)
        for part in spans(len(queries), max(1, _DIRECT_VALUES // self._padded)):
            ids[part] = self._nominate(queries[part], count, plan)
        return ids

    def _nominate(self, queries: Array, count: int, plan: Plan) -> Array:
        size, lifted = len(queries), self._lifted(queries, plan.height)
        gaps, probed = np.empty((size, plan.probes), np.float32), np.empty((size, plan.probes), np.int64)
        scores, ids = np.empty((size, count), np.float32), np.empty((size, count), np.int64)
        with OneThread():
            plan.centres.search_c(size, _pointer(lifted), plan.probes, _pointer(gaps), _pointer(probed))
            if ordered := size >= _ORDERED_QUERIES:
                order = probed[:, 0].argsort()
                lifted, probed, gaps = lifted[order], probed[order], gaps[order]
            arrays = map(_pointer, (probed, gaps, scores, ids))
            self._ivf.search_preassigned_c(size, _pointer(lifted), count, *arrays, False, plan.scanning)
        return ids[order.argsort()] if ordered else ids

    def _scan_one(self, queries: Array, count: int, plan: Plan) -> tuple[Array, Array]:
        lifted, (query, gaps, probed, scores) = self._buffers.lifted, self._buffers.pointers
        lifted[: self._width], lifted[-1] = queries, plan.height
        ids, squares = np.empty((1, count), np.int64), np.empty((1, count), np.float32)
        found = _pointer(ids)
        # The checks in FAISS's Python wrappers would take a third as long as the search, so its C entries are called.
        with OneThread():
            plan.centres.search_c(1, query, plan.probes, gaps, probed)
            self._ivf.search_preassigned_c(1, query, count, probed, gaps, scores, found, False, plan.scanning)
            faiss.fvec_L2sqr_by_idx(_pointer(squares), query, self._points_pointer, found, self._width, 1, count)
        return ids, np.sqrt(squares, squares)

    def _lifted(self, rows: Array, last: Array | float) -> Array:
        lifted = np.zeros((len(rows), self._padded), np.float32)
        lifted[:, : self._width] = rows
        lifted[:, -1] = last
        return lifted


def _flat(rows: Array) -> Any:
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index


def distances(points: Array, queries: Array, ids: Array) -> Array:
    """‖queries[i] − points[ids[i, j]]‖ from the differences themselves, and infinity for the id −1.

    FAISS checks nothing here: `points` must be C-ordered float32, and hold every id.
    """
    squares = _squares(points, queries, ids)
    return np.sqrt(squares, out=squares)


def _squares(points: Array, queries: Array, ids: Array) -> Array:
    queries, ids = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(ids, np.int64)
    squares = np.empty(ids.shape, np.float32)
    with OneThread():
        faiss.fvec_L2sqr_by_idx(
            _pointer(squares), _pointer(queries), _pointer(points), _pointer(ids), points.shape[1], *ids.shape
        )
    return squares
