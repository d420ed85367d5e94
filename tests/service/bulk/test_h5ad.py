"""`.h5ad` files in the plain layout and in anndata 0.14's indexed one, read and annotated."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from eigenserve.bulk.h5ad import write_annotated
from eigenserve.errors import InputError
from eigenserve.tables import Reading
from eigenserve.tables.h5ad import obsm_keys
from reading import read

VALUES = np.random.default_rng(0).normal(size=(6, 4))
IDS, GENES, KINDS = list("uvwxyz"), list("abcd"), ["T", "B", "T", "NK", "NK", "B"]
FIELDS = {"outlier": np.arange(6) > 3, "predicted": np.array(["B", None, "T", "T", "B", "B"], object)}

needs_0_14 = pytest.mark.skipif(not hasattr(anndata, "WriteCompat"), reason="anndata 0.14 needs Python 3.13")


def cells():
    obs = pd.DataFrame({"kind": pd.Categorical(KINDS), "outlier": np.arange(6)}, IDS)
    obsm = {"X_pca": VALUES[:, :2], "frame": pd.DataFrame(-VALUES, IDS, list("pqrs")), "item_0": VALUES[:, 1:]}
    layers = {"twice": sparse.csr_matrix(2 * VALUES)}
    return anndata.AnnData(VALUES, obs, pd.DataFrame(index=GENES), {"note": "kept"}, obsm=obsm, layers=layers)


def renumber(group, names, listing, prefix, version):
    for name in names:
        group.move(name, f"moving {name}")
    for at, name in enumerate(names):
        group.move(f"moving {name}", f"{prefix}_{at}")
    group[listing] = np.array([name.removeprefix("_index") for name in names], h5py.string_dtype())
    group[listing].attrs.update({"encoding-type": "string-array", "encoding-version": "0.2.0"})
    group.attrs["encoding-version"] = version


def plain(path):
    cells().write_h5ad(path)


def indexed_by_hand(path):
    """For the Pythons on which anndata cannot write it."""
    plain(path)
    with h5py.File(path, "r+") as file:
        for frame in file["obs"], file["var"], file["obsm/frame"]:
            names = [frame.attrs.pop("_index"), *frame.attrs.pop("column-order")]
            renumber(frame, names, "columns", "column", "0.3.0")
            frame.attrs.update({"df:index": 0, "df:shape": [4 if frame.name == "/var" else 6, len(names)]})
        for mapping in file["obsm"], file["layers"], file["uns"]:
            renumber(mapping, list(mapping), "keys", "item", "0.2.0")


def indexed_by_anndata(path):
    cells().write_h5ad(path, compat="0.14")


@pytest.fixture(params=[plain, indexed_by_hand, pytest.param(indexed_by_anndata, marks=needs_0_14)])
def path(request, tmp_path):
    request.param(tmp_path / "cells.h5ad")
    return tmp_path / "cells.h5ad"


def annotated_twice(path):
    write_annotated(path, once := path.with_name("once.h5ad"), VALUES[:, :3], {"filled": np.ones(6, int), **FIELDS})
    write_annotated(once, twice := path.with_name("twice.h5ad"), VALUES[:, 2:], FIELDS)
    return twice


def test_every_matrix_is_found_by_its_name(path):
    values, *texts = read(path, Reading(label="kind", layer="twice"))
    assert np.array_equal(values, 2 * VALUES)
    assert texts == [GENES, IDS, KINDS]
    for key, wanted in cells().obsm.items():
        assert np.array_equal(read(path, Reading(key=key))[0], wanted)
    assert read(path, Reading(key="frame"))[1] == list("pqrs")
    assert obsm_keys(path) == ["X_pca", "frame", "item_0"]
    with pytest.raises(InputError, match="holds 'X_pca', 'frame', 'item_0', and its layers 'twice'"):
        read(path, Reading(key="keys"))


def test_the_answers_are_added_and_then_replaced(path):
    out = annotated_twice(path)
    values, _, ids, labels = read(out, Reading(label="predicted", key="X_eigenserve"))
    assert np.array_equal(values, VALUES[:, 2:].astype(np.float32))
    assert (ids, labels) == (IDS, ["B", "", "T", "T", "B", "B"])
    assert read(out, Reading(label="outlier"))[3] == list("012345")
    assert sorted(obsm_keys(out)) == ["X_eigenserve", "X_pca", "frame", "item_0"]
    with pytest.raises(InputError, match="filled"):
        read(out, Reading(label="filled"))


@pytest.mark.parametrize(
    "write", [plain, *(pytest.param(write, marks=needs_0_14) for write in (indexed_by_hand, indexed_by_anndata))]
)
def test_anndata_reads_the_output(tmp_path, write):
    write(tmp_path / "cells.h5ad")
    out = anndata.read_h5ad(annotated_twice(tmp_path / "cells.h5ad"))
    assert list(out.obs) == ["kind", "outlier", "eigenserve_outlier", "predicted"]
    assert (list(out.obs_names), list(out.obs["kind"]), out.uns["note"]) == (IDS, KINDS, "kept")
    assert np.array_equal(out.obs["eigenserve_outlier"], FIELDS["outlier"])
    assert np.array_equal(out.obsm["X_eigenserve"], VALUES[:, 2:].astype(np.float32))
    assert np.array_equal(out.obsm["item_0"], VALUES[:, 1:])


def test_the_output_needs_no_newer_anndata_than_the_input(tmp_path):
    """Below 0.11 there are no nullable strings, and below 0.13 a column's name may have a slash."""
    plain(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        anndata.io.write_elem(file["obs"], "_index", np.array(IDS, object))
        file["obs"].move("kind", "CD4/CD8")
        file["obs"].attrs["column-order"] = ["CD4/CD8", "outlier"]
    with h5py.File(out := annotated_twice(path)) as file:
        assert {file["obs"][name].attrs["encoding-type"] for name in ("_index", "predicted/categories")} == {
            "string-array"
        }
    assert read(out, Reading(label="CD4/CD8"))[3] == KINDS


def test_a_file_of_anndata_0_6_is_annotated_in_todays_layout(tmp_path):
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        file["X"] = VALUES
        file["obs"], file["var"] = (np.array(names, [("index", "S1")]) for names in (IDS, GENES))
    out = anndata.read_h5ad(annotated_twice(path))
    assert (list(out.obs_names), list(out.obs)) == (IDS, list(FIELDS))
    assert np.array_equal(out.X, VALUES)
