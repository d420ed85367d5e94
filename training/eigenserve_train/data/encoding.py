"""Fitting the encoding of the user's columns, and deciding each one's scale."""

from dataclasses import dataclass, replace

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.errors import InputError
from eigenserve.inputs.encoding import Encoding, Indicators
from eigenserve.inputs.warping import Warp
from eigenserve.matrices import Matrix, dense, is_sparse, sparse
from eigenserve.schema import Categories, Schema
from eigenserve.tables import Table
from eigenserve_train.choices import Scale
from eigenserve_train.data.amounts import holds_counts, holds_genes
from eigenserve_train.data.dataset import OF_UNIT_LENGTH
from eigenserve_train.data.projection import fit_projection
from eigenserve_train.execution.progress import Progress
from eigenserve_train.schema.scaling import MISMATCH, infer_scales

_DENSE_WIDTH = 2000  # wider sparse rows are projected even without --pca
_COUNT_AXES, _SPARSE_AXES = 30, 64  # more add noise to a reference of thousands of cells; what suits text
_LEAST_CORRELATED = 3  # columns; two always correlate by 1 or −1
_SMALL_SHARE = 0.1  # of a column's values that are not 0 are small, and asinh leaves them about as they are
_NOISE_SHARE, _NOISE_WIDTHS = 0.02, 3  # values below 0 show a column's noise, and asinh stays even so far beyond it


@dataclass(frozen=True)
class ReadingPlan:
    """What the first file says about how all must be read."""

    scale: Scale
    sparse: bool
    axes: int | None  # where the rows are projected before they are ever dense

    @property
    def sample_size(self) -> tuple[int, int]:
        """The most rows, and stored values, to fit on. Rare genes need more rows than medians do."""
        return (20_000, 2**24) if self.axes else (5000, 2**23)


def plan_reading(
    table: Table, schema: Schema, scale: Scale, pca: int | None, old: Model | None, progress: Progress
) -> ReadingPlan:
    if scale == "auto" and holds_genes(table, schema) and holds_counts(table):
        scale = "counts"
    if old:
        projection, settings = old.encoder.encoding.projection, old.manifest.settings
        scale = "none" if projection and scale == "auto" else scale
        if (projection or scale == "counts") and (scale, pca or settings["pca"]) != (
            settings["scale"],
            settings["pca"],
        ):
            raise InputError(
                "--align-to keeps the old model's axes for counts and sparse rows; leave out --scale and --pca"
            )
        return ReadingPlan(scale, old.schema.sparse, projection.basis.shape[1] if projection else None)
    if scale in ("counts", "correlation", "hellinger") and schema.categories:
        cause = "it holds no counts" if scale == "counts" else f"it holds categories, and --scale {scale} takes numbers"
        raise InputError(cause, "make it the label, or ignore it", column=schema.name(min(schema.categories)))
    if scale == "counts":
        return ReadingPlan(scale, True, pca or _COUNT_AXES)
    if scale == "correlation" and schema.width < _LEAST_CORRELATED:
        raise InputError(f"--scale correlation needs at least {_LEAST_CORRELATED} columns; choose another --scale")
    if schema.categories or not is_sparse(_first_rows(table)):
        return ReadingPlan(scale, False, None)
    needs_dense = scale in ("correlation", "asinh")
    if schema.width <= _DENSE_WIDTH and (needs_dense or not (pca and pca < schema.width)):
        return ReadingPlan(scale, True, None)
    if needs_dense:
        raise InputError(
            f"--scale {scale} takes sparse rows of up to {_DENSE_WIDTH:,} columns; use --scale unit or hellinger"
        )
    if pca is None:
        progress.note(f"The {schema.width:,} sparse columns are projected on {_SPARSE_AXES} axes; --pca sets how many.")
    return ReadingPlan("none" if scale == "auto" else scale, True, pca or _SPARSE_AXES)


def fit_encoding(sample: Matrix, schema: Schema, plan: ReadingPlan, seed: int, old: Model | None) -> Encoding:
    """A gap takes its column's median."""
    if plan.axes:
        inherited = old and old.encoder.encoding.projection
        projection = inherited or fit_projection(sparse(sample), plan.scale, plan.axes, seed)
        return Encoding(np.zeros(schema.width), np.ones(projection.basis.shape[1]), projection=projection)
    rows = dense(sample).astype(np.float64)
    categories = tuple(Indicators(at, _shares(rows[:, at], len(kind.values))) for at, kind in schema.categories.items())
    encoding = Encoding(_medians(rows), np.empty(0), categories)
    return replace(encoding, spreads=_spreads(encoding.encode(rows)))


def fit_warp(encoding: Encoding, sample: Matrix, scale: Scale) -> tuple[Encoding, Warp | None]:
    """Also returns the encoding with the spreads that asinh leaves."""
    if encoding.projection:
        return encoding, None
    if scale != "asinh":
        return encoding, Warp(scale) if scale == "correlation" or scale == "hellinger" else None
    rows = encoding.encode(sample)
    warp = Warp(scale, np.array([_cofactor(column) for column in rows.T[: len(encoding.numbers)]]))
    return replace(encoding, spreads=_spreads(warp(rows))), warp


def _cofactor(values: Array) -> float:
    """Too small a one would split the rows that are 0 but for noise into a negative and a positive cluster."""
    if not values.any():
        return 1.0
    small = np.quantile(np.abs(values[values != 0]), _SMALL_SHARE)
    return float(max(small, -_NOISE_WIDTHS * np.quantile(values, _NOISE_SHARE)))


def with_scales(
    schema: Schema, encoding: Encoding, sample: Matrix, scale: Scale, *, is_array: bool
) -> tuple[Schema, Scale]:
    """Each column's scale, and the word for them all: `auto` stays only where they differ. An array is in one unit."""
    if encoding.projection or scale in (*OF_UNIT_LENGTH, "asinh"):
        return replace(schema, types=tuple(replace(kind, scale=None) for kind in schema.types)), scale
    numbers, types = encoding.numbers, schema.column_types
    words: list[str] = ["standard" if scale == "standard" else "none"] * len(numbers)
    if scale == "auto" and not is_array and len(numbers):
        rows = np.where(np.isnan(rows := dense(sample)), encoding.fill, rows)[:, numbers]
        words = infer_scales(rows, encoding.spreads[: len(numbers)], [str(schema.name(at)) for at in numbers.tolist()])
    inferred = dict(zip(numbers.tolist(), words, strict=True))
    types = [
        replace(kind, scale=(scale == "auto" and kind.scale) or inferred.get(at, "standard"))
        for at, kind in enumerate(types)
    ]
    chosen = {kind.scale for kind in types if not isinstance(kind, Categories) or isinstance(kind.scale, float)}
    overall: Scale = (
        "standard" if chosen == {"standard"} or scale == "standard" else "auto" if chosen - {"none"} else "none"
    )
    return schema.retyped(types), overall


def with_indicator(encoding: Encoding, scale: Scale, old: Model | None) -> Encoding:
    """Where the numbers stay as they are, a mismatch of categories weighs as a typical one's standard deviation."""
    numbers = encoding.spreads[: len(encoding.numbers)]
    if old:
        indicator = old.encoder.encoding.indicator
    elif scale in ("none", "unit", "asinh") and not encoding.projection and numbers.any():
        indicator = float(np.median(numbers[numbers > 0])) / MISMATCH
    else:
        return encoding
    return replace(
        encoding, indicator=indicator, spreads=np.append(numbers, encoding.spreads[len(numbers) :] * indicator)
    )


def _first_rows(table: Table) -> Matrix | None:
    """Of a file that holds one matrix."""
    if not table.source.is_array:
        return None
    return next(table.cells(table.candidates, [])).numbers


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
