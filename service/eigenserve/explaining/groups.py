"""What a group of training rows is like, and what sets it apart from the others."""

import numpy as np

from eigenserve.arrays import Array, squared_norms
from eigenserve.bundle.catalog import Catalog
from eigenserve.explaining.results import Group, Trait
from eigenserve.inputs.decoding import Decoder

_LABELS, _TYPICAL, _TRAITS = 3, 3, 5  # that are listed
_LEAST_EFFECT = 0.4  # standard deviations; a smaller difference sets nothing apart
_SAMPLE_ROWS, _SAMPLE_VALUES = (100, 4000), 2**20  # of a group, and of the rest


class Describer:
    def __init__(self, catalog: Catalog, coordinates: Array, columns: Decoder | None) -> None:
        """`coordinates` are the points'. A model of a given graph has no `columns`."""
        self._catalog, self._coordinates, self._columns = catalog, coordinates, columns
        width = len(columns.steps.center) if columns else coordinates.shape[1]
        self._most = int(np.clip(_SAMPLE_VALUES // width, *_SAMPLE_ROWS))
        self._everyone = _some(np.flatnonzero(catalog.points >= 0), 4 * self._most)

    def __call__(self, rows: Array, cluster: int | None = None) -> Group:
        """Of at least one row, all of them in the graph."""
        catalog, columns, sample = self._catalog, self._columns, _some(rows, self._most)
        points = catalog.points[sample]
        own = columns.scaled(points) if columns else self._coordinates[points]
        first = np.unique(points, return_index=True)[1]
        typical = sample[first[squared_norms(own[first] - np.median(own, axis=0)).argsort()[:_TYPICAL]]]
        rest = _some(np.setdiff1d(self._everyone, rows), self._most)
        traits = []
        if columns and columns.meaningful and len(rest):
            traits = _traits(columns, own, columns.scaled(catalog.points[rest]))
        return Group(
            cluster,
            len(rows),
            self._labels(rows),
            catalog.names(typical).tolist(),
            traits,
            bool(catalog.labels and catalog.labels.measured),
        )

    def _labels(self, rows: Array) -> dict[str, float]:
        if (labels := self._catalog.labels) is None or not len(rows := rows[labels.codes[rows] >= 0]):
            return {}
        if labels.measured:
            return dict(
                zip(("low", "median", "high"), np.quantile(labels.of_rows(rows), [0.1, 0.5, 0.9]).tolist(), strict=True)
            )
        counts = np.bincount(labels.codes[rows])
        commonest = np.argsort(-counts, kind="stable")[: min(_LABELS, np.count_nonzero(counts))]
        return dict(zip(labels.text(commonest).tolist(), (counts[commonest] / len(rows)).tolist(), strict=True))


def _traits(columns: Decoder, own: Array, rest: Array) -> list[Trait]:
    """By the difference of the means, in the standard deviation of the two together."""
    encoding, means = columns.encoding, np.stack([own.mean(axis=0, dtype=float), rest.mean(axis=0, dtype=float)])
    lead, variances = means[0] - means[1], (own.var(axis=0, dtype=float) + rest.var(axis=0, dtype=float)) / 2
    if projection := encoding.projection:  # the axes do not say how much a gene varies beside them
        effects = projection.basis @ lead / np.sqrt(np.square(projection.basis) @ variances).max()
        features, numbers = projection.used, len(effects)
    else:
        effects = lead / np.sqrt(variances + lead**2 / 4 + np.finfo(np.float32).eps ** 2)
        features, numbers = encoding.features, len(encoding.numbers)
    # A category is told by the value that the group has, and not by one that it lacks.
    strengths = np.where(np.arange(len(effects)) < numbers, np.abs(effects), effects)
    values, shares = columns.values(means), columns.encoded(means) / encoding.indicator
    traits: dict[int, Trait] = {}
    for at in np.argsort(-strengths, kind="stable").tolist():
        if strengths[at] < _LEAST_EFFECT or len(traits) == _TRAITS:
            break
        feature = int(features[at])
        if at < numbers:
            category, pair = None, values[:, feature]
        else:
            category, pair = (
                columns.schema.categories[feature].values[at - int(np.argmax(features == feature))],
                shares[:, at].clip(0, 1),
            )
        traits.setdefault(
            feature, Trait(columns.names[feature], category, float(pair[0]), float(pair[1]), float(effects[at]))
        )
    return list(traits.values())


def _some(rows: Array, most: int) -> Array:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
