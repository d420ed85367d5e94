"""`--supervised`: the distance that the labels support. Without the flag, whether it would be worth giving."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Catalog
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.learnt import Learnt
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.search.index import Index
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.execution.progress import Progress
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.prediction import columns
from eigenserve_train.prediction.forms import (
    ENOUGH_ROWS,
    FORMS,
    QUICK_KERNELS,
    Sample,
    Tried,
    as_large_as,
    try_forms,
    withheld_folds,
)
from eigenserve_train.prediction.labelling import Labelling, labelling_from, score
from eigenserve_train.prediction.voting import fit_vote

SAMPLE_ROWS, SAMPLE_VALUES = 64_000, 2**26
"""The most labelled rows that a distance is learnt from."""
LEAST_ROWS = 20
"""Labelled ones. Fewer leave too few to withhold."""
CHECKED_ROWS = 8000
"""Among so many, those are sought that an older model has not seen."""

_SPARING_ROWS = 30_000  # so many can spare the withheld ones; from fewer, the distance is learnt again with them
_GLANCE_ROWS, _GLANCE_VALUES = 2000, 2**18  # on which the flag is tried unasked
_WORTH_TELLING = 0.03  # of accuracy or R²


@dataclass(frozen=True)
class Supervision:
    learnt: Learnt | None
    unseen: Array | None  # the labelled rows that it was not learnt on, if any
    labelling: Labelling | None  # otherwise this, from distances that were learnt alike without each fold
    described: dict[str, Any]


def require_labels(catalog: Catalog) -> None:
    rows, labels = catalog.labelled, catalog.labels
    if labels is None:
        raise InputError("--supervised learns from labels", "name their column with --label, or pass y to fit")
    if len(rows) < LEAST_ROWS or len(np.unique(labels.codes[rows])) < 2:
        raise InputError(f"--supervised needs {LEAST_ROWS} labelled rows, and two different labels; add some")


def sample_of(catalog: Catalog, index: Index, groups: Groups, count: int, seed: int) -> Sample:
    """In random order."""
    assert catalog.labels is not None
    rows = np.random.default_rng(seed).permutation(catalog.labelled)[:count]
    ids, of_row = np.unique(catalog.points[rows], return_inverse=True)
    sizes = None if catalog.group_sizes is None else catalog.group_sizes[ids]
    return Sample(catalog.labels, rows, of_row, index.points(ids), groups.of(ids), sizes)


def learn(sample: Sample, seed: int) -> Supervision:
    folds, sparing = _folds(sample, seed), len(sample.rows) >= _SPARING_ROWS
    with ThreadPoolExecutor(1) as pool:
        on_all = None if sparing else pool.submit(list, sample.learn(np.ones(len(sample.points), bool), seed))
        tried = try_forms(sample, folds, len(FORMS), seed)
    learnt, unseen, labelling = (on_all.result() if on_all else tried.first_maps)[tried.chosen], None, None
    if learnt and sparing:
        unseen = sample.rows[folds[0][sample.of_row]]
    elif learnt:
        labelling = labelling_from(tried.trials[tried.chosen], sample.tally, sample.labels)
    described = {"tried": {form: _score(tried, at, sample) for at, form in enumerate(FORMS)}}
    return Supervision(learnt and as_large_as(sample.points, learnt), unseen, labelling, described)


def keep(learnt: Learnt | None, unseen: Array, sample: Sample, seed: int) -> Supervision:
    """An older model's distance. If too few rows are `unseen` by it, others of its form stand in for it in trials."""
    if learnt is None or len(unseen) >= min(ENOUGH_ROWS, len(sample.rows) / 2):
        return Supervision(learnt, None if learnt is None else unseen, None, {"tried": {}})
    trials = try_forms(sample, _folds(sample, seed), FORMS.index(learnt.form) + 1, seed).trials[-1]
    return Supervision(learnt, None, labelling_from(trials, sample.tally, sample.labels), {"tried": {}})


def _folds(sample: Sample, seed: int) -> list[Array]:
    if not (folds := withheld_folds(sample, seed)):
        raise InputError("--supervised found no labelled rows to withhold, as they are all equal or in one group")
    return folds


def with_columns(
    found: Supervision, dataset: Dataset, plain: Preprocessing, sample: Sample, progress: Progress
) -> Supervision:
    shares = columns.column_shares(dataset, plain, found.learnt, sample.points)
    if (column := columns.giveaway(dataset, plain, sample, shares)) is not None:
        progress.note(
            f"Column {quoted(column)} gives the label away: by itself it predicts nearly every row. If it is only "
            "known once the label is, leave it out with --ignore."
        )
    form = found.learnt.form if found.learnt else "none"
    described = {"form": form, "columns": columns.listed(dataset, shares), "giveaway": column}
    return replace(found, described=described | found.described)


def suggest(catalog: Catalog, index: Index, groups: Groups, seed: int, progress: Progress) -> None:
    """A note, if a brief trial shows that the flag would help."""
    sample = sample_of(catalog, index, groups, min(_GLANCE_ROWS, max(LEAST_ROWS, _GLANCE_VALUES // index.width)), seed)
    if len(sample.rows) < LEAST_ROWS or not (folds := withheld_folds(sample, seed)[:2]):
        return
    tried = try_forms(sample, folds, FORMS.index("linear") + 1, seed)
    before, after = (_score(tried, at, sample) for at in (0, tried.chosen))
    if after - before >= _WORTH_TELLING:
        progress.note(
            f"--supervised would predict the label better. In a brief trial, it raised "
            f"{'R²' if sample.labels.measured else 'the accuracy'} from {before:.2f} to {after:.2f}."
        )


def _score(tried: Tried, form: int, sample: Sample) -> float:
    """The mean over the ways of hiding."""
    vote = fit_vote(tried.trials[form], sample.tally, QUICK_KERNELS, calibrated=False)
    return float(np.mean([score(trial, vote, sample.tally, sample.labels)["score"] for trial in tried.trials[form]]))
