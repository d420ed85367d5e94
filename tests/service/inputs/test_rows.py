import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from eigenserve.errors import InputError
from eigenserve.inputs.layout import UNSEEN, Layout
from eigenserve.inputs.rows import as_matrix
from eigenserve.inputs.sparse import Sparse

COLUMNS = {"extra": ["u", "v", "w"], "B": [4, None, 6], "colour": [" Red", None, "green"], "a": [0.5, 1.5, 2.5]}
LAYOUT = Layout(3, ["a", "b", "colour"], categories={2: ["blue", "red"]}, gaps_allowed=np.array([False, True, True]))
WANTED = [[0.5, 4, 1], [1.5, np.nan, np.nan], [2.5, 6, UNSEEN]]


def records(columns):
    return pa.table(columns).to_pylist()


@pytest.mark.parametrize(
    "build", [pd.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes(), pl.DataFrame, pa.table, records]
)
def test_every_frame_is_matched_by_name(build):
    assert np.array_equal(as_matrix(build(COLUMNS), LAYOUT), WANTED, equal_nan=True)
    assert as_matrix(build({"y": [1.0], "x": [2.0]}), Layout(2, ["x", "y"])).tolist() == [[2, 1]]
    assert as_matrix(build({"v": [[1.0, 2.0]]}), Layout(2, ["v[0]", "v[1]"])).tolist() == [[1, 2]]
    without_a = build({name: cells for name, cells in COLUMNS.items() if name != "a"})
    with pytest.raises(InputError, match=r"missing column 'a'.*fill_missing"):
        as_matrix(without_a, LAYOUT)
    assert np.isnan(as_matrix(without_a, LAYOUT, fill_missing=True)[:, 0]).all()
    with pytest.raises(InputError, match=r"row 1, column 'a': '13\.O5' is not a number"):
        as_matrix(build(COLUMNS | {"a": ["1", "13.O5", "2"]}), LAYOUT)


def test_a_list_holds_its_categories_in_place():
    assert np.array_equal(as_matrix([[0.5, 4, "red"], [1.5, None, None]], LAYOUT), WANTED[:2], equal_nan=True)


def test_a_record_for_a_sparse_model_names_only_what_is_not_zero():
    layout = Layout(3, ["a", "b", "c"], sparse=True)
    assert as_matrix([{"c": 2, "other": 7}, {}], layout).dense().tolist() == [[0, 0, 2], [0, 0, 0]]
    with pytest.raises(InputError, match="missing column 'a', 'b', 'c'"):
        as_matrix({"other": 7}, layout)


@given(arrays(np.int8, (7, 5), elements=st.integers(0, 2)), st.permutations(range(5)), st.lists(st.integers(0, 6)))
def test_sparse_rows_do_what_dense_ones_do(matrix, order, picks):
    rows = Sparse.of(sparse.csc_array(matrix))
    assert np.array_equal(rows[np.array(picks, int)].dense(), matrix[picks])
    assert np.array_equal(Sparse.joined([rows[:3], rows[3:]]).dense(), matrix)
    assert np.array_equal(rows.row_sums(rows.values), matrix.sum(axis=1))
    chosen = rows.select([*order[:3], -1]).dense()
    assert np.array_equal(chosen[:, :3], matrix[:, order[:3]])
    assert np.isnan(chosen[:, 3]).all()
