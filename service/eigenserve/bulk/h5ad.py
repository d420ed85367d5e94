"""`-o out.h5ad`: the input, with the coordinates in obsm and each row's fields in obs."""

import shutil
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata.io import read_elem, write_elem

from eigenserve.arrays import Array
from eigenserve.tables.h5ad import any_version
from eigenserve.tables.h5ad_groups import members, update

OBSM_KEY, PREFIX = "X_eigenserve", "eigenserve_"
RECORD = "eigenserve_obs"
"""The entry of uns that lists the columns of obs that were added, which embedding the output again replaces."""


def write_annotated(source: Path, target: Path, coordinates: Array, fields: dict[str, Array]) -> None:
    """A field whose name is taken in obs, as `outlier` often is, gets PREFIX, so that nothing is lost."""
    skipped = np.isnan(coordinates[:, 0])
    with h5py.File(source) as file:
        current = "encoding-type" in file.attrs
    if current:  # the matrices are copied as bytes, and never loaded
        shutil.copyfile(source, target)
    with h5py.File(target, "r+" if current else "w", locking=False) as file, any_version():
        if not current:
            with anndata.settings.override(allow_write_nullable_strings=True):
                write_elem(file, "/", anndata.read_h5ad(source))
        for group in {"obsm", "uns"} - set(file):
            write_elem(file, group, {})
        record = members(file["uns"]).get(RECORD)
        earlier = set(read_elem(file["uns"][record]) if record else ())
        taken = members(file["obs"]).keys() - earlier
        columns = {
            PREFIX + name if name in taken else name: _column(values, skipped) for name, values in fields.items()
        }
        update(file["obs"], columns, earlier)
        update(file["obsm"], {OBSM_KEY: np.asarray(coordinates, np.float32)})
        update(file["uns"], {RECORD: list(columns)})


def _column(values: Array, skipped: Array) -> Any:
    """Text becomes categories of plain strings: anndata below 0.11 cannot read those that pandas 3 would choose."""
    if values.dtype.kind in "biu" and skipped.any():  # a row that was skipped has no flag and no cluster
        return (pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray)(values, skipped)
    if values.dtype != object:
        return values
    codes, names = pd.factorize(values, sort=True)
    return pd.Categorical.from_codes(codes, pd.Index(map(str, names), dtype=object))
