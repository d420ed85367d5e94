"""Prometheus metrics. Each worker counts in its own row of one shared table, so any worker's answer covers all.

prometheus_client's own way to share counts maps sparse files, and a process that touches one on a full disk is killed.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from ctypes import Structure, c_bool, c_char, c_double, c_uint64
from multiprocessing.sharedctypes import RawArray
from typing import Any

import numpy as np
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from eigenserve.model import Model
from eigenserve.results import ENGINES, Embedded

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, float("inf"))
"""The latency histogram's upper bounds."""

_ROUTES, _STATUSES, _NAME_BYTES = 64, 600, 64  # room for every route's pattern, HTTP status and model id


class _Route(Structure):
    _fields_ = (
        ("path", c_char * _NAME_BYTES),
        ("statuses", c_uint64 * _STATUSES),
        ("latencies", c_uint64 * len(_SECONDS)),
        ("seconds", c_double),
    )


class _Counts(Structure):
    _fields_ = (
        ("routes", _Route * _ROUTES),
        ("rows", c_uint64 * len(ENGINES)),
        ("outliers", c_uint64),
        ("reloads_ok", c_uint64),
        ("reloads_failed", c_uint64),
        ("in_flight", c_uint64),
        ("model", c_char * _NAME_BYTES),
        ("degraded", c_bool),
        ("shift", c_double),
    )


def shared_table(workers: int) -> Any:
    """Counts in shared memory, which a process may be given as it is started."""
    return RawArray(_Counts, workers)


class Metrics:
    """Writes one worker's row of `table`, and reads them all. With no table, the worker is the only one."""

    def __init__(self, table: Sequence[_Counts] | None = None, worker: int = 0) -> None:
        self._table = table or [_Counts()]
        self._own = self._table[worker]
        self._routes: dict[str, tuple[_Route, Any, Any]] = {}

    def count_request(self, path: str, status: int, seconds: float) -> None:
        route, statuses, latencies = self._routes.get(path) or self._add_route(path)
        statuses[status] += 1
        latencies[bisect_left(_SECONDS, seconds)] += 1
        route.seconds += seconds

    def count_rows(self, result: Embedded) -> None:
        rows = self._own.rows
        for code, engine in enumerate(ENGINES):
            rows[code] += result.count(engine)
        self._own.outliers += int(np.count_nonzero(result.outlier))

    def count_reload(self, *, succeeded: bool) -> None:
        self._own.reloads_ok += succeeded
        self._own.reloads_failed += not succeeded

    def show_in_flight(self, requests: int) -> None:
        self._own.in_flight = requests

    def show_model(self, model: Model) -> None:
        self._own.model, self._own.degraded, self._own.shift = model.id.encode(), model.degraded, 0

    def show_shift(self, model: Model, score: float) -> None:
        if model.id.encode() == self._own.model:  # a long request may end after a reload
            self._own.shift = score

    def show_stopped(self) -> None:
        """The counters stay, for the worker that takes this one's place."""
        self._own.model, self._own.degraded, self._own.in_flight, self._own.shift = b"", False, 0, 0

    def exposition(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._traffic()
        rows = CounterMetricFamily("eigenserve_rows", "Rows embedded, by the engine that answered.", labels=["engine"])
        for engine, count in zip(ENGINES, self._total("rows"), strict=True):
            rows.add_metric([engine], count)
        yield rows
        yield CounterMetricFamily(
            "eigenserve_outlier_rows", "Embedded rows that were outliers.", self._total("outliers")
        )
        reloads = CounterMetricFamily("eigenserve_reloads", "Attempts to reload the bundle.", labels=["result"])
        for result in "ok", "failed":
            reloads.add_metric([result], self._total(f"reloads_{result}"))
        yield reloads
        models = GaugeMetricFamily("eigenserve_model", "Workers serving it.", labels=["model"])
        for model, workers in Counter(counts.model for counts in self._table if counts.model).items():
            models.add_metric([model.decode()], workers)
        yield models
        yield GaugeMetricFamily("eigenserve_degraded", "1 while the network is lost.", min(1, self._total("degraded")))
        shift = max(counts.shift for counts in self._table)
        yield GaugeMetricFamily("eigenserve_shift", "Above 1, the latest rows differ from the reference.", shift)
        yield GaugeMetricFamily("eigenserve_queue_depth", "Requests in flight.", self._total("in_flight"))

    def _traffic(self) -> Iterator[Metric]:
        by_path = defaultdict(list)
        for route in (route for counts in self._table for route in counts.routes if route.path):
            by_path[route.path.decode()].append(route)
        requests = CounterMetricFamily("eigenserve_requests", "Requests answered.", labels=["route", "status"])
        latency = HistogramMetricFamily("eigenserve_request_seconds", "Time to a reply.", labels=["route"])
        for path, routes in by_path.items():
            statuses = _summed(routes, "statuses")
            for status in np.flatnonzero(statuses):
                requests.add_metric([path, str(status)], statuses[status])
            buckets = zip(map(floatToGoString, _SECONDS), _summed(routes, "latencies").cumsum(), strict=True)
            latency.add_metric([path], list(buckets), _summed(routes, "seconds"))
        yield requests
        yield latency

    def _total(self, field: str) -> Any:
        return _summed(self._table, field)

    def _add_route(self, path: str) -> tuple[_Route, Any, Any]:
        route = next(route for route in self._own.routes if route.path in (path.encode(), b""))
        route.path = path.encode()
        self._routes[path] = route, route.statuses, route.latencies  # ctypes builds a new view at every access
        return self._routes[path]


def _summed(records: Sequence[Structure], field: str) -> Any:
    return np.sum([getattr(record, field) for record in records], axis=0)
