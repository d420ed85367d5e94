"""What changes for the same rows from one model to another."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from eigenserve.arrays import Array, rms, row_errors
from eigenserve.bundle.manifest import Manifest
from eigenserve.errors import InputError, naming
from eigenserve.inputs.queries import Queries
from eigenserve.results import Embedded, Place, Result

if TYPE_CHECKING:
    from eigenserve.model import Model


@dataclass
class Side:
    """What one of the models says of each row. Classes are text. What the model does not have is None."""

    model: str
    embeddings: Array
    outlier: Array
    p_value: Array | None
    cluster: Array | None
    predicted: Array | None = None
    low: Array | None = None
    high: Array | None = None


@dataclass
class Differences(Result):
    """Coordinates are compared only in the `same_frame`: where one model descends from the other by `--align-to`, or
    both from a third. `changed` has a flag for each row under `outlier`, and under `label` and `cluster` where both
    models have them."""

    new: Side
    old: Side
    same_frame: bool
    distance: Array | None = None  # (n,) as a fraction of the old embedding's spread
    nrmse: float | None = None  # their root mean square
    changed: dict[str, Array] = field(default_factory=dict)

    def _fields(self) -> dict[str, Any]:
        sides = {
            f"{side}_{name}": getattr(getattr(self, side), name)
            for name in ("predicted", "cluster", "outlier")
            for side in ("old", "new")
        }
        return {"distance": self.distance} | {f"{name}_changed": rows for name, rows in self.changed.items()} | sides


def checked_by_both(new: "Model", old: "Model", rows: Any, fill_missing: bool) -> tuple[Queries, Queries]:
    by_place = isinstance(rows, np.ndarray) or (isinstance(rows, list) and rows and not isinstance(rows[0], dict))
    if by_place and new.columns and old.columns and new.columns != old.columns:
        raise InputError("the two models' columns differ, so give each row as an object keyed by column name")
    queries = new.checked(rows, fill_missing)
    with naming("the other model"):
        return queries, old.checked(rows, fill_missing)


def differences(new: "Model", old: "Model", rows: tuple[Queries, Queries], false_alarms: float) -> Differences:
    """`rows` are the same rows, as each model has checked them."""
    if len(rows[0]) != len(rows[1]):
        raise InputError("the two models read these rows differently, so they cannot be compared")
    now, before = _side(new, rows[0], false_alarms), _side(old, rows[1], false_alarms)
    found = Differences(now, before, new.dim == old.dim and bool(_kin(new.manifest) & _kin(old.manifest)))
    if found.same_frame:
        found.distance = row_errors(now.embeddings, before.embeddings, old.spread)
        found.nrmse = rms(found.distance) if len(found.distance) else 0.0
    if new.has_labels and old.has_labels and bool(new.catalog.classes) == bool(old.catalog.classes):
        found.changed["label"] = _relabelled(now, before) & ~(now.outlier | before.outlier)
    if now.cluster is not None and before.cluster is not None:
        same = now.cluster if found.same_frame else _renumbered(now.cluster, before.cluster)
        found.changed["cluster"] = same != before.cluster
    found.changed["outlier"] = now.outlier != before.outlier
    return found


def _side(model: "Model", queries: Queries, false_alarms: float) -> Side:
    answer = model.query(queries, ["embedded", "prediction", "place"], false_alarms=false_alarms, text_labels=True)
    placed, said = cast(Embedded, answer.embedded), answer.prediction
    labels = (said.predicted, said.low, said.high) if said else ()
    return Side(model.id, placed.embeddings, placed.outlier, placed.p_value, cast(Place, answer.place).cluster, *labels)


def _kin(manifest: Manifest) -> set[str]:
    return {manifest.id, manifest.frame_id(), manifest.settings.get("align_to") or manifest.id}


def _relabelled(now: Side, before: Side) -> Array:
    """No two models give just the same measurement. It has changed if it lies outside the other's interval."""
    for one, other in (now, before), (before, now):
        if other.low is not None and other.high is not None and one.predicted is not None:
            return np.asarray((one.predicted < other.low) | (one.predicted > other.high))
    return np.asarray(now.predicted != before.predicted, bool)


def _renumbered(clusters: Array, wanted: Array) -> Array:
    """Unrelated models number their clusters in their own ways. Those that share most of these rows are paired."""
    paired: dict[int, int] = {}
    taken = set()
    for (own, other), _ in Counter(zip(clusters.tolist(), wanted.tolist(), strict=True)).most_common():
        if own not in paired and other not in taken:
            paired[own] = other
            taken.add(other)
    return np.array([paired.get(own, np.nan) for own in clusters.tolist()])
