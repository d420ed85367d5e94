"""`-o out.h5ad`: the input, with the coordinates in obsm and each row's fields in obs."""

import shutil
from pathlib import Path

import anndata
import h5py
import numpy as np
from anndata.io import read_elem, write_elem

from eigenserve.arrays import Array
from eigenserve.tables.h5ad import any_version

OBSM_KEY, PREFIX = "X_eigenserve", "eigenserve_"
RECORD = "uns/eigenserve_obs"
"""The columns of obs that were added, which embedding the output again replaces."""


def write_annotated(source: Path, target: Path, coordinates: Array, fields: dict[str, Array]) -> None:
    """A field whose name is taken in obs, as `outlier` often is, gets PREFIX, so that nothing is lost."""
    with h5py.File(source) as file:
        current = "encoding-type" in file.attrs
    if current:  # the matrices are copied as bytes, and never loaded
        shutil.copyfile(source, target)
    with h5py.File(target, "r+" if current else "w", locking=False) as file, any_version():
        if not current:
            write_elem(file, "/", anndata.read_h5ad(source))
        earlier = read_elem(file[RECORD]) if RECORD in file else []
        obs = read_elem(file["obs"]).drop(columns=earlier, errors="ignore")
        columns = {PREFIX + name if name in obs else name: values for name, values in fields.items()}
        for column, values in columns.items():
            obs[column] = values
            if values.dtype == object:
                obs[column] = obs[column].astype("category").cat.rename_categories(str)
        with anndata.settings.override(allow_write_nullable_strings=True):
            write_elem(file, "obs", obs)
        for group in {"obsm", "uns"} - set(file):
            write_elem(file, group, {})
        write_elem(file["obsm"], OBSM_KEY, np.asarray(coordinates, np.float32))
        write_elem(file, RECORD, list(columns))
