"""What a matrix of cells by genes holds: counts, their logarithms, centred values or something else."""

from dataclasses import replace

import numpy as np

from eigenserve.errors import InputError
from eigenserve.matrices import Matrix, Sparse, entries_where, sparse, stacked, with_values
from eigenserve.schema import Schema
from eigenserve.schema.amounts import LARGEST_LOG, Amounts, in_another_form, logged_rows, raw_rows
from eigenserve.tables import Table

_LEAST_GENES = 100  # a narrower matrix is not taken for genes
_JUDGED_ROWS, _JUDGED_VALUES = 1000, 2**21  # at most, spread evenly over the matrix
_LEAST_ZEROS = 0.1  # of the values; intensities and embeddings have none
_ABUNDANT = 0.02  # of the genes, in which counts and their transforms differ most
_LEAST_DISPERSION = 0.8  # variance over mean; it is 1 or more for counts, less the error of a small sample
_LEAST_PEAK = 3  # a cell's largest count, over its median one
_ROUNDING = 0.01
_LARGEST_LOG2 = 20  # of counts per million
_FLATTEST = 0.01  # of the reference's cells may be flatter than those that set the limit
_MARGIN = 2  # between the reference's own cells and those that are refused


def holds_genes(table: Table, schema: Schema) -> bool:
    return table.source.holds_genes and schema.width >= _LEAST_GENES and not schema.categories


def holds_counts(table: Table) -> bool:
    """It takes a pass over the file, since its first rows may be of one batch, or empty."""
    blocks, start, step = [], 0, 0
    for cells in table.cells(table.candidates, []):
        block = cells.numbers
        step = step or _step(table.count, block.size / block.shape[0])
        blocks.append(sparse(block[-start % step :: step]))
        start += block.shape[0]
    return amounts_in(stacked(blocks)) == "counts"


def amounts_in(rows: Sparse) -> Amounts:
    """Counts may have fractions, as after SoupX or from alevin, and may have been scaled to a common total."""
    rows = _measured(rows)
    values = rows.data
    if np.any(values < 0):
        return "centred"
    if np.all(values == np.floor(values)):
        return "counts"
    if len(values) > (1 - _LEAST_ZEROS) * np.prod(rows.shape):
        return "any"
    if _could_be_logarithms(rows):
        return "logarithms"
    return "counts" if _vary_as_counts(rows) else "any"


def with_amounts(schema: Schema, sample: Matrix, *, genes: bool) -> Schema:
    """With the check of new rows' form. There is none where it would refuse the reference's own rows."""
    if not (genes or schema.amounts == "counts"):
        return replace(schema, amount_limit=None)
    rows = _measured(sparse(sample[:: _step(sample.shape[0], sample.size / sample.shape[0])]))
    if not rows.shape[0]:
        return schema
    if raw_rows(rows, np.inf) and logged_rows(rows, 0):
        raise InputError(
            "some cells hold raw counts and others their logarithms, so they cannot be compared",
            "give the raw counts of all",
            "layer",
        )
    amounts, limit = schema.amounts, None
    if amounts == "counts":
        peaks = rows.max(axis=1).toarray() / rows.sum(axis=1, dtype=float)
        limit = float(np.quantile(peaks, _FLATTEST)) / _MARGIN
    elif (found := amounts_in(rows)) != "counts":
        amounts = found
        limit = max(LARGEST_LOG, _MARGIN * float(rows.data.max())) if found == "logarithms" else None
    if in_another_form(rows, amounts, limit):
        return replace(schema, amount_limit=None)
    return replace(schema, amounts=amounts, amount_limit=limit)


def _step(count: int, values_per_row: float) -> int:
    return int(max(1, np.ceil(count / _JUDGED_ROWS), np.ceil(count * values_per_row / _JUDGED_VALUES)))


def _measured(rows: Sparse) -> Sparse:
    """Without stored zeros, gaps and empty rows."""
    rows = entries_where(rows, np.isfinite(rows.data) & (rows.data != 0))
    return rows[np.flatnonzero(np.diff(rows.indptr))]


def _could_be_logarithms(rows: Sparse) -> bool:
    """If counts are taken for logarithms, and those are undone, one gene holds most of a usual cell."""
    if rows.data.max() > _LARGEST_LOG2:
        return False
    undone = with_values(rows, np.exp2(rows.data.astype(np.float64)) - 1)
    return bool(np.median(undone.max(axis=1).toarray() - undone.sum(axis=1) / 2) < 0)


def _vary_as_counts(rows: Sparse) -> bool:
    """A gene's variance is at least its mean, as Poisson's is, and a few genes stand far above the rest."""
    rows = rows.astype(np.float64)
    if np.ptp(np.log((rows**2).sum(axis=1))) < _ROUNDING:  # square roots of shares, or rows of unit length
        return False
    means = rows.mean(axis=0)
    abundant = np.argsort(-means)[: int(np.ceil(_ABUNDANT * np.count_nonzero(means)))]
    dispersed = np.median(rows[:, abundant].toarray().var(axis=0) / means[abundant]) > _LEAST_DISPERSION
    return bool(dispersed and np.median(rows.max(axis=1).toarray()) > _LEAST_PEAK * np.median(rows.data))
