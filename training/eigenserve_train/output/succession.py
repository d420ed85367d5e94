"""`evaluate --against`: what would change for the user's rows if a new model took an old one's place."""

from collections import Counter
from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.comparing.models import Differences, differences
from eigenserve.errors import quoted
from eigenserve.inputs.queries import Queries
from eigenserve.results import FALSE_ALARMS
from eigenserve.wording.summary import aligned, errors_in_words
from eigenserve_train.output import label_wording
from eigenserve_train.output.evaluation import error_summary, of_labels

_SHOWN = 5  # rows, and kinds of change
_FIELDS = {"label": "predicted", "cluster": "cluster", "outlier": "outlier"}
_TITLES = {"label": "labels", "cluster": "clusters", "outlier": "flags"}


def against(new: Model, old: Model, rows: tuple[Queries, Queries], old_labels: Array) -> dict[str, Any]:
    """`rows` are the same rows, as each model has checked them."""
    found = differences(new, old, rows, FALSE_ALARMS)
    return {
        "model": old.id,
        "same_frame": found.same_frame,
        "coordinates": None if found.distance is None else error_summary(found.distance),
        "changed": {name: _changes(found, name, np.asarray(rows[0].index, object)) for name in found.changed},
        "outlier_share": float(found.old.outlier.mean()),
    } | of_labels(old, rows[1], old_labels)


def _changes(found: Differences, name: str, ids: Array) -> dict[str, Any]:
    rows = found.changed[name]
    before, now = (getattr(side, _FIELDS[name])[rows] for side in (found.old, found.new))
    listed = now.dtype.kind != "f" and (found.same_frame or name != "cluster")  # elsewhere, values cannot be paired
    moves = Counter(zip(before.tolist(), now.tolist(), strict=True)).most_common(_SHOWN) if listed else []
    return {
        "rows": len(now),
        "share": float(rows.mean()),
        "examples": ids[rows][:_SHOWN].tolist(),
        "commonest": [{"old": old, "new": new, "rows": count} for (old, new), count in moves],
    }


def in_words(report: dict[str, Any]) -> str:
    lines = {"against": f"model {report['model']}, to which {report['outlier_share']:.1%} of these rows are outliers"}
    lines["coordinates"] = "cannot be compared; train the new model with --align-to the old one"
    if report["coordinates"]:
        lines["coordinates"] = f"moved by {errors_in_words(report['coordinates'])}"
    for name, each in report["changed"].items():
        lines[_TITLES[name]] = _changes_in_words(each)
    if scores := report.get("labels"):
        lines["old model"] = label_wording.verdict(scores)
    return aligned(lines)


def _changes_in_words(changes: dict[str, Any]) -> str:
    if not changes["rows"]:
        return "none changed"
    moves = [f"; {_value(each['old'])} → {_value(each['new'])}: {each['rows']:,}" for each in changes["commonest"]]
    examples = ", ".join(map(quoted, changes["examples"]))
    return f"{changes['rows']:,} changed ({changes['share']:.1%}), such as rows {examples}{''.join(moves)}"


def _value(value: str | int | bool) -> str:
    if isinstance(value, bool):
        return "flagged" if value else "not flagged"
    return quoted(value) if isinstance(value, str) else str(value)
