import numpy as np
import pandas as pd
import pytest

from eigenserve.errors import InputError
from eigenserve.tables import Reading, data_files
from reading import numbers, read

TABLE = pd.DataFrame({"x": np.arange(6.0), "y": 0.5, "kind": ["red/dry", "white"] * 3, "size": [1, 1, 1, 2, 2, 2]})


def test_nested_and_compressed_shards_are_all_found_in_order(tmp_path, caplog):
    names = ["a.csv", "b2.csv.gz", "b10.csv", "late/c.csv"]
    (tmp_path / "late").mkdir()
    for name in names:
        TABLE.to_csv(tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "linked").symlink_to(tmp_path / "late")
    assert data_files(tmp_path) == [tmp_path / name for name in names]
    assert data_files(tmp_path / "**/*.csv") == [tmp_path / name for name in names if name.endswith(".csv")]
    assert data_files(tmp_path / "la*") == [tmp_path / "late/c.csv"]
    assert not caplog.text

    (tmp_path / "about.json").write_text('{"rows": 24}')
    assert len(data_files(tmp_path)) == 4
    assert "passed over 1 other file(s), such as 'about.json'" in caplog.text
    (tmp_path / "late/d.csv.zst").touch()
    with pytest.raises(InputError, match=r"d\.csv\.zst: files of this kind are not read"):
        data_files(tmp_path)


def test_hive_keys_are_columns_but_features_only_by_name(tmp_path):
    TABLE.to_parquet(tmp_path, partition_cols=["kind", "size"])
    files = data_files(tmp_path)
    assert [read(file, Reading(label="kind"))[3] for file in files[:2]] == [["red/dry"] * 2, ["red/dry"]]
    assert read(files[0])[1] == ["x", "y"]
    values = np.vstack([read(file, expected=numbers(["size", "x"]))[0] for file in files])
    assert sorted(values.tolist()) == TABLE[["size", "x"]].to_numpy().tolist()


@pytest.mark.parametrize(("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
def test_a_table_with_a_log_of_deletions_is_refused(tmp_path, log, kind):
    for name in log, "data/part-0.parquet":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    for path in tmp_path, tmp_path / "data", tmp_path / "data/*.parquet":
        with pytest.raises(InputError, match=f"table of {kind}"):
            data_files(path)
