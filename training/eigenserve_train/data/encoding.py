"""Fitting the encoding of the user's columns, and deciding what `--scale auto` means for them."""

from dataclasses import dataclass, replace

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.encoding import Category, Encoding
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.sparse import Matrix, Sparse, dense
from eigenserve.tables import Table
from eigenserve_train.data.dataset import Scale
from eigenserve_train.data.kinds import series_of
from eigenserve_train.data.projection import fit_projection
from eigenserve_train.execution.progress import Progress

MISMATCH = float(np.sqrt(2))
"""The distance between two categories' indicators, in units of one indicator."""

_DENSE_WIDTH = 2000  # wider sparse rows are projected even without --pca
_COUNT_AXES, _SPARSE_AXES = 50, 64  # scanpy's default; and what suits text
_LEAST_GENES = 100  # with fewer columns, whole numbers in an .h5ad are not taken for counts
_UNLIKE_SPREADS = 3.0  # the ratio of the widest column to the narrowest, above which `auto` standardises


@dataclass(frozen=True)
class Plan:
    """What the first rows say about how all must be read."""

    scale: Scale
    sparse: bool
    axes: int | None  # where the rows are projected before they are ever dense

    @property
    def sample_size(self) -> tuple[int, int]:
        """The most rows, and stored values, to fit on. Rare genes need more rows than medians do."""
        return (20_000, 2**24) if self.axes else (5000, 2**23)


def plan_reading(
    table: Table, layout: Layout, scale: Scale, pca: int | None, old: Model | None, progress: Progress
) -> Plan:
    first_rows = Sparse.of(head) if (head := _first_rows(table)) is not None else None
    sparse = isinstance(head, Sparse)
    if scale == "auto" and first_rows is not None:
        values = first_rows.values
        counts = table.source.holds_genes and layout.width >= _LEAST_GENES and np.all(values == np.abs(np.rint(values)))
        scale = "counts" if counts else "none"
    if old:
        projection, settings = old.encoder.encoding.projection, old.manifest.settings
        if (projection or scale == "counts") and (scale, pca or settings["pca"]) != (
            settings["scale"],
            settings["pca"],
        ):
            raise InputError(
                "--align-to keeps the old model's axes for counts and sparse rows; leave out --scale and --pca"
            )
        return Plan(scale, old.layout.sparse, projection.basis.shape[1] if projection else None)
    if scale == "counts":
        if layout.categories:
            raise InputError(f"{layout.name(min(layout.categories))} holds no counts; give it to --label or --ignore")
        return Plan(scale, True, pca or _COUNT_AXES)
    if not sparse or layout.categories or (layout.width <= _DENSE_WIDTH and not (pca and pca < layout.width)):
        return Plan(scale, sparse, None)
    if pca is None:
        progress.note(f"The {layout.width:,} sparse columns are projected on {_SPARSE_AXES} axes; --pca sets how many.")
    return Plan(scale, True, pca or _SPARSE_AXES)


def fit_encoding(sample: Matrix, layout: Layout, gaps: Array, plan: Plan, seed: int, old: Model | None) -> Encoding:
    """A gap takes its column's median. A mismatch of categories weighs as a typical column's standard deviation."""
    if plan.axes:
        inherited = old and old.encoder.encoding.projection
        projection = inherited or fit_projection(Sparse.of(sample), plan.scale, plan.axes, seed)
        return Encoding(np.zeros(layout.width), gaps > 0, np.ones(projection.basis.shape[1]), (), 1, True, projection)
    rows = dense(sample).astype(np.float64)
    categories = tuple(
        Category(feature, list(values), _shares(rows[:, feature], len(values)))
        for feature, values in layout.categories.items()
    )
    encoding = Encoding(_medians(rows), gaps > 0, np.empty(0), categories, sparse=plan.sparse)
    encoding = replace(encoding, spreads=_spreads(encoding.encode(rows)))
    numbers = encoding.spreads[: len(encoding.numbers)]
    if old:
        indicator = old.encoder.encoding.indicator
    elif choose_scale(plan.scale, encoding, layout) in ("none", "unit") and numbers.any():
        indicator = float(np.median(numbers[numbers > 0])) / MISMATCH
    else:
        return encoding
    return replace(
        encoding, indicator=indicator, spreads=np.append(numbers, encoding.spreads[len(numbers) :] * indicator)
    )


def choose_scale(scale: Scale, encoding: Encoding, layout: Layout) -> Scale:
    """`auto` standardises named columns of unlike spreads. It stays `auto` if some of them form a numbered series."""
    if scale != "auto" or layout.columns is None:
        return "none" if scale == "auto" else scale
    own = encoding.spreads[: len(encoding.numbers)]
    shared = pooled_by_series(own, [layout.columns[at] for at in encoding.numbers])
    if not own.any() or shared.max() <= _UNLIKE_SPREADS * shared[shared > 0].min():
        return "none"
    return "standard" if np.array_equal(shared, own) else "auto"


def pooled_by_series(spreads: Array, names: list[str]) -> Array:
    """The columns of a numbered series are in one unit, so they share their RMS spread."""
    if not spreads.any():
        return spreads
    series, largest = series_of(names), spreads.max()
    sizes = np.bincount(series)
    pooled = largest * np.sqrt(np.bincount(series, (spreads / largest) ** 2) / sizes)
    return np.where(sizes[series] > 1, pooled[series], spreads)


def _first_rows(table: Table) -> Matrix | None:
    """Of a file that holds one matrix."""
    if not table.source.is_array:
        return None
    with table.naming_the_file():
        return next(table.source.chunks(table.candidates, [])).values


def _medians(rows: Array) -> Array:
    """Of each column's known values, or 0 where it has none."""
    known = (~np.isnan(rows)).sum(axis=0)
    ordered = np.sort(rows, axis=0)  # gaps go last
    return np.where(known > 0, ordered[np.maximum(known - 1, 0) // 2, np.arange(rows.shape[1])], 0)


def _spreads(rows: Array) -> Array:
    """Standard deviations whose squares need not be finite."""
    reach = np.abs(rows).max(axis=0)
    shrunk = rows / np.where(reach > 0, reach, 1)
    return np.asarray((shrunk - shrunk[0]).std(axis=0) * reach)


def _shares(codes: Array, count: int) -> Array:
    tally = np.bincount(codes[codes >= 0].astype(int), minlength=count)
    return tally / tally.sum() if tally.any() else np.full(count, 1 / count)
