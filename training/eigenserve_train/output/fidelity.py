"""What a new bundle says of itself, measured on groups of its own rows as if they were new."""

from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import rms
from eigenserve.results import MAX_ERROR
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.distill.weights import Trial
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.output.evaluation import calibration, error_summary, row_errors

_RETURNED_ROWS = 1000


def measure(model: Model, dataset: Dataset, groups: Groups, trial: Trial | None) -> dict[str, Any]:
    """The manifest's `fidelity`."""
    numbers = dataset.sample(_RETURNED_ROWS, 1)
    returned = model.embed(model.encoder.encoded(dataset.take(numbers)), "nystrom").embeddings
    measured: dict[str, Any] = {
        "withheld": groups.summary,
        "nystrom_on_training_rows": rms(row_errors(returned, model.coordinates_of(numbers), model.spread)),
    }
    if trial:
        measured["dnn"] = error_summary(trial.errors) | {"folds": trial.folds, "kernel": trial.kernel}
        measured["calibration"] = calibration(trial.expected, trial.errors)
        measured["network_share"] = float(np.mean(trial.expected <= MAX_ERROR))
    return measured
