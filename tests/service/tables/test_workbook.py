"""Sheets as people keep them."""

import numpy as np
import pytest
import xlsxwriter

from eigenserve.errors import InputError
from eigenserve.tables import Reading, data_files
from reading import inferred, read

ROWS = [[f"p{at}", "north" if at < 6 else "south", at * 1.5, 20 - at * at] for at in range(12)]
WANTED = [[at >= 6, *row[2:]] for at, row in enumerate(ROWS)]


def saved(path, change):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["part", "site", "mass", "heat"], *ROWS]):
            sheet.write_row(at + 2, 1, row)
        change(book, sheet)
    return path


def merged(book, sheet):
    sheet.merge_range("B1:E1", "Parts by site")
    sheet.merge_range("C4:C9", "north")
    sheet.merge_range("C10:C15", "south")


def hidden(book, sheet):
    lists = book.add_worksheet("lists")
    lists.hide()
    for at in range(5):
        lists.write_row(at, 0, ["a", at, 2 * at])


CHANGES = {
    "merged cells": merged,
    "a hidden sheet": hidden,
    "a note next to a row": lambda _, sheet: sheet.write("F6", "check this one"),
    "a note beside the header": lambda _, sheet: sheet.write("H3", "Updated in May"),
    "notes that run past the last row": lambda _, sheet: sheet.write_column("G13", ["Notes", "a", "b", 4, "c"]),
    "a note to the left": lambda _, sheet: sheet.write("A7", "new batch"),
    "a formatted last row": lambda book, sheet: sheet.write_blank(2**20 - 1, 3, None, book.add_format({"bold": True})),
    "a row of totals": lambda _, sheet: sheet.write_row("B16", ["Total", None, 99, -266]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_sheet_reads_as_the_plain_one(tmp_path, change):
    path = saved(tmp_path / "a.xlsx", CHANGES[change])
    values, columns, ids, _ = read(path, expected=inferred(path).schema)
    assert np.array_equal(values, WANTED)
    assert (columns, ids) == (["site", "mass", "heat"], [row[0] for row in ROWS])


@pytest.mark.parametrize(("place", "column"), [("D6", "mass"), ("C6", "site")])
def test_a_failed_formula_is_no_gap_unless_the_user_says_so(tmp_path, place, column):
    path = saved(tmp_path / "a.xlsx", lambda _, sheet: sheet.write_formula(place, "=Z1", None, "#REF!"))
    with pytest.raises(InputError, match=rf"line 6\), column '{column}': the cell shows the spreadsheet error #REF!"):
        read(path)
    with pytest.raises(InputError, match=f"column '{column}': the value is missing"):
        read(path, Reading(gaps=["#REF!"]))


def test_a_hidden_sheet_can_be_asked_for_and_an_owner_file_is_passed_over(tmp_path):
    path = saved(tmp_path / "a.xlsx", hidden)
    (tmp_path / "~$a.xlsx").write_bytes(b"\x05Excel")
    assert data_files(tmp_path) == [path]
    assert read(path, Reading(key="lists", header=False))[0][:, -1].tolist() == [0, 2, 4, 6, 8]
