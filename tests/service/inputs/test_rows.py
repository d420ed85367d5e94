import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from eigenserve.errors import InputError
from eigenserve.inputs.rows import as_batch
from eigenserve.matrices import dense
from eigenserve.schema import Categories, Number, Schema
from eigenserve.schema.categories import UNSEEN
from reading import numbers

COLUMNS = {"extra": ["u", "v", "w"], "B": [4, None, 6], "colour": [" Red", None, "green"], "a": [0.5, 1.5, 2.5]}
SCHEMA = Schema.of(["a", "b", "colour"], [Number(), Number(), Categories(("blue", "red"))])
SCHEMA.gaps_allowed[1:] = True
WANTED = [[0.5, 4, 1], [1.5, np.nan, np.nan], [2.5, 6, UNSEEN]]


def as_matrix(rows, schema, fill_missing=False):
    (batch := as_batch(rows, schema, fill_missing)).require_valid()
    return dense(batch.values)


def records(columns):
    return pa.table(columns).to_pylist()


@pytest.mark.parametrize(
    "build", [pd.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes(), pl.DataFrame, pa.table, records]
)
def test_every_frame_is_matched_by_name(build):
    assert np.array_equal(as_matrix(build(COLUMNS), SCHEMA), WANTED, equal_nan=True)
    assert as_matrix(build({"y": [1.0], "x": [2.0]}), numbers(["x", "y"])).tolist() == [[2, 1]]
    assert as_matrix(build({"v": [[1.0, 2.0]]}), numbers(["v[0]", "v[1]"])).tolist() == [[1, 2]]
    without_a = build({name: cells for name, cells in COLUMNS.items() if name != "a"})
    with pytest.raises(InputError, match=r"missing column 'a'.*fill_missing"):
        as_matrix(without_a, SCHEMA)
    assert np.isnan(as_matrix(without_a, SCHEMA, fill_missing=True)[:, 0]).all()
    with pytest.raises(InputError, match=r"row 1, column 'a': '13\.O5' is not a number"):
        as_matrix(build(COLUMNS | {"a": ["1", "13.O5", "2"]}), SCHEMA)


def test_a_list_holds_its_categories_in_place():
    assert np.array_equal(as_matrix([[0.5, 4, "red"], [1.5, None, None]], SCHEMA), WANTED[:2], equal_nan=True)


def test_a_record_for_a_sparse_model_names_only_what_is_not_zero():
    schema = numbers(["a", "b", "c"], sparse=True)
    assert as_matrix([{"c": 2, "other": 7}, {}], schema).tolist() == [[0, 0, 2], [0, 0, 0]]
    with pytest.raises(InputError, match="missing column 'a', 'b', 'c'"):
        as_matrix({"other": 7}, schema)
