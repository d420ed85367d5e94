"""Arrays, sparse matrices, data frames and AnnData objects, read as files are."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eigenserve.arrays import spans
from eigenserve.inputs.containers.annotated import Genes, is_annotated, matrix_in
from eigenserve.inputs.containers.frames import Frame, is_frame
from eigenserve.inputs.rows import as_matrix
from eigenserve.matrices import Matrix, is_sparse
from eigenserve.schema import Schema
from eigenserve.schema.cells import Cells
from eigenserve.schema.names import numbered
from eigenserve.tables.source import Reading, Source, chunk_rows, matrix_chunks

OBS_NAMES = "obs_names"
_FIRST_ROWS = 64  # show how sparse a matrix is


def source_of(data: Any, columns: Sequence[str] | None, reading: Reading, expected: Schema | None) -> Source:
    if is_annotated(data):
        return annotated_source(data, reading, expected)
    if is_frame(data):
        return _Columns(Frame(data))
    return _Array(as_matrix(data), columns)


def annotated_source(cells: Any, reading: Reading, expected: Schema | None) -> Source:
    matrix, genes, place = matrix_in(cells, reading.key, reading.layer, expected)
    return Annotated(matrix.tocsr() if hasattr(matrix, "tocsr") else matrix, genes, cells.obs, place)


def _blocks(matrix: Any, count: int) -> Iterator[Matrix]:
    def block(rows: slice) -> Matrix:
        return as_matrix(matrix[rows])

    first = block(slice(0, min(count, _FIRST_ROWS)))
    return map(block, spans(count, chunk_rows(first.size / max(first.shape[0], 1))))


class _Array(Source):
    def __init__(self, matrix: Matrix, columns: Sequence[str] | None) -> None:
        self._matrix, (self.count, width) = matrix, matrix.shape
        self.names, self.is_array = list(columns or numbered(width)), columns is None or is_sparse(matrix)

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        return matrix_chunks(_blocks(self._matrix, self.count), numbers, texts, {})


class _Columns(Source):
    def __init__(self, frame: Frame) -> None:
        self._frame, self.count, self.names = frame, frame.count, frame.names
        self.untyped = {at for at, column in enumerate(frame.columns) if column.dtype == object}

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        return (self._frame.cells(numbers, texts, rows) for rows in spans(self.count, chunk_rows(len(self.names))))


class Annotated(Source):
    """A matrix of an AnnData, then its obs names, then the columns of `obs`."""

    def __init__(self, matrix: Any, genes: Genes | None, obs: Any, place: str) -> None:
        self.matrix, (self.count, width) = matrix, matrix.shape
        features = list(map(str, matrix.columns)) if is_frame(matrix) else genes.names if genes else numbered(width)
        beside: Mapping[str, Any] = {
            **dict.fromkeys([OBS_NAMES, obs.index.name or OBS_NAMES], obs.index.to_numpy()),
            **{str(name): column.array for name, column in obs.items()},
        }
        self._beside = dict(enumerate(beside.values(), width))
        self.names, self.aside, self.default_id = [*features, *beside], self._beside.keys(), width
        self.is_array, self.holds_genes = not is_frame(matrix), genes is not None
        self.aliases = genes.aliases if genes else None
        group, _, name = place.partition("/")
        self.key, self.layer = name if group == "obsm" else None, {"layers": name, "raw": "raw"}.get(group)

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        blocks = _blocks(self.matrix.to_numpy() if is_frame(self.matrix) else self.matrix, self.count)
        return matrix_chunks(blocks, numbers, texts, self._beside)
