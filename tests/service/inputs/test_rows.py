import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from eigenserve.errors import InputError
from eigenserve.inputs.containers.frames import Frame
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


@pytest.mark.parametrize("kind", [object, "category", "string", "Int64"])
def test_a_short_frame_is_read_as_the_same_rows_of_a_long_one(kind):
    others = {"code": [2**60 + 1, 3, 4], "on": [True, False, True], "v": [[1, 2], [3, 4], [5, 6]]}
    short = pd.DataFrame(COLUMNS | others | {"day": pd.to_datetime(["2020-01-01", None, "2020-01-03"])})
    short = short.astype({"a": np.float32, "B" if kind == "Int64" else "colour": kind})
    few, many = Frame(short), Frame(pd.concat([short] * 200))
    assert few.names == many.names
    assert [repr(column) for column in few.columns] == [repr(column[:3]) for column in many.columns]


OTHER_FRAMES = [
    pa.record_batch,
    lambda columns: pa.table(columns).to_reader(),
    pl.LazyFrame,
    lambda columns: dd.from_pandas(pd.DataFrame(columns), 2),
]


def records(columns):
    return pa.table(columns).to_pylist()


@pytest.mark.parametrize(
    "build",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        pl.DataFrame,
        pa.table,
        records,
        *OTHER_FRAMES,
    ],
)
def test_every_frame_is_matched_by_name(build):
    assert np.array_equal(as_matrix(build(COLUMNS), SCHEMA), WANTED, equal_nan=True)
    assert as_matrix(build({"y": [1.0], "x": [2.0]}), numbers(["x", "y"])).tolist() == [[2, 1]]
    if build is not OTHER_FRAMES[-1]:  # Dask turns lists into text
        assert as_matrix(build({"v": [[1.0, 2.0]]}), numbers(["v[0]", "v[1]"])).tolist() == [[1, 2]]
    without_a = build({name: cells for name, cells in COLUMNS.items() if name != "a"})
    with pytest.raises(InputError, match=r"missing column 'a'.*fill_missing"):
        as_matrix(without_a, SCHEMA)
    assert np.isnan(as_matrix(without_a, SCHEMA, fill_missing=True)[:, 0]).all()
    with pytest.raises(InputError, match=r"row 1, column 'a': '13\.O5' is not a number"):
        as_matrix(build(COLUMNS | {"a": ["1", "13.O5", "2"]}), SCHEMA)


@pytest.mark.parametrize("key", ["bil_length_mm", "bill length mm", "bill_lenght_mm", "bill_length", "billLengthMm"])
def test_a_misspelled_key_is_not_taken_for_a_gap(key):
    schema = numbers(["mass", "bill_length_mm", "x1"], gaps_allowed=True, file_columns=["bill_length_cm"])
    with pytest.raises(InputError, match=f"unknown key '{key}'") as refusal:
        as_matrix([{"mass": 1}, {"mass": 1, key: 2}], schema)
    assert (refusal.value.row, refusal.value.column, refusal.value.option) == (1, "bill_length_mm", "fill_missing")
    assert np.isnan(as_matrix({"mass": 1, key: 2}, schema, fill_missing=True)[0, 1])
    assert as_matrix({"mass": 1, key: 2, "bill_length_mm": 3, "note": 0, "x2": 0}, schema)[0, 1] == 3
    assert np.isnan(as_matrix({"mass": 1, "bill_length_cm": 2, "sent_at": 0}, schema)[0, 1])


def test_a_list_holds_its_categories_in_place():
    assert np.array_equal(as_matrix([[0.5, 4, "red"], [1.5, None, None]], SCHEMA), WANTED[:2], equal_nan=True)


def test_a_record_for_a_sparse_model_names_only_what_is_not_zero():
    schema = numbers(["a", "b", "c"], sparse=True)
    assert as_matrix([{"c": 2, "other": 7}, {}], schema).tolist() == [[0, 0, 2], [0, 0, 0]]
    with pytest.raises(InputError, match="missing column 'a', 'b', 'c'"):
        as_matrix({"other": 7}, schema)
