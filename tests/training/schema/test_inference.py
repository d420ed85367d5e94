"""What each column is taken for."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.decomposition import PCA

from eigenserve.errors import InputError
from reading import inferred

RANDOM = np.random.default_rng(0)
BASE = pd.DataFrame(RANDOM.normal(20, 5, (300, 2)).round(2), columns=["heat", "damp"])
DIGITS = load_digits().data


def cycled(*values, count=300):
    return np.resize(np.array(values, object), count)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["AA", "Aa", "aa"], {}, ("AA", "Aa", "aa")),
        (["AaBb", "AABb", "aabb"], {}, ("AABb", "AaBb", "aabb")),
        (["Red", "Red", "RED ", "red.", "blue"], {}, ("blue", "Red")),
        (["M", "M", "m", "F"], {}, ("F", "M")),
        (["A", "a", "b"], {"categorical": ["x"]}, ("A", "a", "b")),
        (["EU", "NA", "APAC"], {}, ("APAC", "EU", "NA")),
        (["K", "Na", "Ca"], {}, ("Ca", "K", "Na")),
        (["male", "female", "NA"], {}, ("female", "male")),
        (["Europe", "NA"], {"categorical": ["x"]}, ("Europe", "NA")),
        (["EU", "NA", "AS"], {"gaps": ["NA"]}, ("AS", "EU")),
        (["1.0", "2.0", "NA"], {"categorical": ["x"]}, ("1", "2")),
        (["none"] * 30 + ["some"] + [str(at / 2) for at in range(12)], {}, 14),
    ],
)
def test_the_values_of_a_category(cells, options, values):
    found = inferred(BASE.assign(x=cycled(*cells)), **options).schema.categories[2].values
    assert values in (found, len(found))


def test_na_is_a_gap_where_the_numbers_write_their_gaps_so(tmp_path):
    table = BASE.mask(BASE > 30).assign(sex=cycled("MALE", "FEMALE", None))
    table.to_csv(tmp_path / "rows.csv", na_rep="NA", index=False)
    assert inferred(tmp_path / "rows.csv").schema.categories[2].values == ("FEMALE", "MALE")


def test_a_column_is_judged_whole(tmp_path):
    codes = np.repeat(["1", "2", "3", "X"], 5000)  # sorted, so that its words come last
    pd.DataFrame({"size": RANDOM.normal(size=20_000), "code": codes}).to_csv(tmp_path / "rows.csv", index=False)
    assert inferred(tmp_path / "rows.csv").schema.categories[1].values == ("1", "2", "3", "X")


@pytest.mark.parametrize("marker", ["?", "-", "missing", -999, 9999, -12345.5])
def test_a_plain_marker_is_a_gap_and_is_listed(marker):
    gaps = np.arange(300) % 20 == 0
    found, wanted = (
        inferred(BASE.assign(heat=BASE["heat"].astype(object).mask(gaps, each))) for each in (marker, None)
    )
    assert np.array_equal(found.encoding.spreads, wanted.encoding.spreads)
    assert found.roles[0]["detail"] == f"15 gap(s) filled; '{marker}' marks a gap"


def test_markers_come_in_pairs_in_arrays_and_in_labels_and_speak_for_other_columns():
    rows = BASE.to_numpy(np.float32)
    rows[:4, 0], rows[4:8, 0], rows[9, 1] = -999.9, -888, -999.9
    assert [kind.gaps for kind in inferred(rows).schema.column_types] == [("-999.9", "-888"), ("-999.9",)]
    assert inferred(np.nan_to_num(rows).astype(np.int16)).schema.column_types[0].gaps == ("-999", "-888")
    labels = inferred(BASE.assign(y=BASE["heat"].mask(BASE.index < 5, -99)), label="y").labels
    assert (labels.values.min() > 0, np.count_nonzero(labels.codes < 0)) == (True, 5)


@pytest.mark.parametrize(
    "cells",
    [
        np.where(np.arange(300) < 30, 0, RANDOM.normal(5000, 10, 300)),  # a true zero
        np.where(np.arange(300) < 290, 999, RANDOM.integers(20, size=300)),  # most rows
        np.minimum(RANDOM.integers(60, 110, 300), 99),  # a cap next to the other values
        np.where(np.arange(300) < 2, -9999, BASE["heat"]),  # too few to tell
        cycled(0, 0, 0, 1, 255),
    ],
)
def test_other_repeated_extremes_stay(cells):
    assert inferred(BASE.assign(x=cells)).with_gaps is None


def test_any_other_word_among_numbers_is_named_until_it_is_declared():
    table = BASE.assign(heat=BASE["heat"].astype(object).mask(BASE.index % 10 == 3, "trace"))
    with pytest.raises(InputError, match=r"row 3, column 'heat': 'trace' is not a number.*`gap`"):
        inferred(table)
    assert inferred(table, gaps=["TRACE"]).encoding.gap_shares.tolist() == [0.1, 0]


@pytest.mark.parametrize("names", ["letters", "feature_{}", "{}"])
@pytest.mark.parametrize(
    ("rows", "scale"),
    [
        (load_wine().data, "standard"),
        (load_breast_cancer().data, "standard"),
        (RANDOM.normal(size=(300, 5)) * [3000, 300, 30, 3, 0.3], "standard"),
        (RANDOM.normal(size=(300, 40)) * np.repeat([3000, 1], 20), "auto"),
        (RANDOM.normal(size=(300, 6)), "none"),
        (DIGITS, "none"),
        (DIGITS[:200] / 16, "none"),
        (PCA(30).fit_transform(DIGITS)[::3], "none"),
        (RANDOM.normal(size=(300, 100)) * np.r_[1e-8, np.ones(99)], "none"),
    ],
)
def test_the_values_decide_the_scale_and_the_names_do_not(rows, scale, names):
    letters = [chr(97 + at // 26) + chr(97 + at % 26) + "x" for at in range(rows.shape[1])]
    columns = letters if names == "letters" else [names.format(at) for at in range(rows.shape[1])]
    found = inferred(pd.DataFrame(rows, columns=columns)).scale
    assert found == scale or {found, scale} == {"standard", "auto"}


def test_an_array_is_in_one_unit():
    assert inferred(load_wine().data).scale == "none"


def test_numbered_classes_are_told_from_a_measurement():
    sizes = np.maximum(200 // np.arange(1, 64), 1) + 1 - (np.arange(63) > 55) * 2
    classes = RANDOM.permutation(np.repeat(RANDOM.permutation(63), sizes))
    rows = pd.DataFrame(
        4 * RANDOM.normal(size=(63, 5))[classes] + RANDOM.normal(size=(len(classes), 5)), columns=list("abcde")
    )
    assert not inferred(rows.assign(y=classes), label="y").labels.measured
    for noise in 0, 5, 100:
        ages = np.rint(40 + 3 * rows["a"] + noise * RANDOM.normal(size=len(rows)))
        assert inferred(rows.assign(y=ages), label="y").labels.measured


def test_classes_that_differ_in_typing_are_one_but_letters_are_not():
    for cells, names in (["red", "red", "Red", "white"], ["red", "white"]), (["a", "A", "b"], ["A", "a", "b"]):
        labels = inferred(BASE.assign(y=cycled(*cells)), label="y").labels
        assert (sorted(set(labels.text(labels.codes))), labels.codes.min()) == (names, 0)
