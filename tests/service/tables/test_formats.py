"""What is particular to one format: its types, its versions, its ways to store an index."""

import json
import uuid

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from eigenserve.errors import InputError
from eigenserve.tables import Reading
from reading import numbers, read

VALUES = np.random.default_rng(0).normal(size=(6, 4))
TABLE = pd.DataFrame(VALUES, columns=list("abcd"))
KINDS = ["T", "B", "T", "", "NK", "B"]


def test_parquet_ids_of_any_type(tmp_path):
    path, uuids = tmp_path / "rows.parquet", [uuid.UUID(int=at) for at in range(6)]
    TABLE.set_index(pd.RangeIndex(1000, 1012, 2, name="part")).to_parquet(path)
    assert read(path, Reading("part"))[1:3] == (list("abcd"), [str(at) for at in range(1000, 1012, 2)])
    pq.write_table(pa.table(TABLE).append_column("part", pa.array([each.bytes for each in uuids], pa.uuid())), path)
    assert read(path, Reading("part"))[2] == list(map(str, uuids))


def test_a_parquet_tensor_is_a_vector(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(VALUES.reshape(6, 2, 2))
    pq.write_table(pa.table({"v": tensors}), tmp_path / "rows.parquet")
    assert np.array_equal(read(tmp_path / "rows.parquet")[0], VALUES)
    with pytest.raises(InputError, match="'v' has more than the 3 values"):
        read(tmp_path / "rows.parquet", expected=numbers(["v[0]", "v[1]", "v[2]"]))


def test_every_format_spells_a_number_alike(tmp_path):
    table = TABLE.assign(id=12345678901.0 + np.arange(6), kind=[1.0, 2.0, np.nan, 0.1, -3.0, 1.0])
    table.to_csv(tmp_path / "rows.csv", index=False)
    table.astype({"kind": "float32"}).to_parquet(tmp_path / "rows.parquet")
    table.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    table.to_excel(tmp_path / "rows.xlsx", index=False, engine="xlsxwriter")
    np.savez(tmp_path / "rows.npz", x=VALUES, id=table["id"], kind=table["kind"])
    anndata.AnnData(VALUES, table[["id", "kind"]].rename(index=str)).write_h5ad(tmp_path / "rows.h5ad")
    for path in tmp_path.iterdir():
        _, _, ids, labels = read(path, Reading("id", "kind"))
        assert (ids[0], labels) == ("12345678901", ["1", "2", "", "0.1", "-3", "1"]), path


def test_h5ad_of_anndata_0_7(tmp_path):
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        file["X"] = VALUES
        for name, index, columns in ("obs", "uvwxyz", ["kind"]), ("var", "abcd", []):
            group = file.create_group(name)
            group["cell"] = np.array(list(index), h5py.string_dtype())
            group.attrs.update({"_index": "cell", "encoding-type": "dataframe", "encoding-version": "0.1.0"})
            group.attrs["column-order"] = np.array(columns, h5py.string_dtype())
        file["obs/kind"] = np.array([2, 0, 2, -1, 1, 0], np.int8)
        file["obs/__categories/kind"] = np.array(["B", "NK", "T"], h5py.string_dtype())
        file["obs/__categories/kind"].attrs["ordered"] = False
        file["obs/kind"].attrs["categories"] = file["obs/__categories/kind"].ref
    values, *texts = read(path, Reading("cell", "kind"))
    assert np.array_equal(values, VALUES)
    assert texts == [list("abcd"), list("uvwxyz"), KINDS]


def test_h5ad_of_anndata_0_6(tmp_path):
    with h5py.File(path := tmp_path / "older.h5ad", "w") as file:
        file["X"] = VALUES
        file["obs"] = np.array(list(zip("uvwxyz", [2, 0, 2, -1, 1, 0], strict=True)), [("index", "S1"), ("kind", "i1")])
        file["var"] = np.array(list("abcd"), [("index", "S1")])
        file["uns/kind_categories"] = np.array(["B", "NK", "T"], "S2")
    assert read(path, Reading(label="kind"))[1:] == (list("abcd"), list("uvwxyz"), KINDS)


def test_h5ad_layers_frames_in_obsm_and_repeated_genes(tmp_path):
    with pytest.warns(UserWarning, match="not unique"):
        cells = anndata.AnnData(VALUES, var=pd.DataFrame(index=list("abab")), layers={"twice": 2 * VALUES})
    cells.obsm["frame"] = TABLE.iloc[:, ::-1].set_index(cells.obs_names)
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    values, genes, *_ = read(path, Reading(layer="twice"))
    assert np.array_equal(values, 2 * VALUES)
    assert genes == list(anndata.utils.make_index_unique(cells.var_names))
    assert np.array_equal(read(path, expected=numbers(list("abcd"), key="frame"))[0], VALUES)
    with pytest.raises(InputError, match=r"no 'obsm/X_pca'.*holds 'frame'.*layers 'twice'"):
        read(path, expected=numbers(4, key="X_pca"))


@given(st.sampled_from(["csr", "csc", "coo"]), st.integers(0, 99), st.booleans())
def test_scipys_own_files(tmp_path_factory, kind, seed, compressed):
    random = np.random.default_rng(seed)
    matrix = sparse.coo_array((random.integers(1, 9, 30), random.integers(9, size=(2, 30))), (11, 9)).asformat(kind)
    sparse.save_npz(path := tmp_path_factory.mktemp("sparse") / "rows.npz", matrix, compressed)
    assert np.array_equal(read(path)[0], matrix.toarray())


def test_json_records_may_leave_out_keys_and_hold_anything_else(tmp_path):
    records = [{"a": 1, "tags": ["x"]}, {"A": 2.5, "b": True, "tags": []}, {"a": "3", "b": None, "more": {"c": 1}}]
    (path := tmp_path / "rows.json").write_text(json.dumps(records))
    values = read(path, expected=numbers(["a", "b", "c"], gaps_allowed=True))[0]
    assert np.array_equal(values, [[1, np.nan, np.nan], [2.5, 1, np.nan], [3, np.nan, np.nan]], equal_nan=True)
    path.write_text(TABLE.to_json())
    with pytest.raises(InputError, match='orient="records"'):
        read(path)


def test_ids_and_labels_may_first_appear_late_and_a_misspelled_key_is_named(tmp_path):
    schema = numbers(["mass", "bill"], id_column="tag", label_column="kind", gaps_allowed=True)
    records = [{"mass": 1, "bill": 2}] * 300 + [{"mass": 3, "Tag": "last", "kind": "red"}]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    _, _, ids, labels = read(path, expected=schema)
    assert (ids[-2:], labels[-2:]) == (["", "last"], ["", "red"])
    path.write_text("\n".join(map(json.dumps, [*records[:3], {"mass": 1, "bil": 2}])))
    with pytest.raises(InputError, match=r"line 4\), column 'bill' is left out, and the unknown key 'bil'"):
        read(path, expected=schema)


def test_a_parquet_duration_is_left_out_unless_it_is_asked_for(tmp_path):
    TABLE.assign(took=pd.to_timedelta(np.arange(6) * 1.5, "s")).to_parquet(path := tmp_path / "rows.parquet")
    assert read(path)[1:3] == (list("abcd"), [])
    assert read(path, Reading(numeric=["took"]))[0][:, -1].tolist() == [0, 1.5, 3, 4.5, 6, 7.5]


def test_a_workbook_of_several_sheets_needs_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx", engine="xlsxwriter") as book:
        TABLE.to_excel(book, sheet_name="first", index=False)
        (-TABLE).astype(object).mask(VALUES[2, 1] == TABLE, "13.O5").to_excel(book, sheet_name="second", startrow=3)
    with pytest.raises(InputError, match=r"sheets 'first', 'second'.*--key"):
        read(path)
    assert np.allclose(read(path, Reading(key="first"))[0], VALUES, rtol=1e-14)
    with pytest.raises(InputError, match=r"row 2 \(line 7\), column 'b': '13.O5'"):
        read(path, Reading(key="second"))
