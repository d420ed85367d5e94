"""Counting for Prometheus. Each process counts in its own row of one shared table, so any worker's answer covers all.

prometheus_client's own way to share counts maps sparse files, and a process that touches one on a full disk is killed.
"""

from bisect import bisect_left
from collections.abc import Sequence
from ctypes import Structure, c_bool, c_char, c_double, c_uint16, c_uint64
from multiprocessing.sharedctypes import RawArray
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.http.settings import SOLE
from eigenserve.model import Model
from eigenserve.results import ENGINES, Embedded

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, float("inf"))
"""The latency histogram's upper bounds."""
ANSWERED_BY = *ENGINES, "none"
"""The last is for rows that got no coordinates from one engine, as in `/neighbors`."""

_NAMES, _SERIES = 1000, 6000  # over a server's life. Whatever comes later is counted with no name
_UNNAMED_SERIES = 1000  # of those, kept for that: more than there are pairs of a route and a status
_NAME_BYTES, _TEXT_BYTES = 800, 56  # a folder's name of 255 characters; a route's pattern or a model's id


class Series(Structure):
    """The requests of one route, status and model."""

    _fields_ = (
        ("route", c_char * _TEXT_BYTES),
        ("status", c_uint16),
        ("model", c_uint16),  # its place among the `models`
        ("latencies", c_uint64 * len(SECONDS)),
        ("seconds", c_double),
    )


class ModelCounts(Structure):
    _fields_ = (
        ("name", c_char * _NAME_BYTES),
        ("rows", c_uint64 * len(ANSWERED_BY)),
        ("outliers", c_uint64),
        ("reloads_ok", c_uint64),
        ("reloads_failed", c_uint64),
        ("id", c_char * _TEXT_BYTES),  # empty unless it is being served
        ("degraded", c_bool),
        ("shift", c_double),
    )


class Counts(Structure):
    """One process's row. The first of the `models` has no name."""

    _fields_ = (
        ("series", Series * _SERIES),
        ("models", ModelCounts * _NAMES),
        ("used_series", c_uint16),
        ("named_models", c_uint16),
        ("in_flight", c_uint64),
    )

    def used_models(self) -> list[ModelCounts]:
        return list(self.models[: self.named_models + 1])


def shared_table(processes: int) -> Any:
    """Counts in shared memory, which a process may be given as it is started."""
    return RawArray(Counts, processes)


class ModelMetrics:
    """Writes what one process counts under one model's name."""

    def __init__(self, counts: ModelCounts) -> None:
        self._counts, self._rows = counts, counts.rows

    def count_embedded(self, result: Embedded) -> None:
        for code, engine in enumerate(ENGINES):
            self._rows[code] += result.count(engine)
        self._counts.outliers += int(np.count_nonzero(result.outlier))

    def count_judged(self, outlier: Array) -> None:
        self._rows[len(ENGINES)] += len(outlier)
        self._counts.outliers += int(np.count_nonzero(outlier))

    def count_reload(self, *, succeeded: bool) -> None:
        self._counts.reloads_ok += succeeded
        self._counts.reloads_failed += not succeeded

    def show(self, model: Model | None) -> None:
        counts = self._counts
        counts.id, counts.degraded, counts.shift = (model.id.encode(), model.degraded, 0) if model else (b"", False, 0)

    def show_shift(self, model: Model, score: float) -> None:
        if model.id.encode() == self._counts.id:  # a test may end after a reload
            self._counts.shift = score


class Metrics:
    """Writes one process's row of `table`, and carries on from what is there. With no table, it is the only one."""

    def __init__(self, table: Sequence[Counts] | None = None, process: int = 0) -> None:
        self.table = table or [Counts()]
        own = self._own = self.table[process]
        self._places = {each.name.decode(): place for place, each in enumerate(own.used_models())}
        self._series: dict[tuple[int, str, int], tuple[Series, Any]] = {
            (each.model, each.route.decode(), each.status): (each, each.latencies)
            for each in own.series[: own.used_series]
        }

    def of_model(self, name: str) -> ModelMetrics:
        own = self._own
        if name not in self._places and own.named_models + 1 < _NAMES:
            self._places[name] = own.named_models + 1
            own.models[own.named_models + 1].name = name.encode()
            own.named_models += 1
        return ModelMetrics(own.models[self._places.get(name, 0)])

    def count_request(self, name: str, route: str, status: int, seconds: float) -> None:
        """A name that no model has had is left out, so a client cannot add series."""
        key = self._places.get(name, 0), route, status
        series, latencies = self._series.get(key) or self._add_series(*key)
        latencies[bisect_left(SECONDS, seconds)] += 1
        series.seconds += seconds

    def show_in_flight(self, requests: int) -> None:
        self._own.in_flight = requests

    def show_stopped(self) -> None:
        """The counters stay, for the worker that takes this one's place."""
        self._own.in_flight = 0
        for counts in self._own.used_models():
            ModelMetrics(counts).show(None)

    def _add_series(self, model: int, route: str, status: int) -> tuple[Series, Any]:
        own = self._own
        if own.used_series >= _SERIES - _UNNAMED_SERIES:
            model = self._places[SOLE]
        if (model, route, status) not in self._series:
            series = own.series[own.used_series]
            series.model, series.route, series.status = model, route.encode(), status
            own.used_series += 1
            self._series[model, route, status] = series, series.latencies  # ctypes builds a new view at every access
        return self._series[model, route, status]
