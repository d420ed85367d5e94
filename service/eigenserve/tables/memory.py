"""Arrays, sparse matrices, data frames and AnnData objects, read as files are."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eigenserve.arrays import spans
from eigenserve.inputs.columns import numbered
from eigenserve.inputs.containers.annotated import is_annotated, matrix_in
from eigenserve.inputs.containers.frames import Frame, is_frame
from eigenserve.inputs.layout import Layout
from eigenserve.inputs.rows import as_matrix, as_rows
from eigenserve.inputs.sparse import Matrix, Sparse
from eigenserve.inputs.values import text_of
from eigenserve.tables.source import Chunk, Reading, Source, chunk_rows, matrix_chunks

OBS_NAMES = "obs_names"
_FIRST_ROWS = 64  # show how sparse a matrix is


def source_of(data: Any, columns: Sequence[str] | None, reading: Reading, expected: Layout | None) -> Source:
    if is_annotated(data):
        return annotated_source(data, reading, expected)
    if is_frame(data):
        return _Columns(Frame(data))
    return _Array(as_matrix(data, None), columns)


def annotated_source(cells: Any, reading: Reading, expected: Layout | None) -> Source:
    matrix, genes, place = matrix_in(cells, reading.key, reading.layer, expected)
    return Annotated(matrix.tocsr() if hasattr(matrix, "tocsr") else matrix, genes, cells.obs, place)


def _blocks(matrix: Any, count: int) -> Iterator[Matrix]:
    def block(rows: slice) -> Matrix:
        return matrix[rows] if isinstance(matrix, Sparse) else as_matrix(matrix[rows], None)

    first = block(slice(0, min(count, _FIRST_ROWS)))
    return map(block, spans(count, chunk_rows(first.size / max(len(first), 1))))


class _Array(Source):
    def __init__(self, matrix: Matrix, columns: Sequence[str] | None) -> None:
        width = matrix.width if isinstance(matrix, Sparse) else matrix.shape[1]
        self._matrix, self.count, self.names = matrix, len(matrix), list(columns or numbered(width))
        self.is_array = columns is None or isinstance(matrix, Sparse)

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Chunk]:
        return matrix_chunks(_blocks(self._matrix, self.count), numbers, texts, {})


class _Columns(Source):
    def __init__(self, frame: Frame) -> None:
        self._frame, self.count, self.names = frame, frame.count, frame.names
        self.untyped = {at for at, column in enumerate(frame.columns) if column.dtype == object}

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Chunk]:
        for rows in spans(self.count, chunk_rows(len(self.names))):
            values, faults = self._frame.numbers(numbers, rows)
            yield Chunk(values, [list(map(text_of, self._frame.columns[at][rows])) for at in texts], faults)


class Annotated(Source):
    """A matrix of an AnnData, then its obs names, then the columns of `obs`."""

    def __init__(self, matrix: Any, genes: list[str] | None, obs: Any, place: str) -> None:
        self.matrix, (self.count, width) = matrix, matrix.shape
        features = list(map(str, matrix.columns)) if is_frame(matrix) else genes or numbered(width)
        beside: Mapping[str, Any] = {
            **dict.fromkeys([OBS_NAMES, obs.index.name or OBS_NAMES], obs.index.to_numpy()),
            **{str(name): column.array for name, column in obs.items()},
        }
        self._beside = dict(enumerate(beside.values(), width))
        self.names, self.aside, self.default_id = [*features, *beside], self._beside.keys(), width
        self.is_array, self.holds_genes = not is_frame(matrix), genes is not None
        group, _, name = place.partition("/")
        self.key, self.layer = name if group == "obsm" else None, {"layers": name, "raw": "raw"}.get(group)

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Chunk]:
        matrix = as_rows(self.matrix) if is_frame(self.matrix) else self.matrix
        return matrix_chunks(_blocks(matrix, self.count), numbers, texts, self._beside)
