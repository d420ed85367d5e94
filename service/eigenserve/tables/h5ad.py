"""AnnData: X, sparse or dense, or one entry of obsm. Ids and labels come from obs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from anndata.io import read_elem, sparse_dataset

from eigenserve.arrays import spans
from eigenserve.errors import InputError, quoted
from eigenserve.inputs.columns import numbered
from eigenserve.tables.source import Chunk, chunk_rows

OBS_NAMES = "obs_names"


class H5ad:
    def __init__(self, path: Path, key: str | None) -> None:
        self._path, self._place = path, "X" if key in (None, "X") else f"obsm/{key}"
        with h5py.File(path) as file:
            if self._place not in file:
                keys = ", ".join(map(quoted, file.get("obsm", ()))) or "nothing"
                raise InputError(f"it has no {quoted(self._place)}; choose with --key from obsm, which holds {keys}")
            self.count, width = self._matrix(file).shape
            features = list(map(str, read_elem(file["var"]).index)) if self._place == "X" else numbered(width)
            self.names = [*features, OBS_NAMES, *map(str, file["obs"].attrs["column-order"])]
        self.aside = set(range(width, len(self.names)))

    def chunks(self, features: list[int], texts: list[int]) -> Iterator[Chunk]:
        with h5py.File(self._path) as file:
            matrix, obs = self._matrix(file), file["obs"]
            places = [obs.attrs["_index"] if self.names[at] == OBS_NAMES else self.names[at] for at in texts]
            columns = [read_elem(obs[place]) for place in places]
            if getattr(matrix, "format", None) == "csc":  # stored by column, so rows cannot be streamed
                matrix = matrix.to_memory().tocsr()
            for rows in spans(self.count, chunk_rows(len(self.names))):
                block = matrix[rows]
                block = block if isinstance(block, np.ndarray) else block.toarray()
                yield Chunk(block[:, features], [[_text(value) for value in column[rows]] for column in columns])

    def _matrix(self, file: Any) -> Any:
        stored = file[self._place]
        if stored.attrs.get("encoding-type") == "dataframe":
            return read_elem(stored).to_numpy(float)
        return stored if isinstance(stored, h5py.Dataset) else sparse_dataset(stored)


def _text(value: Any) -> str:
    return "" if not isinstance(value, str) and str(value) in ("nan", "<NA>", "None") else str(value)
