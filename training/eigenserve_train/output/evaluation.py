"""Measuring a bundle through `Model`: on its own withheld rows, and on the user's new ones."""

import time
from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array, nrmse
from eigenserve.bundle.catalog import vote
from eigenserve.cli.summary import aligned, errors_in_words
from eigenserve.inputs.queries import Queries
from eigenserve.results import MAX_ERROR, Embedded, Space

VOTERS = 10
EVALUATED_ROWS = 100_000
"""`evaluate` works on a random sample of at most this many rows."""


def row_errors(estimate: Array, truth: Array, norm: float) -> Array:
    """Each row's error, as a fraction of the embedding's RMS norm."""
    return np.asarray(np.linalg.norm(estimate.astype(np.float64) - truth, axis=1) / norm)


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def error_summary(estimate: Array, truth: Array, norm: float) -> dict[str, Any]:
    """Errors are heavy-tailed, so the median and the 99th percentile stand beside the NRMSE."""
    median, p99 = np.quantile(row_errors(estimate, truth, norm), [0.5, 0.99]).tolist()
    return {"rows": len(truth), "nrmse": nrmse(estimate, truth), "median": median, "p99": p99}


def calibration(expected: Array, errors: Array) -> dict[str, Any]:
    """Expected against real RMS error, overall and in groups of rising expectation."""
    groups = np.array_split(np.argsort(expected), int(np.clip(len(errors) // 30, 1, 8)))
    bins = [{"expected": rms(expected[group]), "real": rms(errors[group])} for group in groups]
    return {"expected": rms(expected), "real": rms(errors), "bins": bins}


def withheld_fidelity(model: Model, rows: Queries, numbers: Array) -> dict[str, Any]:
    """On the training `rows` with the given `numbers`, which no network was shown."""
    exact, norm = model.coordinates_of(numbers), model.spread
    measured: dict[str, Any] = {"nystrom_on_training_rows": nrmse(model.embed(rows, "nystrom").embeddings, exact)}
    if model.has_network:
        answer = model.embed(rows, "dnn")
        measured["dnn"] = error_summary(answer.embeddings, exact, norm)
        measured["calibration"] = calibration(answer.expected_error, row_errors(answer.embeddings, exact, norm))
        measured["network_share"] = float(np.mean(answer.expected_error <= MAX_ERROR))
    labels = model.catalog.labels
    if labels is not None and not labels.measured and (known := np.flatnonzero(labels.codes[numbers] >= 0)[:1000]).size:
        spaces: tuple[Space, ...] = ("input", "embedding")
        measured["label_accuracy"] = {
            s: _left_out_accuracy(model, rows[known], numbers[known], labels.codes, s) for s in spaces
        }
    return measured


def _left_out_accuracy(model: Model, rows: Queries, numbers: Array, codes: Array, space: Space) -> float:
    """Each training row's label by the vote of its neighbours, without its own."""
    nearest = model.neighbors(rows, min(VOTERS + 1, model.catalog.in_graph), space).rows
    others = np.argsort(nearest == numbers[:, None], axis=1, kind="stable")[:, :-1]
    return float(np.mean(vote(codes[np.take_along_axis(nearest, others, axis=1)])[0] == codes[numbers]))


def evaluate(model: Model, rows: Any, labels: Array | None = None) -> dict[str, Any]:
    """Every engine on new rows. No exact answer exists for those, so errors are taken against Nyström."""
    rows = model.checked(rows)
    answers: dict[str, Embedded] = {}
    engines: dict[str, dict[str, Any]] = {}
    for engine in model.info()["engines"]:
        start = time.perf_counter()
        answers[engine] = model.embed(rows, engine)
        engines[engine] = {"microseconds_per_row": 1e6 * (time.perf_counter() - start) / len(rows)}
    teacher, norm = answers["nystrom"], model.spread
    inside = ~teacher.outlier
    report = {"model": model.id, "rows": len(rows), "outlier_share": float(teacher.outlier.mean()), "engines": engines}
    engines["auto"]["network_share"] = answers["auto"].count("dnn") / len(rows)
    if model.has_network and inside.any():
        for engine in ("dnn", "auto"):
            engines[engine] |= error_summary(answers[engine].embeddings[inside], teacher.embeddings[inside], norm)
        errors = row_errors(answers["dnn"].embeddings, teacher.embeddings, norm)
        report["calibration"] = calibration(teacher.expected_error[inside], errors[inside])
    if labels is not None and model.catalog.labels is not None and (known := labels != "").any():
        predicted = model.neighbors(rows[known], min(VOTERS, model.catalog.in_graph)).predicted
        report["label_accuracy"] = float(np.mean(predicted == labels[known]))
    return report


def in_words(report: dict[str, Any]) -> str:
    lines = {"rows": f"{report['rows']:,}, of which {report['outlier_share']:.1%} are outliers"}
    for engine, measured in report["engines"].items():
        lines[engine] = f"{measured['microseconds_per_row']:.1f} µs a row"
        if "nrmse" in measured:
            lines[engine] += f"; against Nyström, {errors_in_words(measured)}"
    lines["routing"] = f"auto answered {report['engines']['auto']['network_share']:.1%} by the network"
    if found := report.get("calibration"):
        lines["error bars"] = f"expected an RMS error of {found['expected']:.3f}, and found {found['real']:.3f}"
    if "label_accuracy" in report:
        lines["labels"] = f"{report['label_accuracy']:.1%} predicted rightly"
    return aligned(lines)
