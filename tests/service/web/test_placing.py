import base64
import io
import json

import numpy as np
import pytest
import xlsxwriter

from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve.http.messages import to_json
from eigenserve.tables import Upload
from eigenserve.web.examples import example_rows
from eigenserve.web.placing import placed
from eigenserve.web.sample import map_sample
from support import ROOT, fit, sheet


@pytest.fixture(scope="module")
def birds(penguin_bundle):
    return Model.load(penguin_bundle)


def place(model, data, suffix=".txt"):
    data = data if isinstance(data, (str, bytes)) else json.dumps(data)
    return json.loads(to_json(placed(model, Upload(suffix, data.encode() if isinstance(data, str) else data), False)))


def unpacked(axes):
    return np.column_stack([np.frombuffer(base64.b64decode(axis), "<f4") for axis in axes])


def workbook(*sheets):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for cells in sheets:
            page = book.add_worksheet()
            for (row, column), values in cells.items():
                page.write_row(row, column, values)
    return file.getvalue()


def cells(table):
    return {(at, 0): row for at, row in enumerate([list(table), *table.to_numpy().tolist()])}


FORMS = {
    "csv with a title": lambda rows: "New birds\n\n" + rows.to_csv(index=False),
    "semicolons": lambda rows: rows[rows.columns[::-1]].to_csv(sep=";", decimal=",", index=False),
    "whole rows with no header": lambda rows: rows.to_csv(sep="\t", header=False, index=False),
    "whole rows with no label": lambda rows: rows.assign(species="").to_csv(sep="\t", header=False, index=False),
    "whole rows as lists": lambda rows: rows.to_json(orient="values"),
    "objects": lambda rows: rows.to_json(orient="records"),
    "objects with an id": lambda rows: rows.rename(columns={"tag": "id"}).to_json(orient="records"),
    "an object on each line": lambda rows: rows.to_json(orient="records", lines=True),
    "a call's body": lambda rows: {"inputs": rows.to_dict("records")},
}


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("form", [*FORMS, "xlsx"])
def test_every_form_of_rows_gives_the_models_answer_with_their_ids(birds, penguins, form, count):
    rows = penguins[-count:]
    found = place(birds, workbook(cells(rows)), ".xlsx") if form == "xlsx" else place(birds, FORMS[form](rows))
    assert found["points"]["ids"] == list(rows["tag"])
    assert found["own_labels"] == (None if "no label" in form else list(rows["species"]))
    np.testing.assert_allclose(unpacked(found["points"]["coordinates"]), birds.embed(rows).embeddings, atol=1e-5)
    near, expected = found["neighbors"], birds.neighbors(rows)
    assert np.array_equal(np.array(near["points"]["ids"])[near["positions"]], expected.ids)
    np.testing.assert_allclose(unpacked(found["points"]["map"]), expected.map, atol=1e-4)


def test_a_first_row_that_is_mostly_gaps_is_not_taken_for_a_title(birds):
    sparse, full = "a\tBiscoe\t40\t\t\t\t\t\t\n", "b\tDream\t40\t18\t190\t4000\tmale\t2008-01-01\tAdelie"
    for text, ids in (sparse, ["a"]), (sparse + full, ["a", "b"]):
        found = placed(birds, Upload(".txt", text.encode()), fill_missing=True)
        assert (found["points"]["ids"], found["filled"][0]) == (ids, 4)


REFUSED = {
    "1\t2\t3": "3 feature columns, but the model takes 6: 'island', 'bill_length_mm'",
    "Biscoe\t40\tdeep\t190\t4000\tmale": "line 1, column 'bill_depth_mm': 'deep' is not a number",
    "Biscoe\t40\t\t190\t4000\tmale": "column 'bill_depth_mm': the value is missing .* tick “Fill in gaps”",
    "Biscoe\t40\t18\t190\t4,000\tmale": "write the numbers with a decimal point",
    "a,b\n1,2": "missing column 'island'",
    '[{"island": "Biscoe"': "not JSON",
    "island,sex": "there are no rows",
    "": "there are no rows",
    "Biscoe,40,18,190,4000,male\n" * 2001: "up to 2,000 rows",
    json.dumps({"k" * 900: [0] * 20_000}): "its lists hold 20,000 values",
    ",".join(f"c{at}" for at in range(40_000)) + "\n" + "1," * 39_999 + "1": "has 40,000 columns",
    "," * 2**23: "up to 2,000 rows",
    "[" + "[]," * 10**6 + "[]]": "up to 2,000 rows",
}


@pytest.mark.parametrize("text", REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_names_columns_and_no_flag(birds, text):
    with pytest.raises(InputError, match=REFUSED[text]) as refusal:
        place(birds, text)
    assert "--" not in str(refusal.value)
    assert "upload" not in str(refusal.value)


def test_a_workbook_may_be_formatted_to_its_last_row(birds, penguins):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        page, bold = book.add_worksheet(), book.add_format({"bold": True})
        for place_on_sheet, values in cells(penguins[:2]).items():
            page.write_row(*place_on_sheet, values)
        page.set_row(2**20 - 1, 20, bold)
        page.write_blank(2**20 - 1, 30, None, bold)
    assert place(birds, file.getvalue(), ".xlsx")["points"]["ids"] == list(penguins["tag"][:2])


def test_a_workbook_that_is_damaged_ambiguous_or_vast_is_refused(birds, penguins):
    rows = cells(penguins[:2])
    for data, said in [
        (b"not a zip", "not an Excel workbook"),
        (workbook(rows, rows), "has the sheets 'Sheet1', 'Sheet2'; save"),
        (workbook({**rows, (5000, 1000): ["far"]}), "too large"),
        (workbook({(at, 0): [1, "lorem ipsum " * 2500] for at in range(1200)}), "over 32 MB of text"),
    ]:
        with pytest.raises(InputError, match=said):
            place(birds, data, ".xlsx")


@pytest.mark.parametrize("name", ["knn-laplacian", "given-coordinates", "hnsw-network"])
def test_a_bundle_with_no_map_is_explored_in_its_coordinates(name):
    model = Model.load(ROOT / "tests/fixtures/format-1" / name)
    sample, found = map_sample(model)["points"], place(model, example_rows(model))["points"]
    assert sample["map"] is found["map"] is sample["clusters"] is None
    assert len(sample["coordinates"]) == len(found["coordinates"]) == model.dim


def test_the_sample_keeps_a_rare_class_and_leaves_out_rows_with_no_place():
    rows, labels = sheet(600), ["rare"] * 4 + ["common"] * 596
    rows[10:20] = 0
    model = fit(rows, labels=labels, scale="unit")
    sample = map_sample(model, 64)
    ids = sample["points"]["ids"]
    assert len(set(ids)) == 64
    assert {0, 1, 2, 3} <= set(ids)
    assert sample["label"]["classes"] == [("common", 586), ("rare", 4)]
    assert np.array_equal(unpacked(sample["points"]["coordinates"]), model.coordinates[ids])
    assert sorted(map_sample(model)["points"]["ids"]) == [*range(10), *range(20, 600)]


def test_the_sample_keeps_a_far_group_that_is_no_class_or_cluster(tmp_path):
    places = np.random.default_rng(0).random((1000, 2))
    places[500] += 30
    np.save(tmp_path / "places.npy", places)
    model = fit(sheet(1000), coordinates=tmp_path / "places.npy", map=True, clusters=1)
    assert 500 in map_sample(model, 50)["points"]["ids"]
