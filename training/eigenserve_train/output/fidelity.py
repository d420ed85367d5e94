"""What a new bundle says of itself, measured on groups of its own rows as if they were new."""

from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.catalog import vote
from eigenserve.results import MAX_ERROR
from eigenserve.search.building import build_index
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.distill.weights import Trial
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.output.evaluation import VOTERS, calibration, error_summary, rms, row_errors

_RETURNED_ROWS = 1000
_LABELLED_ROWS = 2000  # an accuracy is then good to about a point


def measure(model: Model, dataset: Dataset, coordinates: Array, groups: Groups, trial: Trial | None) -> dict[str, Any]:
    """The manifest's `fidelity`. `coordinates` are those of the distinct points."""
    numbers = dataset.sample(_RETURNED_ROWS, 1)
    returned = model.embed(model.encoder.encoded(dataset.take(numbers)), "nystrom").embeddings
    measured: dict[str, Any] = {
        "withheld": groups.summary,
        "nystrom_on_training_rows": rms(row_errors(returned, model.coordinates_of(numbers), model.spread)),
    }
    if trial:
        measured["dnn"] = error_summary(trial.errors) | {"folds": trial.folds}
        measured["calibration"] = calibration(trial.expected, trial.errors)
        measured["network_share"] = float(np.mean(trial.expected <= MAX_ERROR))
    labels = model.catalog.labels
    if labels is None or labels.measured:
        return measured
    if (labelled := np.flatnonzero((labels.codes >= 0) & (model.catalog.points >= 0))).size:
        sampled = np.random.default_rng(0).choice(labelled, min(len(labelled), _LABELLED_ROWS), replace=False)
        measured["label_accuracy"] = _label_accuracy(model, sampled, labels.codes, coordinates, groups)
    return measured


def _label_accuracy(model: Model, rows: Array, codes: Array, coordinates: Array, groups: Groups) -> dict[str, Any]:
    """How often the neighbours outside a row's group vote for its label: after preprocessing, and once embedded."""

    def centred(placed: Array) -> Array:
        return np.asarray((placed - model.centre) / model.spread, np.float32)

    ids, embedded = model.catalog.points[rows], build_index(centred(coordinates))
    right = {"input": 0, "embedding": 0}
    for here, hidden in groups.apart(ids):
        nystrom, voters = model.nystrom.hiding(hidden), min(VOTERS, int(np.count_nonzero(~hidden)))
        points = nystrom.index.points(ids[here])
        nearest = {
            "input": nystrom.index.search(points, voters),
            "embedding": embedded.hiding(hidden).search(centred(nystrom(points)), voters),
        }
        for space, found in nearest.items():
            voted = vote(codes[model.catalog.rows(found, voters).ids])[0]
            right[space] += int(np.count_nonzero(voted == codes[rows[here]]))
    return {"rows": len(rows), **{space: count / len(rows) for space, count in right.items()}}
