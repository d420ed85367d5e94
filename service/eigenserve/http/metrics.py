"""Prometheus metrics. With several workers they live in shared files, so any worker's answer covers all."""

import os
from functools import cache

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from eigenserve.model import Model
from eigenserve.results import Embedded

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)

_registry = CollectorRegistry()
_requests = Counter("eigenserve_requests", "Requests answered.", ["route", "status"], registry=_registry)
_latency = Histogram("eigenserve_request_seconds", "Time to a reply.", ["route"], buckets=_SECONDS, registry=_registry)
_rows = Counter("eigenserve_rows", "Rows embedded, by the engine that answered.", ["engine"], registry=_registry)
_dnn_rows, _nystrom_rows = _rows.labels("dnn"), _rows.labels("nystrom")
_outliers = Counter("eigenserve_outlier_rows", "Embedded rows that were outliers.", registry=_registry)
_reloads = Counter("eigenserve_reloads", "Attempts to reload the bundle.", ["result"], registry=_registry)
_model = Gauge("eigenserve_model", "Workers serving it.", ["model"], multiprocess_mode="livesum", registry=_registry)
_degraded = Gauge(
    "eigenserve_degraded", "1 while the network is lost.", multiprocess_mode="livemax", registry=_registry
)
queue_depth = Gauge("eigenserve_queue_depth", "Requests in flight.", multiprocess_mode="livesum", registry=_registry)


@cache
def _series(route: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(route, status), _latency.labels(route)


def count_request(route: str, status: int, seconds: float) -> None:
    requests, latency = _series(route, status)
    requests.inc()
    latency.observe(seconds)


def count_rows(result: Embedded) -> None:
    by_nystrom = result.count("nystrom")
    _dnn_rows.inc(len(result.outlier) - by_nystrom)
    if by_nystrom:
        _nystrom_rows.inc(by_nystrom)
    if outliers := int(np.count_nonzero(result.outlier)):
        _outliers.inc(outliers)


def count_reload(*, succeeded: bool) -> None:
    _reloads.labels("ok" if succeeded else "failed").inc()


def show_model(model: Model, previous: Model | None) -> None:
    if previous:
        _model.labels(previous.id).set(0)
    _model.labels(model.id).set(1)
    _degraded.set(model.degraded)


def exposition() -> bytes:
    if SHARED_FOLDER not in os.environ:
        return generate_latest(_registry)
    MultiProcessCollector(registry := CollectorRegistry())
    return generate_latest(registry)
