"""How well a row's neighbours predict its label, after preprocessing and once embedded."""

from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Labels, vote
from eigenserve.results import VOTERS
from eigenserve.search.building import build_index
from eigenserve_train.outliers.groups import Groups

_LABELLED_ROWS = 2000  # an accuracy is then good to about a point


def label_scores(model: Model, coordinates: Array, groups: Groups) -> dict[str, Any]:
    """`label_accuracy` for classes or `label_r2` for a measurement, with each row's group hidden from it.

    Unless the user named the groups, new rows may just as well join the ones there are. `single_rows` then has the
    scores with only the row itself hidden.
    """
    catalog, labels = model.catalog, model.catalog.labels
    if labels is None or not (labelled := np.flatnonzero((labels.codes >= 0) & (catalog.points >= 0))).size:
        return {}
    rows = np.random.default_rng(0).choice(labelled, min(len(labelled), _LABELLED_ROWS), replace=False)

    def centred(placed: Array) -> Array:
        return np.asarray((placed - model.centre) / model.spread, np.float32)

    ids, index, embedded = catalog.points[rows], model.nystrom.index, build_index(centred(coordinates))
    # Where a tiny reference has too few voters, the other places abstain.
    codes = {space: np.full((len(rows), VOTERS), -1) for space in ("input", "embedding")}
    for here, hidden in groups.apart(ids):
        nystrom, voters = model.nystrom.hiding(hidden), min(VOTERS, int(np.count_nonzero(~hidden)))
        points = index.points(ids[here])
        nearest = nystrom.index.search(points, voters), embedded.hiding(hidden).search(centred(nystrom(points)), voters)
        for space, found in zip(codes, nearest, strict=True):
            codes[space][here, :voters] = labels.codes[catalog.rows(found, voters).ids]
    scores: dict[str, Any] = {"rows": len(rows)} | {space: _score(labels, rows, codes[space]) for space in codes}

    if not groups.given and len(np.unique(groups.number)) < catalog.in_graph:
        count, scores["single_rows"] = min(VOTERS + 1, catalog.in_graph), {}
        for space, searched, queries in (
            ("input", index, index.points(ids)),
            ("embedding", embedded, centred(coordinates[ids])),
        ):
            near = catalog.rows(searched.search(queries, count), count).ids
            others = np.take_along_axis(near, np.argsort(near == rows[:, None], kind="stable")[:, :-1], axis=1)
            scores["single_rows"][space] = _score(labels, rows, labels.codes[others])
    return {"label_r2" if labels.measured else "label_accuracy": scores}


def _score(labels: Labels, rows: Array, voters: Array) -> float:
    """Accuracy, or R², of the prediction from each row's (n, k) codes of `voters`."""
    if labels.values is None:
        return float(np.mean(vote(voters)[0] == labels.codes[rows]))
    truth, predicted = labels.values[labels.codes[rows]], labels.predict(voters, np.zeros(len(rows), bool))[0]
    squares = (np.where(np.isnan(predicted), truth.mean(), predicted) - truth) ** 2
    return float(1 - squares.mean() / (truth.var() or 1))
