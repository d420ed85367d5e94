"""10x folders and `.h5` files, read as an AnnData with the barcodes as its obs names."""

import csv
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy.io import mminfo, mmread

from eigenserve.errors import InputError, quoted
from eigenserve.inputs.containers.annotated import genes_in
from eigenserve.matrices import Sparse, csr, select_columns, sparse
from eigenserve.schema import Schema
from eigenserve.tables.memory import Annotated
from eigenserve.tables.source import Reading, Source, open_text
from eigenserve.tables.tenx.files import lists_beside

_GENES = "Gene Expression"


def open_matrix(path: Path, expected: Schema | None) -> Source:
    barcodes, features = map(_lines, lists_beside(path))
    if (shape := mminfo(path)[:2]) != (len(features), len(barcodes)):
        raise InputError(
            f"it has {shape[0]:,} rows and {shape[1]:,} columns, but the lists beside it have {len(features):,} "
            f"features and {len(barcodes):,} barcodes",
            "use the three files of one run, with the features as rows and no header in the lists",
        )
    ids, names = [line[0] for line in features], [line[:2][-1] for line in features]
    kinds = [line[2] if len(line) > 2 else _GENES for line in features]
    return _source(_Market(path, len(barcodes), kinds), [line[0] for line in barcodes], names, ids, expected)


def open_h5(path: Path, reading: Reading, expected: Schema | None) -> Source:
    if not h5py.is_hdf5(path):
        raise InputError("it is no HDF5 file, or it is damaged", "fetch or save it again")
    with h5py.File(path) as file:
        group = file[_matrix_group(file, reading.key)]
        places = ("features/name", "features/id") if "features" in group else ("gene_names", "genes")
        barcodes, names, ids = (group[place].asstr()[:].tolist() for place in ("barcodes", *places))
        kinds = group["features/feature_type"].asstr()[:].tolist() if "features" in group else [_GENES] * len(ids)
        return _source(_Hierarchical(path, len(barcodes), kinds, group.name), barcodes, names, ids, expected)


def _matrix_group(file: Any, key: str | None) -> str:
    """Cell Ranger 3 and later write `matrix`, and version 2 a group for each genome."""
    needed = {"barcodes", "data", "indices", "indptr"}
    groups = [name for name, group in file.items() if isinstance(group, h5py.Group) and needed <= set(group)]
    if not groups:
        held = ", ".join(map(quoted, list(file)[:5])) or "nothing"
        remedy = "name it .h5ad" if {"obs", "var"} <= set(file) else "save its rows as .h5ad, .npy or Parquet"
        raise InputError(f"of .h5 files, only 10x Genomics' count matrices are read, and this one holds {held}", remedy)
    if key in groups or (key is None and len(groups) == 1):
        return key or str(groups[0])
    raise InputError(f"it holds the matrices {', '.join(map(quoted, groups))}", option="key")


def _lines(path: Path) -> list[list[str]]:
    with open_text(path) as text:
        return [line for line in csv.reader(text, delimiter="\t") if line]


class _Counts(ABC):
    """Cells by genes, read only once rows are asked for. Antibodies, guides and peaks beside genes are left out."""

    def __init__(self, path: Path, count: int, kinds: list[str]) -> None:
        self.path, self.width = path, len(kinds)
        self.kept = [at for at, kind in enumerate(kinds) if kind == _GENES] or list(range(len(kinds)))
        self.shape, self._columns = (count, len(self.kept)), np.array(self.kept, int)

    def __getitem__(self, rows: slice) -> Sparse:
        return select_columns(sparse(self.read(*rows.indices(self.shape[0])[:2])), self._columns)

    @abstractmethod
    def read(self, start: int, stop: int) -> Sparse: ...


class _Market(_Counts):
    """Its entries may come in any order, so it is held whole."""

    def read(self, start: int, stop: int) -> Sparse:
        return self._whole[start:stop]

    @cached_property
    def _whole(self) -> Sparse:
        return csr(mmread(self.path, spmatrix=False).T.astype(np.float32))


class _Hierarchical(_Counts):
    def __init__(self, path: Path, count: int, kinds: list[str], group: str) -> None:
        super().__init__(path, count, kinds)
        self._group = group

    def read(self, start: int, stop: int) -> Sparse:
        with h5py.File(self.path) as file:
            group = file[self._group]
            starts = group["indptr"][start : stop + 1].astype(np.int64)
            values, genes = (group[name][starts[0] : starts[-1]] for name in ("data", "indices"))
        return csr((values.astype(np.float32), genes, starts - starts[0]), (stop - start, self.width))


def _source(counts: _Counts, barcodes: list[str], names: list[str], ids: list[str], expected: Schema | None) -> Source:
    var = pd.DataFrame({"gene_ids": ids}, names).iloc[counts.kept]
    return Annotated(counts, genes_in(var, expected), pd.DataFrame(index=barcodes), "X")
