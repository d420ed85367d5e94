"""`/metrics`: the counts of all processes, summed, in Prometheus's text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from ctypes import Structure
from typing import Any

import numpy as np
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from eigenserve.http.metrics import ANSWERED_BY, SECONDS, Counts, ModelCounts, Series


class Exposition:
    """With `named`, each series of a model has the label `name`."""

    def __init__(self, table: Sequence[Counts], *, named: bool) -> None:
        self._table, self._named = table, named

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._traffic()
        yield from self._models()
        yield GaugeMetricFamily("eigenserve_queue_depth", "Requests in flight.", _summed(self._table, "in_flight"))

    def _traffic(self) -> Iterator[Metric]:
        by_route: dict[tuple[str, str], list[Series]] = defaultdict(list)
        for counts in self._table:
            for series in counts.series[: counts.used_series]:
                by_route[counts.models[series.model].name.decode(), series.route.decode()].append(series)
        labels = self._with("name", "route", "status")
        requests = CounterMetricFamily("eigenserve_requests", "Requests answered.", labels=labels)
        latency = HistogramMetricFamily("eigenserve_request_seconds", "Time to a reply.", labels=labels[:-1])
        for (name, route), found in by_route.items():
            for status in sorted({series.status for series in found}):
                count = sum(sum(series.latencies) for series in found if series.status == status)
                requests.add_metric(self._with(name, route, str(status)), count)
            buckets = zip(map(floatToGoString, SECONDS), _summed(found, "latencies").cumsum(), strict=True)
            latency.add_metric(self._with(name, route), list(buckets), _summed(found, "seconds"))
        return iter([requests, latency])

    def _models(self) -> Iterator[Metric]:
        by_name: dict[str, list[ModelCounts]] = defaultdict(list)
        for each in (each for counts in self._table for each in counts.used_models()):
            if each.name or each.id or not self._named:
                by_name[each.name.decode()].append(each)

        def family(kind: Any, name: str, text: str, *labels: str) -> Any:
            return kind(f"eigenserve_{name}", text, labels=self._with("name", *labels))

        rows = family(CounterMetricFamily, "rows", "Rows taken, by the engine that placed them.", "engine")
        outliers = family(CounterMetricFamily, "outlier_rows", "Rows that were outliers.")
        reloads = family(CounterMetricFamily, "reloads", "Attempts to load a new bundle.", "result")
        models = family(GaugeMetricFamily, "model", "Workers serving it.", "model")
        degraded = family(GaugeMetricFamily, "degraded", "1 while the network is lost.")
        shift = family(GaugeMetricFamily, "shift", "Above 1, the latest rows differ from the reference.")
        for name, found in by_name.items():
            for engine, count in zip(ANSWERED_BY, _summed(found, "rows"), strict=True):
                rows.add_metric(self._with(name, engine), count)
            outliers.add_metric(self._with(name), _summed(found, "outliers"))
            for result in "ok", "failed":
                reloads.add_metric(self._with(name, result), _summed(found, f"reloads_{result}"))
            for model, workers in (serving := Counter(each.id for each in found if each.id)).items():
                models.add_metric(self._with(name, model.decode()), workers)
            if serving:
                degraded.add_metric(self._with(name), any(each.degraded for each in found))
                shift.add_metric(self._with(name), max(each.shift for each in found))
        return iter([rows, outliers, reloads, models, degraded, shift])

    def _with(self, name: str, *others: str) -> list[str]:
        return [name, *others] if self._named else list(others)


def _summed(records: Sequence[Structure], field: str) -> Any:
    return np.sum([getattr(record, field) for record in records], axis=0)
