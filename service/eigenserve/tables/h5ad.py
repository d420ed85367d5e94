"""AnnData: X, a layer or an entry of obsm, sparse or dense. Ids and labels come from obs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py
from anndata.io import sparse_dataset

from eigenserve.inputs.containers.annotated import choose_matrix, genes_in
from eigenserve.schema import Schema
from eigenserve.schema.cells import Cells
from eigenserve.tables.h5ad_groups import members, read_frame
from eigenserve.tables.memory import Annotated, annotated_source
from eigenserve.tables.source import Reading, Source


@contextmanager
def any_version() -> Iterator[None]:
    """anndata warns of each old layout that it reads, and of repeated names."""
    with warnings.catch_warnings(action="ignore"):
        yield


def open_h5ad(path: Path, reading: Reading, expected: Schema | None) -> Source:
    with h5py.File(path) as file, any_version():
        if isinstance(file.get("obs"), h5py.Group):
            return _Streamed(path, file, reading, expected)
        # Before anndata 0.7, only its whole-file reader knows the layout.
        return annotated_source(anndata.read_h5ad(path), reading, expected)


def obsm_keys(path: Path) -> list[str]:
    with h5py.File(path) as file:
        if (stored := file.get("obsm")) is None:
            return []
        return list(stored.dtype.names if isinstance(stored, h5py.Dataset) else members(stored))


class _Streamed(Annotated):
    def __init__(self, path: Path, file: Any, reading: Reading, expected: Schema | None) -> None:
        stored_at = {place: place for place in ("X", "raw/X") if place in file}
        for group in {"obsm", "layers"} & set(file):
            stored_at |= {f"{group}/{name}": f"{group}/{child}" for name, child in members(file[group]).items()}
        place = choose_matrix(stored_at, reading.key, reading.layer, expected)
        self._path, self._stored_at = path, stored_at[place]
        genes = None
        if not place.startswith("obsm/"):
            genes = genes_in(read_frame(file["raw/var" if place == "raw/X" else "var"]), expected)
        super().__init__(self._open(file), genes, read_frame(file["obs"]), place)

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        with h5py.File(self._path) as file:
            with any_version():
                self.matrix = self._open(file)
            if getattr(self.matrix, "format", None) == "csc":  # stored by column, so rows cannot be streamed
                self.matrix = self.matrix.to_memory().tocsr()
            yield from super().chunks(numbers, texts)

    def _open(self, file: Any) -> Any:
        stored = file[self._stored_at]
        if isinstance(stored, h5py.Dataset):
            return stored
        return read_frame(stored) if stored.attrs.get("encoding-type") == "dataframe" else sparse_dataset(stored)
