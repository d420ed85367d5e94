"""What a new bundle says of itself, measured on groups of its own rows as if they were new."""

from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array, rms, row_errors
from eigenserve.engines.nystrom import Nystrom
from eigenserve.inputs.queries import Queries
from eigenserve.results import MAX_ERROR
from eigenserve_train.distill.weights import Trial
from eigenserve_train.methods.base import Embedding
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.output.evaluation import calibration, error_summary
from eigenserve_train.output.refit_trial import from_their_places


def measure(model: Model, numbers: Array, rows: Array, groups: Groups, trial: Trial | None) -> dict[str, Any]:
    """The manifest's `fidelity`. `rows` are the training rows with those `numbers`, as `Queries` hold them."""
    returned = model.nystrom.place(Queries(rows, model.reference.steps)).embeddings
    measured: dict[str, Any] = {
        "withheld": groups.summary,
        "nystrom_on_training_rows": rms(row_errors(returned, model.coordinates_of(numbers), model.spread)),
    }
    if trial:
        measured["dnn"] = error_summary(trial.errors) | {"folds": trial.folds, "kernel": trial.kernel}
        measured["calibration"] = calibration(trial.expected, trial.errors)
        measured["network_share"] = float(np.mean(trial.expected <= MAX_ERROR))
    return measured


def from_columns(nystrom: Nystrom, embedding: Embedding, groups: Groups) -> dict[str, Any]:
    """Under `--edges`: how far Nyström puts withheld rows from where their edges do."""
    return error_summary(from_their_places(nystrom, embedding, groups, np.random.default_rng(1))[0])
