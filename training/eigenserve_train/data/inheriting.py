"""`--align-to` a model with a learnt distance. One that was learnt again would differ too much to keep the frame."""

from dataclasses import replace

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.inputs.learnt import Learnt
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.data.reading import as_old_model_takes, old_columns

_ROUNDING = 1e-5  # of a typical row's largest value; a nearer row is the same row


def has_distance_for(old: Model, dataset: Dataset) -> bool:
    settings = old.manifest.settings
    return bool(settings.get("supervised")) and (settings["scale"], settings["pca"]) == (dataset.scale, dataset.pca)


def inherited(old: Model, dataset: Dataset, fitted: Preprocessing) -> Preprocessing:
    """The old model's. A new category counts as the others of its column do, or not at all after a linear step."""
    steps, known, width = old.preprocessing, old_columns(dataset, old), dataset.width
    if len(known) == width:
        return steps

    def widened(values: Array, others: Array) -> Array:
        (wide := others.copy())[known] = values
        return wide

    def like_its_column(values: Array) -> Array:
        features = dataset.encoding.features
        return widened(values, (np.bincount(features[known], values) / np.bincount(features[known]))[features])

    def with_zeros(matrix: Array) -> Array:
        return widened(matrix, np.zeros((width, matrix.shape[1])))

    steps = replace(steps, center=widened(steps.center, fitted.center), gain=like_its_column(steps.gain))
    if steps.basis is not None:
        return replace(steps, basis=with_zeros(steps.basis))
    if (learnt := steps.learnt) is None:
        return steps
    linear = None if learnt.linear is None else with_zeros(learnt.linear)
    hidden = None if learnt.hidden is None else np.vstack([with_zeros(learnt.hidden[:-1]), learnt.hidden[-1]])
    return replace(steps, learnt=Learnt(like_its_column(learnt.weights), linear, hidden, learnt.outer))


def new_to(old: Model, dataset: Dataset, rows: Array) -> Array:
    """Those of the `rows` whose labels the old distance cannot have been learnt from."""
    if old.schema.label_column != dataset.schema.label_column:
        return rows
    rows = np.sort(rows)
    nearest = old.nystrom.index.search(as_old_model_takes(dataset, rows, old).points, 1)
    return np.asarray(rows[nearest.distances[:, 0] > _ROUNDING])
