import json

import numpy as np
import pandas as pd
import pytest

from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve.http.api.shift_watch import ShiftWatch
from support import ROOT, fit, series, shift_tested


def test_genuine_samples_and_the_reference_itself_are_not_shifted(model, seen, unseen):
    random = np.random.default_rng(0)
    assert sum(model.shift(random.choice(unseen, 200, replace=False)).shifted for _ in range(20)) <= 1
    assert not model.shift(seen).shifted


def test_a_change_that_no_row_shows_is_found_in_many(model, unseen):
    assert model.embed(0.9 * unseen).outlier.mean() < 0.1
    for rows in 0.8 * unseen, np.roll(unseen, 1, axis=1):
        assert model.shift(rows).shifted


def test_the_column_that_moved_is_named(model, seen, unseen):
    rows = unseen.copy()
    rows[:, 20] += seen[:, 20].std()
    moved = model.shift(rows).columns[0]
    assert (moved.column, moved.mean) == ("p20", pytest.approx(1, abs=0.2))


def test_a_run_of_a_series_counts_for_less_than_as_many_separate_rows():
    model, run = fit(series(4000, 0.95), dim=2), series(10_000, 0.95, seed=1)
    assert sum(model.shift(part).shifted for part in np.split(run, 20)) <= 1
    assert model.shift(run[:500] + 3 * run.std(axis=0)).shifted


def test_too_few_rows_are_refused(model, unseen):
    with pytest.raises(InputError, match="at least 20 rows"):
        model.shift(unseen[:5])


def test_a_stream_is_scored_once_a_window_is_full_and_then_rests(model, seen):
    scores, counts = [], []
    watch = ShiftWatch(model, lambda _, score: scores.append(score))
    for part in np.split(np.tile(seen[:1400], (2, 1)), 7):
        watch.add(model.checked(0.8 * part))
        shift_tested()
        counts.append(len(scores))
    assert counts == [0, 0, 1, 1, 1, 1, 1]
    assert scores[0] == pytest.approx(model.shift(0.8 * seen[:1000]).score)
    assert scores[0] > 1


def test_rows_in_clumps_of_very_uneven_size_are_not_called_shifted():
    def clumps(seed, count):
        random = np.random.default_rng(seed)
        sizes = np.where(random.random(count) < 0.03, 25, 1)
        rows = np.repeat(random.normal(size=(count, 40)), sizes, axis=0)
        return random.permutation(rows + random.normal(0, 0.01, rows.shape))

    model = fit(clumps(0, 1000), dim=2)
    assert sum(model.shift(clumps(seed, 300)).shifted for seed in range(1, 21)) <= 2
    assert model.shift(clumps(1, 300) + np.eye(40)[0]).shifted


def with_a_family(seed, count, family):
    """Shuffled rows, of which `family` are variations on eight rows that are alike, as one source's packages are."""
    random = np.random.default_rng(seed)
    parents = 0.7 * (random.normal(size=60) + random.normal(size=(8, 60)))
    members = parents[random.integers(8, size=family)] + random.normal(0, 0.3, (family, 60))
    return random.permutation(np.vstack([random.normal(size=(count - family, 60)), members]))


@pytest.mark.parametrize(("in_reference", "in_new"), [(0, 150), (500, 0)])
def test_one_large_family_is_no_shift_and_hides_none(in_reference, in_new):
    model = fit(with_a_family(0, 1500, in_reference), dim=2)
    samples = [with_a_family(seed, 600, in_new) for seed in range(1, 11)]
    assert not any(model.shift(rows).shifted for rows in samples)
    assert all(model.shift(rows + 1.5 * np.eye(60)[3]).columns[0].column == 3 for rows in samples)
    assert all(model.shift(0.8 * rows).shifted for rows in samples)


def test_a_class_that_both_samples_have_is_no_family():
    def classes(seed, shares):
        random = np.random.default_rng(seed)
        return 10 * np.eye(8)[random.choice(4, 800, p=shares)] + random.normal(0, 0.1, (800, 8))

    model = fit(classes(0, [0.25] * 4), dim=2)
    assert not model.shift(classes(1, [0.25] * 4)).shifted
    assert model.shift(classes(1, [0.4, 0.2, 0.2, 0.2])).columns[0].column == 0


def people(count, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"pay": random.lognormal(8, 0.3, count), "age": random.normal(40, 9, count)})
    table["pay"] = table["pay"].mask(random.random(count) < 0.2)
    return table.assign(town=random.choice(["ely", "rye", "wye"], count), children=random.poisson(1, count))


@pytest.fixture(scope="module")
def staff():
    return fit(people(900, 0), dim=2)


@pytest.mark.parametrize(("column", "factor"), [("age", 0.001), ("age", 1000), ("pay", 0.001)])
def test_the_figures_are_those_of_the_values_that_were_given(staff, column, factor):
    old, new = people(900, 0)[column], people(400, 1)
    assert not staff.shift(new).shifted
    new[column] *= factor
    (found,) = staff.shift(new).columns
    assert found.spread == pytest.approx(new[column].std(ddof=0) / old.std(ddof=0), rel=1e-4)
    assert found.mean == pytest.approx((new[column].mean() - old.mean()) / old.std(ddof=0), rel=1e-4)
    assert (found.column, found.kind) == (column, "values")
    assert (found.before, found.after) == pytest.approx((old.mean(), new[column].mean()), rel=1e-4)


@pytest.mark.parametrize(
    ("column", "value", "name", "kind"),
    [
        ("pay", np.nan, "pay", "gaps"),
        ("children", np.nan, "children", "gaps"),
        ("town", None, "town", "gaps"),
        ("town", "hove", "town", "new category"),
        ("town", "ely", "town=ely", "category"),
    ],
)
def test_gaps_and_categories_are_named_as_such(staff, column, value, name, kind):
    def share(table):
        return (table[column].isna() if kind == "gaps" else table[column] == value).mean()

    new = people(400, 1)
    new[column] = new[column].mask(np.arange(400) % 2 == 0, value)
    found, *others = staff.shift(new, fill_missing=True).columns
    assert (found.column, found.kind) == (name, kind)
    assert (found.before, found.after) == pytest.approx((share(people(900, 0)), share(new)))
    assert kind == "category" or not others


def test_gaps_are_followed_through_a_stream_of_requests(staff, monkeypatch):
    seen, test = [], staff.shift
    monkeypatch.setattr(staff, "shift", lambda window: seen.append(test(window)) or seen[-1])
    watch = ShiftWatch(staff, lambda *_: None)
    for rows in people(500, 1).dropna(), people(700, 2).assign(age=np.nan):
        watch.add(staff.checked(rows, fill_missing=True))
    shift_tested()
    assert (seen[0].columns[0].column, seen[0].columns[0].kind) == ("age", "gaps")


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/fixtures/format-2").glob("*.json")), ids=lambda path: path.stem
)
def test_bundles_of_the_last_release_still_test_for_shift(stored):
    model, rows = Model.load(stored.with_suffix("")), json.loads(stored.read_text())["rows"]
    assert model.shift(rows[:1] * 200).shifted
    assert model.shift((rows * 20)[:20]).score < model.shift(rows[:1] * 200).score


def test_new_categories_are_expected_as_often_as_the_reference_had_lone_ones():
    def towns(count, seed, lone):
        table = people(count, seed)
        return table.assign(town=[f"farm {seed} {at}" for at in range(lone)] + table.town[lone:].tolist())

    model = fit(towns(600, 0, 60), dim=2)
    assert model.schema.categories
    named = [[each.kind for each in model.shift(towns(600, 1, lone)).columns] for lone in (0, 60, 200)]
    assert ["new category" in kinds for kinds in named] == [False, False, True]
