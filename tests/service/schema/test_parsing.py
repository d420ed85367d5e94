"""One column's cells, whichever door they came through."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenserve.schema import Categories, Number
from eigenserve.schema.categories import UNSEEN

ODD_CELLS = st.one_of(
    st.text("0123456789.,-$% e_()", max_size=7),
    st.sampled_from([None, "", "NA", "?", True, "true", " 1.5", "1,234", "1.234", "-999", -999, 10**400, [1], "１２"]),
    st.floats(),
)


def parsed(kind, cells):
    column = np.fromiter(cells, object, len(cells))
    values, faults = kind.parse(column[:, None] if isinstance(kind, Number) else column)
    return [
        faults[row].cause if row in faults else repr(value + 0) for row, value in enumerate(values.ravel().tolist())
    ]


@given(st.lists(st.decimals(-(10**7), 10**7, places=2), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_what_python_formats_is_read_back_under_any_format(amounts, marks):
    plain = [f"{abs(amount):,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    for written, factor in ("{}", 1), ("${}", 1), ("-{} €", -1), ("({})", -1), ("{}-", -1), ("{}%", Decimal("0.01")):
        for kind in Number(), Number("1.234,5"):
            wanted = [repr(float(abs(amount) * factor) + 0) for amount in amounts]
            assert parsed(kind, [written.format(text) for text in plain]) == wanted


@pytest.mark.parametrize(
    ("form", "point", "comma"),
    [("1234.5", 1.234, None), ("$1,234.5", 1.234, 1234.0), ("1234,5", None, 1.234), ("1.234,5", 1234.0, 1.234)],
)
def test_only_the_format_decides_a_number_with_two_readings(form, point, comma):
    for found, wanted in zip(parsed(Number(form), ["1.234", "1,234"]), (point, comma), strict=True):
        assert found == repr(wanted) if wanted else "may hold a decimal mark" in found


@settings(max_examples=300)
@given(
    st.lists(ODD_CELLS, min_size=2, max_size=4),
    st.sampled_from([Number(), Number("1.234,5", ("?", "-999")), Categories(("1", "true", "NA", "1,234"), ("?",))]),
)
def test_no_cell_depends_on_the_others(cells, kind):
    assert parsed(kind, cells) == [parsed(kind, [cell])[0] for cell in cells]


def test_a_marker_is_a_gap_in_any_type_and_spelling():
    kind = Number(gaps=("-999.9", "n.d."))
    assert set(parsed(kind, ["-999.90", -999.9, "-999,9", "N.D."])) == {"nan"}
    assert np.isnan(kind.parse(np.float32([[-999.9, -999]]))[0]).tolist() == [[True, False]]


def test_a_category_is_found_by_spelling_then_by_typing_then_as_a_number():
    kind = Categories(("AA", "Aa", "01234", "1,5", "O'Neil", "NA", "True", "$5"))
    cells = ["Aa", "aa", 1234, 1234.0, 1.5, " o’neil.", "NA", "n/a", None, True, "€5"]
    wanted = [1, UNSEEN, 2, 2, 3, 4, 5, np.nan, np.nan, 6, UNSEEN]
    assert np.array_equal(kind.parse(cells)[0], wanted, equal_nan=True)
