"""Measuring a bundle through `Model`, on the user's new rows."""

import time
from dataclasses import asdict
from typing import Any, cast

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array, rms, row_errors
from eigenserve.bundle.catalog import Labels
from eigenserve.errors import InputError, inert, quoted
from eigenserve.explaining.outlier_groups import GROUPED_ROWS, group_outliers
from eigenserve.inputs.queries import Queries
from eigenserve.outliers.shift import LEAST_ROWS
from eigenserve.prediction.vote import Said
from eigenserve.results import Embedded, Prediction
from eigenserve.schema.labels import AS_PARSED
from eigenserve.wording.shift import change_in_words
from eigenserve.wording.summary import aligned, errors_in_words
from eigenserve.wording.values import title_of
from eigenserve_train.output import label_wording
from eigenserve_train.prediction.scores import grade, scores_of

EVALUATED_ROWS = 100_000
"""`evaluate` works on a random sample of at most this many rows."""

_BINS, _BIN_ROWS = 8, 30
_EXAMPLES = 5  # of each group of outliers


def error_summary(errors: Array) -> dict[str, Any]:
    """Errors are heavy-tailed, so the median and the 99th percentile stand beside the NRMSE."""
    median, p99 = np.quantile(errors, [0.5, 0.99]).tolist()
    return {"rows": len(errors), "nrmse": rms(errors), "median": median, "p99": p99}


def calibration(expected: Array, errors: Array) -> dict[str, Any]:
    """Expected against real RMS error, overall and in groups of rising expectation."""
    groups = np.array_split(np.argsort(expected), int(np.clip(len(errors) // _BIN_ROWS, 1, _BINS)))
    bins = [{"expected": rms(expected[group]), "real": rms(errors[group])} for group in groups]
    return {"expected": rms(expected), "real": rms(errors), "bins": bins}


def evaluate(model: Model, rows: Any, labels: Array | None = None) -> dict[str, Any]:
    """Every engine on new rows. No exact answer exists for those, so errors are taken against Nyström."""
    queries = model.checked(rows)
    answers: dict[str, Embedded] = {}
    engines: dict[str, dict[str, Any]] = {}
    for engine in model.info()["engines"]:
        start = time.perf_counter()
        answers[engine] = model.embed(queries, engine)
        engines[engine] = {"microseconds_per_row": 1e6 * (time.perf_counter() - start) / len(queries)}
    teacher, inside = answers["nystrom"], ~answers["nystrom"].outlier
    report = {"model": model.id, "rows": len(queries), "outlier_share": float(1 - inside.mean()), "engines": engines}
    report["outlier_groups"] = _outlier_groups(model, queries, teacher.outlier)
    engines["auto"]["network_share"] = answers["auto"].count("dnn") / len(queries)
    if model.has_network and inside.any():
        errors = {
            engine: row_errors(answers[engine].embeddings, teacher.embeddings, model.spread)[inside]
            for engine in ("dnn", "auto")
        }
        for engine, found in errors.items():
            engines[engine] |= error_summary(found)
        report["calibration"] = calibration(answers["dnn"].expected_error[inside], errors["dnn"])
    report |= of_labels(model, queries, labels)
    if not model.calibrated or len(queries) < LEAST_ROWS:
        return report | {"shifted": None, "shift": None}
    shift = asdict(model.shift(queries))
    for column in shift["columns"]:  # JSON has no infinity
        column |= {name: None for name in ("mean", "spread") if not np.isfinite(column[name])}
    return report | {"shifted": shift.pop("shifted"), "shift": shift}


def of_labels(model: Model, queries: Queries, given: Array | None) -> dict[str, Any]:
    """How well the rows' own labels are predicted, where they have any."""
    if given is None or not model.has_labels or not (known := given != "").any():
        return {}
    queries, given, labels = queries[known], given[known], cast(Labels, model.catalog.labels)
    found = cast(Prediction, model.query(queries, ["prediction"], text_labels=True).prediction)
    if labels.measured:
        values, faults = AS_PARSED.parse(given[:, None])
        if faults:
            raise InputError(f"the model's label is a measurement, but {faults[min(faults)].cause}", "correct it")
        predicted, truth = found.predicted, values[:, 0]
    else:
        codes = {name: code for code, name in enumerate(labels.every(as_text=True))}
        predicted = np.array([codes.get(name, -1) for name in found.predicted])
        truth = np.array([codes.get(name, len(codes)) for name in given])
    if not (scores := scores_of(Said(predicted, found.confidence, None, found.low, found.high), truth, labels)):
        return {}
    headline = {"label_error": scores["mean_error"]} if labels.measured else {"label_accuracy": scores["score"]}
    return headline | {"labels": scores | {"grade": grade(scores)}}


def in_words(report: dict[str, Any]) -> str:
    lines = {"rows": f"{report['rows']:,}, of which {report['outlier_share']:.1%} are outliers"}
    lines |= _groups_in_words(report["outlier_groups"])
    for engine, measured in report["engines"].items():
        lines[engine] = f"{measured['microseconds_per_row']:.1f} µs a row"
        if "nrmse" in measured:
            lines[engine] += f"; against Nyström, {errors_in_words(measured)}"
    lines["routing"] = f"auto answered {report['engines']['auto']['network_share']:.1%} by the network"
    if found := report.get("calibration"):
        lines["error bars"] = f"expected an RMS error of {found['expected']:.3f}, and found {found['real']:.3f}"
    if scores := report.get("labels"):
        lines["labels"] = label_wording.verdict(scores)
    tables = [listing.as_text() for listing in label_wording.listings(scores)] if scores else []
    return "\n\n".join([aligned(lines | _shift_in_words(report)), *tables])


def _shift_in_words(report: dict[str, Any]) -> dict[str, str]:
    if (shift := report["shift"]) is None:
        few = report["rows"] < LEAST_ROWS
        return {"shift": f"not tested on under {LEAST_ROWS} rows" if few else "not tested; retraining adds the test"}
    verdict = "these rows differ from the reference" if report["shifted"] else "none found"
    lines = {"shift": f"{verdict} (score {shift['score']:.1f}; above 1 is a shift)"}
    if shift["novel"]:
        lines["  novelty"] = "they lie further from the reference than its own new rows do"
    for each in shift["columns"]:
        name = f"  column {quoted(each['column']) if isinstance(each['column'], str) else each['column']}"
        lines[name] = "; ".join(filter(None, [lines.get(name), change_in_words(each)]))
    return lines


def _outlier_groups(model: Model, queries: Queries, outlier: Array) -> list[dict[str, Any]]:
    flagged = np.flatnonzero(outlier)
    rows = flagged[:: 1 + len(flagged) // GROUPED_ROWS]
    if not len(rows):
        return []
    explained = model.explainer.explain(some := queries[rows], None, model.threads)
    points = some.points if model.reference.has_columns else None
    groups = group_outliers(explained, points, model.nystrom.index.search(some.points, 1).distances[:, 0])
    names = rows if queries.index is None else np.asarray(queries.index, object)[rows]
    return [
        {
            "rows": round(len(each.rows) * len(flagged) / len(rows)),
            "examples": names[each.rows[:_EXAMPLES]].tolist(),
            "column": each.column,
            "reason": each.reason,
            "nearest": each.nearest,
        }
        for each in groups
    ]


def _groups_in_words(groups: list[dict[str, Any]]) -> dict[str, str]:
    lines = {}
    for number, group in enumerate(groups, 1):
        examples, nearest = (", ".join(map(quoted, group[name])) for name in ("examples", "nearest"))
        why = f"are like each other and unlike the training rows. Nearest to them are {nearest}"
        if group["column"] is not None:
            why = f"stand out in {quoted(title_of(group['column']))}. In the first, {inert(group['reason'])}"
        lines[f"  group {number}"] = f"{group['rows']:,} of them, such as {examples}, {why}"
    return lines
