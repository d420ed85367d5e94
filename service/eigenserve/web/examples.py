"""Made-up rows to try a model on, for the explorer and `/docs`."""

from typing import Any, cast

import numpy as np

from eigenserve.arrays import squared_norms
from eigenserve.model import Model
from eigenserve.references import GivenReference

_AVERAGED = 10  # training rows make an example
_LINKS, _DIGITS = 3, 3  # that an example of a given graph has, and that their values have
_CANDIDATES = 20_000  # training rows among which those links are sought


def example_rows(model: Model, count: int = 3) -> list[Any]:
    """Rows to try the model on. Each is the mean of a neighbourhood, so that no training row is given away."""
    if not model.reference.has_columns:
        return _example_links(model, count)
    index, columns = model.by_columns.index, model.by_columns.decoder
    seeds = index.points(np.random.default_rng(0).integers(index.size, size=count))
    values = columns.values(columns.scaled(index.search(seeds, _AVERAGED).ids).mean(axis=1, dtype=np.float64))
    every, projection = np.arange(model.width), columns.encoding.projection
    if projection and projection.normalisation == "counts":
        values = np.rint(values)
    elif not projection:
        values = columns.rounded(values, every)
    rows = columns.spelled(values, every).tolist()
    if model.columns and (projection or model.schema.categories):  # a sparse row names only what is not zero
        return [
            {name: cell for name, cell in zip(model.columns, row, strict=True) if cell or not projection}
            for row in rows
        ]
    return list(rows)


def _example_links(model: Model, count: int) -> list[Any]:
    """Each names a few training rows that lie together, at the usual distance or weight."""
    random, steps = np.random.default_rng(0), cast(GivenReference, model.reference).steps
    rows = random.permutation(np.flatnonzero(model.catalog.points >= 0))[:_CANDIDATES]
    value = float(f"{1 / steps.length if steps.affinity else steps.length:.{_DIGITS}g}")
    coordinates = model.coordinates_of(rows)
    near = (rows[squared_norms(coordinates - seed).argsort()[:_LINKS]] for seed in coordinates[:count])
    return [dict.fromkeys(map(str, model.catalog.names(some).tolist()), value) for some in near]
