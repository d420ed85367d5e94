import json

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.datasets import load_wine

from eigenserve.errors import InputError
from eigenserve.tables import Reading, data_files
from reading import numbers, read

WINE = load_wine(as_frame=True).data
NAMED = WINE.assign(sample=[f"{at:03d}" for at in range(len(WINE))], kind=["red, dry", "white"] * 89)
SCHEMA = numbers(WINE.columns, id_column="sample", label_column="kind")


def csv(table=NAMED, **options):
    return table.to_csv(**{"index": False, **options})


SAVED = {
    "clean": csv(),
    "tabs": csv(sep="\t"),
    "pipes": csv(sep="|"),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "BOM and CRLF": "\ufeff" + csv(lineterminator="\r\n"),
    "CR": csv(lineterminator="\r"),
    "title": "Wine samples, 2024\n\n" + csv(),
    "padded title": "Wines" + ";" * 14 + "\nExported;2024" + ";" * 13 + "\n" + csv(sep=";"),
    "sep line": "sep=;\n" + csv(sep=";"),
    "blank rows": csv().replace("\n", "\n\n", 4) + "," * 14 + "\n \n",
    "trailing separators": csv().replace("\n", ",\n"),
    "pandas index": csv(index=True),
    "index saved twice": csv(NAMED.reset_index(names="Unnamed: 0"), index=True),
    "R's row names": csv(index=True, index_label=False),
    "a row of totals": csv(index=True) + ",".join(["Total", *map(str, WINE.sum()), "", ""]),
    "all quoted": csv(quoting=1),
    "spaces": csv(sep=";").replace(";", "; "),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("options", [(Reading("sample", "KIND"), None), (Reading(), SCHEMA)], ids=["train", "embed"])
def test_a_table_reads_the_same_however_it_was_saved(name, options):
    values, columns, ids, labels = read(SAVED[name], *options)
    assert np.array_equal(values, WINE)
    assert (columns, ids, labels) == (list(WINE.columns), list(NAMED["sample"]), list(NAMED["kind"]))


def test_columns_are_matched_by_name():
    reordered = NAMED[NAMED.columns[::-1]].rename(columns=str.upper).assign(comment="extra")
    assert np.array_equal(read(csv(reordered), expected=SCHEMA)[0], WINE)
    with pytest.raises(InputError, match="missing column 'ash'"):
        read(csv(NAMED.drop(columns="ash")), expected=SCHEMA)


@given(
    arrays(float, st.tuples(st.integers(1, 5), st.integers(1, 6)), elements=st.floats(-1e300, 1e300)),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", ".")]),
    st.booleans(),
    st.booleans(),
)
def test_numbers_survive_exactly(values, marks, header, index):
    if values.shape[1] == 1 and marks[1] == ",":
        return  # one column of decimal commas is the same bytes as two columns
    options = {"sep": marks[0], "decimal": marks[1], "float_format": "%.17e", "header": header}
    text = csv(pd.DataFrame(values), index=header and index and marks[0] != " ", **options)
    assert np.array_equal(read(text)[0], values)


def test_a_measurement_called_index_is_kept():
    assert read("index,a,b\n7,1.5,2\n3,2.5,4\n")[1] == ["a", "b"]
    assert read("index,a,b\n1.52,1.5,2\n1.33,2.5,4\n")[1] == ["index", "a", "b"]


def test_measurements_called_level_are_kept():
    assert read("level_1,level_2,b\n7,1.5,2\n3,2.5,4\n")[1] == ["level_1", "level_2", "b"]
    assert read("level_0,level_1,b\n7.5,1.5,2\n3.5,2.5,4\n")[1] == ["level_0", "level_1", "b"]
    assert read("level_0,level_1,b\n0,1,2.5\n0,2,4.5\n")[1] == ["b"]


def test_a_stray_quote_is_found_anywhere_and_real_line_breaks_are_kept():
    lines = ["x,y,part", *(f"{at}.5,1.5,p{at}" for at in range(40_000))]
    for row in 1, 11, 39_000, 39_999:
        with pytest.raises(InputError, match=f"line {row + 1}: a cell opens with a quote"):
            read("\n".join([*lines[:row], '1.5,2.5,"5 inch', *lines[row + 1 :]]), Reading("part"))
    notes = NAMED.assign(kind="dry, red,\nand old, too")
    assert read(csv(notes), Reading("sample", "kind"))[3] == list(notes["kind"])


def test_a_first_row_of_ones_and_zeros_is_a_row():
    turn = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    text = csv(pd.DataFrame(circle), header=False, float_format="%g")
    assert text.startswith("1,0\n")
    assert np.allclose(read(text, expected=numbers(["x", "y"]))[0], circle, atol=1e-5)


@pytest.mark.parametrize("names", [range(400, 530, 10), np.geomspace(4000, 400, 13).round(1), range(2001, 2014)])
@pytest.mark.parametrize("rows", [2, 100])
def test_a_header_of_wavelengths_or_years_is_no_row(names, rows):
    spectra = (WINE / WINE.max()).set_axis(names, axis=1)[:rows]
    try:
        values, columns, ids, _ = read(csv(spectra.assign(sample=NAMED["sample"])))
    except InputError as error:
        assert rows == 2 and "--header" in str(error)
    else:
        assert np.array_equal(values, spectra)
        assert (columns, ids[1]) == (list(map(str, names)), "001")


@pytest.mark.parametrize("digits", [2, 9])
def test_a_first_row_that_only_looks_like_column_numbers_is_never_lost(digits):
    rows = np.vstack([[2, 0, 1], np.random.default_rng(0).uniform(0, 3, (50, 3)).round(digits)])
    text = "2,0,1\n" + csv(pd.DataFrame(rows[1:]), header=False)
    for expected in None, numbers(3), numbers("012"):
        try:
            assert np.array_equal(read(text, expected=expected)[0], rows)
        except InputError as error:
            assert digits == 9 and "--header or --no-header" in str(error)
    assert np.array_equal(read(text, Reading(header=False))[0], rows)
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(6), (40, 1)), axis=1)
    assert np.array_equal(read(csv(pd.DataFrame(ranks), header=False))[0], ranks)


def test_years_beside_a_word_are_a_header():
    table = pd.DataFrame({"country": [f"land {at}" for at in range(30)], "2019": np.arange(30) * 150.5, "2020": 7.5})
    values, columns, ids, _ = read(csv(table))
    assert (values.shape, columns, ids[0]) == ((30, 2), ["2019", "2020"], "land 0")
    with pytest.raises(InputError, match="--header or --no-header"):
        read(csv(table.drop(columns="2020")))
    years = pd.DataFrame({"who": table["country"], "from": 1990 + np.arange(30), "to": 1993 + np.arange(30)})
    assert len(read(csv(years, header=False))[0]) == 30


def test_a_cell_may_be_long_where_it_is_not_used():
    table = NAMED.assign(note="word")
    table.loc[[30, 150], "note"] = "word " * 30_000
    assert np.array_equal(read(csv(table), expected=SCHEMA)[0], WINE)
    with pytest.raises(InputError, match=r"line 32\), column 'kind': the cell has over 1,000 characters"):
        read(csv(table.assign(kind=table["note"])), expected=SCHEMA)
    with pytest.raises(InputError, match="its name has over 1,000 characters"):
        read(csv(table.rename(columns={"note": "n" * 1001})), expected=SCHEMA)


def test_a_first_row_with_gaps_is_not_taken_for_a_title():
    text = "p0,1.5,,,\n" + "".join(f"p{at},{at}.25,2,{at % 3},4\n" for at in range(1, 9))
    with pytest.raises(InputError, match="line 1 may be a title"):
        read(text, Reading(id="0"))
    with pytest.raises(InputError, match=r"row 0 \(line 1\), column '2': the value is missing"):
        read(text, Reading(id="0", header=False))


def test_gaps_and_adorned_numbers():
    layout = numbers(["a", "b"], gaps_allowed=True)
    values = read('a,b\n"$1,200.50",12.5%\nNA,n/a\nnull,\n#N/A,NaN\n', expected=layout)[0]
    assert values[0].tolist() == [1200.5, 0.125]
    assert np.isnan(values[1:]).all()


def test_numpy_savetxt(tmp_path):
    for options in {}, {"delimiter": ","}, {"delimiter": ",", "header": "a,b,c"}, {"header": "a b c"}:
        np.savetxt(tmp_path / "rows.txt", WINE.iloc[:, :3], **options)
        values, columns, *_ = read(tmp_path / "rows.txt")
        assert np.array_equal(values, WINE.iloc[:, :3])
        assert columns == (["a", "b", "c"] if "header" in options else None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n4,,6\n", r"row 1 \(line 3\), column 'b': the value is missing.*--fill-missing"),
        ("a,b\n1,12.5\n4,13.O5\n2,14.5\n", r"row 1 \(line 3\), column 'b': '13.O5' is not a number"),
        ("1.5,x,3.5\n1,2,3\n4,5,6\n", r"row 0 \(line 1\), column 1: 'x'"),
        ("a,b\n1,2\n3,inf\n", r"row 1 \(line 3\), column 'b': inf is not a finite"),
        ("a,b\n1,2\n3,1_0\n", "'1_0' is not a number"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8\n", "2 cells, but the table has 3"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9,10\n", "4 cells, but the table has 3"),
        ("a;b\n1,234;5\n2,500;6\n", "'1,234' may hold a decimal mark or a thousands separator.*--decimal"),
        ("a;b\n1.234;5\n2.500;6\n", "'1.234' may hold a decimal mark"),
        ("0,1,2\n5,6,7\n", "--header or --no-header"),
        ("a,b,c\nkg,m,s\n1,2,3\n4,5,6\n", r"\(line 2\), column 'a': 'kg' is not a number"),
        ("a,a\n1,2\n", "more than one column is named 'a'"),
        ("0,1\n0.5,0.866\n1,0\n", "--header or --no-header"),
        ('a,b,c\n1,2,"5 inch\n3,4,x\n5,6,y\n', "line 2: a cell opens with a quote"),
        ('a,b,c\n1,2,"5 inch\n3,4,x\n5,6,7"\n8,9,z\n', "line 2: a cell opens with a quote"),
        ('a,b\nx,y\n"u,v\nx,y\n', "line 3: a cell opens with a quote"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_options_settle_what_is_ambiguous():
    assert read("a;b\n1,234;5\n", Reading(decimal="comma"))[0].tolist() == [[1.234, 5]]
    assert read("a;b\n1,234;5\n", Reading(decimal="point"))[0].tolist() == [[1234, 5]]
    assert read("a;b\n1,5;5\n2.5;6\n")[0].tolist() == [[1.5, 5], [2.5, 6]]
    assert read("a;b\n1.234,5;1.000\n")[0].tolist() == [[1234.5, 1000]]
    assert len(read("0,1,2\n5,6,7\n", Reading(header=False))[0]) == 2


def test_other_encodings_are_named(tmp_path):
    (tmp_path / "wine.csv").write_text(csv(), encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read(tmp_path / "wine.csv")


def test_every_format_gives_the_same_rows(tmp_path):
    values, texts = WINE.to_numpy(), NAMED[["sample", "kind"]]
    listed = texts.assign(vector=list(values))
    NAMED.set_index(np.arange(178)[::-1]).to_parquet(tmp_path / "wide.parquet", row_group_size=50)
    listed.to_parquet(tmp_path / "lists.parquet")
    NAMED.to_json(tmp_path / "wide.jsonl", orient="records", lines=True)
    listed.to_json(tmp_path / "lists.jsonl", orient="records", lines=True)
    np.savez_compressed(tmp_path / "wine.npz", X=values, **{name: texts[name].to_numpy(str) for name in texts})
    for name, matrix in {"dense": values, "csr": sparse.csr_matrix(values), "csc": sparse.csc_matrix(values)}.items():
        cells = anndata.AnnData(matrix, obs=texts.set_axis(texts["sample"].to_numpy()), obsm={"X_pca": values[:, :2]})
        cells.write_h5ad(tmp_path / f"{name}.h5ad")
    NAMED.to_json(tmp_path / "records.json", orient="records")
    for suffix in "csv.gz", "tsv.bz2", "csv.xz":
        NAMED.to_csv(tmp_path / f"packed.{suffix}", index=False)
    NAMED.to_excel(tmp_path / "sheet.xlsx", startrow=2, engine="xlsxwriter")
    assert len(data_files(tmp_path)) == 13
    for path in data_files(tmp_path):
        found, _, ids, labels = read(path, Reading("sample", "kind"))
        assert np.allclose(found, values, rtol=1e-9), path
        assert (ids, labels) == (list(texts["sample"]), list(texts["kind"])), path
    found, _, ids, _ = read(tmp_path / "csr.h5ad", Reading(key="X_pca"))
    assert np.array_equal(found, values[:, :2])
    assert ids == list(texts["sample"])


def test_arrays_in_any_layout(tmp_path):
    values = np.arange(60_000).reshape(-1, 3)
    for array in values.astype(">i4"), np.asfortranarray(values):
        np.save(tmp_path / "rows.npy", array)
        np.savez(tmp_path / "rows.npz", array)
        assert np.array_equal(read(tmp_path / "rows.npy")[0], values)
        assert np.array_equal(read(tmp_path / "rows.npz")[0], values)
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, values.tolist())))
    assert np.array_equal(read(tmp_path / "rows.jsonl")[0], values)


def test_broken_files_are_named(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.save(tmp_path / "short.npy", np.zeros((9, 9)))
    (tmp_path / "short.npy").write_bytes((tmp_path / "short.npy").read_bytes()[:-8])
    np.savez(tmp_path / "two.npz", a=np.eye(2), b=np.eye(2))
    pd.DataFrame({"v": [[1.0, 2], [3.0, 4], [5.0]]}).to_parquet(tmp_path / "ragged.parquet")
    (tmp_path / "ragged.jsonl").write_text('{"v": [1, 2]}\n{"v": [1, 2, 3]}\n')
    for suffix in "npy", "npz", "parquet", "h5ad", "jsonl", "json", "xlsx", "csv.gz":
        (tmp_path / f"junk.{suffix}").write_bytes(b"junk")
    for path in data_files(tmp_path):
        with pytest.raises(InputError, match=path.name):
            read(path)
