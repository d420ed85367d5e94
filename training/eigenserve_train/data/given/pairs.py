"""From the user's square matrix to symmetric distances among distinct points, or to what is wrong with it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from eigenserve.arrays import Array, spans
from eigenserve.bundle.catalog import BLANK
from eigenserve.errors import InputError, quoted
from eigenserve.given.edge_lists import undirected
from eigenserve.inputs.links import FARTHEST, Linking
from eigenserve.matrices import Matrix, Sparse, dense, entries_where, is_sparse, sparse, with_values
from eigenserve_train.data.given.reading import Supplied
from eigenserve_train.execution.progress import Progress

_SAMPLE_ROWS, _BLOCK_ROWS = 256, 512
_ROUNDING = 0.01  # of the usual value: the most that float32 leaves on a diagonal, or between the two directions
_PROBES, _LEAST_PROBES, _NEARLY_ALL = 64, 12, 0.9  # rows that tell which way round a matrix is, and how many must agree
_LEAST_FILLED = 0.9  # a matrix with more empty cells is no table of distances in disguise
_UNLIKE = 0.5  # of the usual distance: how far two rows at a distance of 0 may disagree about the others, on average
_AS_AFFINITIES = 'use --input affinities, or metric="affinity" in Python'
_AS_DISTANCES = 'use --input distances, or metric="precomputed" in Python'


@dataclass(frozen=True)
class KnownPairs:
    linking: Linking
    distances: Matrix  # (points, points) float32: an array if all are known, and otherwise with no diagonal
    of_row: Array  # each row's point, or BLANK if it knows no other


def symmetric(supplied: Supplied, progress: Progress) -> tuple[Linking, Matrix]:
    """The distances among all the rows."""
    if supplied.affinity:
        return _of_affinities(supplied.values, progress)
    _require_zero_diagonal(supplied)
    return (_of_sparse if is_sparse(supplied.values) else _of_dense)(supplied.values, progress)


def pairs_of(supplied: Supplied, progress: Progress) -> KnownPairs:
    linking, distances = symmetric(supplied, progress)
    of_row, distances = _without_copies(distances, supplied.names)
    if is_sparse(distances):
        # Neighbours that lie near each other in memory make every product faster.
        order = reverse_cuthill_mckee(distances, symmetric_mode=True)
        order = order[np.diff(distances.indptr)[order] > 0]
        (place := np.full(distances.shape[0], BLANK, np.int32))[order] = np.arange(len(order))
        distances, of_row = distances[order], place[of_row]
        distances = csr_array((distances.data, place[distances.indices], distances.indptr), shape=(len(order),) * 2)
        distances.sort_indices()
    if len(alone := np.flatnonzero(of_row == BLANK)):
        progress.note(
            f"{len(alone):,} isolated node(s), such as {_name(supplied.names, alone[0])}, have no edge or distance to "
            "any other, and are in no row's neighbourhood."
        )
    return KnownPairs(linking, distances, of_row.astype(np.int32))


def _of_affinities(values: Matrix, progress: Progress) -> tuple[Linking, Sparse]:
    """As in scikit-learn, the diagonal does not count, and the two directions are averaged."""
    loops = np.count_nonzero(np.nan_to_num(values.diagonal()))
    if not loops and _nearer_where(values) == "smaller":
        raise InputError(
            "its diagonal is 0 and its values are smaller for rows that are alike, as distances are", _AS_DISTANCES
        )
    if 0 < loops < values.shape[0]:
        progress.note(f"{loops:,} self-loop(s) are left out, since they join a node to no other.")
    weights = _off_diagonal(sparse(values))
    weights = entries_where(weights, weights.data > 0)
    if not weights.nnz:
        raise InputError("no edge joins two nodes with a weight above 0")
    if np.isinf(weights.data).any():
        raise InputError("a weight is infinite", "give a finite one")
    strongest = np.maximum.reduceat(weights.data, weights.indptr[:-1][np.diff(weights.indptr) > 0])
    mirrored = csr_array(weights.T)
    if not (np.array_equal(mirrored.indices, weights.indices) and np.array_equal(mirrored.data, weights.data)):
        mean = (weights + mirrored) / 2
        if mean.nnz == 2 * weights.nnz:  # only one half of the matrix is filled in
            mean *= 2
        elif np.abs((weights - mirrored).data).max(initial=0) > _ROUNDING * np.median(strongest):
            _note_directions(progress)
        weights = mean
    del mirrored
    linking = Linking(True, 1 / float(np.median(strongest)))
    distances = with_values(weights, linking(weights.data))
    return linking, entries_where(distances, distances.data < FARTHEST)


def _of_sparse(values: Sparse, progress: Progress) -> tuple[Linking, Matrix]:
    """A distance that is not stored is not known. A stored 0 is one, as in scikit-learn."""
    given = _off_diagonal(sparse(values))
    given = entries_where(given, np.isfinite(given.data))
    linking, both = _linking(given.data[:: 1 + given.nnz // _SAMPLE_ROWS**2]), undirected(given.astype(np.float64))
    entries = given.tocoo()
    if np.abs(both[entries.row, entries.col] - entries.data).max() > _ROUNDING * linking.length:
        _note_directions(progress)
    distances = with_values(both, linking(both.data))
    if both.nnz == both.shape[0] * (both.shape[0] - 1):
        return linking, _checked(distances.toarray())
    return linking, entries_where(distances, distances.data < FARTHEST)


def _of_dense(values: Array, progress: Progress) -> tuple[Linking, Matrix]:
    size = len(values)
    linking = _linking(values[:: 1 + size // _SAMPLE_ROWS])
    distances, differ = np.empty(values.shape, np.float32), False
    filled = [
        any(np.any(half(values[rows] > 0, rows.start + k)) for rows in spans(size, _BLOCK_ROWS))
        for half, k in ((np.triu, 1), (np.tril, -1))
    ]
    for rows in spans(size, _BLOCK_ROWS):
        one, other = linking(values[rows, rows.start :]), linking(values[rows.start :, rows]).T
        if all(filled):
            one[~(one < FARTHEST)], other[~(other < FARTHEST)] = np.nan, np.nan
            differ = differ or bool(np.any(np.abs(one - other) > _ROUNDING))
            mean = (np.fmin(one, other) + np.fmax(one, other)) / 2
        else:  # only one half of the matrix is filled in
            mean = one if filled[0] else other
            square = mean[:, : len(mean)]
            square[:] = np.triu(square) + np.triu(square, 1).T
        distances[rows, rows.start :], distances[rows.start :, rows] = mean, mean.T
    np.fill_diagonal(distances, 0)
    if differ:
        _note_directions(progress)
    if (known := distances < FARTHEST).all():
        return linking, _checked(distances)
    return linking, _off_diagonal(csr_array((distances[known], known.nonzero()), shape=known.shape))


def _linking(sample: Array) -> Linking:
    if not len(positive := sample[(sample > 0) & np.isfinite(sample)]):
        raise InputError("it has no distance above 0")
    return Linking(False, float(np.median(positive)))


def _require_zero_diagonal(supplied: Supplied) -> None:
    values = supplied.values
    diagonal = np.nan_to_num(values.diagonal(), posinf=0)  # some mark it so, to keep a row from finding itself
    some = np.arange(0, len(diagonal), 1 + len(diagonal) // _SAMPLE_ROWS)
    sample = values[some].data if is_sparse(values) else values[some]
    if not diagonal.any() or diagonal.max() <= _ROUNDING * (usual := _linking(sample).length):
        return
    if np.mean(diagonal[some] >= usual) > _NEARLY_ALL:
        raise InputError("its diagonal holds large values, so these are similarities and no distances", _AS_AFFINITIES)
    row = int(diagonal.argmax())
    raise InputError(
        f"the diagonal must be 0, but the distance from {_name(supplied.names, row)} to itself is {diagonal[row]:g}",
        "give the rows and the columns in one order",
    )


def _checked(distances: Array) -> Array:
    if _nearer_where(distances) == "larger":
        raise InputError("its values are larger for rows that are alike, so these are similarities", _AS_AFFINITIES)
    return distances


def _nearer_where(values: Matrix) -> str | None:
    """Whether a row is like the row of its smallest value, or like that of its largest. None if that is not clear.

    Rows are alike if they have the same pattern, once each column's own level is taken out.
    """
    size = values.shape[0]
    if size < _LEAST_PROBES or (values.nnz if is_sparse(values) else size**2) < _LEAST_FILLED * size * (size - 1):
        return None
    probes = np.unique(np.linspace(0, size - 1, _PROBES).astype(int))
    rows = np.nan_to_num(dense(values[probes]).astype(np.float64), posinf=0)
    if np.count_nonzero(rows) < _LEAST_FILLED * len(rows) * (size - 1):
        return None
    level, others = rows.mean(axis=0), np.ma.masked_array(rows, probes[:, None] == np.arange(size))

    def likeness(partners: Array) -> Array:
        both = np.stack([rows, np.nan_to_num(dense(values[partners]), posinf=0)]) - level
        both[:, np.arange(len(probes)), probes] = both[:, np.arange(len(probes)), partners] = 0
        both -= both.mean(axis=2, keepdims=True)
        return np.asarray(np.vecdot(*both) / (np.sqrt(np.vecdot(both, both)).prod(axis=0) + np.finfo(float).tiny))

    lead = likeness(others.argmin(axis=1)) - likeness(others.argmax(axis=1))
    return "smaller" if np.mean(lead > 0) > _NEARLY_ALL else "larger" if np.mean(lead < 0) > _NEARLY_ALL else None


def _without_copies(distances: Matrix, names: list[str] | None) -> tuple[Array, Matrix]:
    """Rows at a distance of 0 become one point, which has the first one's distances."""
    size = distances.shape[0]
    zeros = (
        entries_where(with_values(distances, distances.data == 0), distances.data == 0)
        if is_sparse(distances)
        else csr_array(distances == 0)
    )
    count, of_row = connected_components(zeros, directed=False) if zeros.nnz else (size, np.arange(size))
    if count == size:
        return of_row, distances
    first = np.unique(of_row, return_index=True)[1]
    if is_sparse(distances):
        return of_row, _off_diagonal(distances[first][:, first])
    copies = np.flatnonzero(first[of_row] != np.arange(size))[:_SAMPLE_ROWS]
    apart = np.abs(distances[copies] - distances[first[of_row[copies]]]).mean(axis=1)
    if count == 1 or np.median(apart) > _UNLIKE * distances[copies].mean():
        row = int(copies[apart.argmax()])
        raise InputError(
            f"it has zeros between rows that are not equal, as in the row of {_name(names, row)}",
            f"leave a distance empty if it is not known. If 0 means no edge, {_AS_AFFINITIES}",
        )
    return of_row, distances[np.ix_(first, first)]


def _off_diagonal(matrix: Sparse) -> Sparse:
    rows = np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))
    return entries_where(matrix, matrix.indices != rows)


def _note_directions(progress: Progress) -> None:
    progress.note("The matrix is not symmetric, so each pair has the mean of its two directions.")


def _name(names: list[str] | None, row: int) -> str:
    return quoted(names[row]) if names else f"row {row}"
