import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenserve.errors import InputError
from eigenserve_train import GraphEmbedding
from eigenserve_train.outliers.groups import Groups
from support import command, fit, series, sheet


def withheld(model):
    return model.info()["fidelity"]["withheld"]


@pytest.mark.parametrize("memory", [0.95, 0.99])
def test_a_second_run_of_a_slow_process_is_not_flagged(memory):
    model, again = fit(series(6000, memory), dim=2), series(50_000, memory, seed=1)[::50]
    assert "in runs" in withheld(model)
    assert model.embed(again).outlier.mean() <= 0.03
    assert model.embed(3 * again).outlier.mean() > 0.9


@pytest.mark.parametrize(("originals", "copies"), [(500, 4), (100, 40)])
def test_shuffled_near_copies_are_withheld_together(seen, unseen, originals, copies):
    random = np.random.default_rng(0)
    rows = np.repeat(seen[:originals], copies, axis=0) + random.normal(0, 0.01, (originals * copies, 64))
    model = fit(random.permutation(rows), dim=2)
    assert "nearly the same" in withheld(model)
    assert model.embed(unseen).outlier.mean() <= 0.04
    assert model.embed(-unseen).outlier.all()


def test_rows_that_are_only_sorted_are_not_taken_for_runs(digits):
    by_digit, plane, random = digits.sort_values("digit"), sheet(1500), np.random.default_rng(0)
    classes = np.repeat(np.arange(80), 20)
    many = random.normal(size=(80, 8))[classes] + random.normal(0, 0.5, (len(classes), 8))
    for rows, labels in (by_digit.iloc[:, :64], None), (plane[plane[:, 0].argsort()], None), (many, classes):
        names = None if labels is None else list(map(str, labels))
        assert withheld(fit(rows, labels=names, dim=2)).endswith("one by one.")
    assert "in runs" in withheld(fit(many, dim=2))


def patients(count, seed):
    """Shuffled rows, 30 of each patient, too loose to pass for copies."""
    random = np.random.default_rng(seed)
    patient = random.permutation(np.repeat(np.arange(count), 30))
    return random.normal(size=(count, 12))[patient] + random.normal(0, 0.7, (len(patient), 12)), patient


def test_given_groups_make_new_groups_genuine(tmp_path, capsys):
    (rows, patient), new = patients(30, 0), patients(100, 1)[0]
    estimator = GraphEmbedding(2, network=False)
    assert estimator.fit(rows).model_.embed(new).outlier.mean() > 0.06
    assert estimator.fit(rows, groups=patient).model_.embed(new).outlier.mean() < 0.03

    names = ",".join([*(f"x{at}" for at in range(12)), "patient"])
    np.savetxt(tmp_path / "rows.csv", np.column_stack([rows, patient]), delimiter=",", header=names, comments="")
    command("train", tmp_path / "rows.csv", "-o", tmp_path / "model", "--group", "patient", "--no-network")
    command("info", tmp_path / "model")
    assert "the 30 groups that you named" in capsys.readouterr().out


def test_a_group_that_holds_most_rows_is_refused():
    with pytest.raises(InputError, match="one group holds 90%"):
        GraphEmbedding(2, network=False).fit(sheet(100), groups=[0] * 90 + [1] * 10)


@given(st.lists(st.integers(0, 300), min_size=1, max_size=200), st.integers(1, 9), st.integers(0, 5), st.integers(1, 9))
def test_folds_split_no_group_and_hide_all_that_is_within_reach(positions, run, reach, count):
    groups = Groups(position := np.array(positions), run, reach, 1.0, "")
    folds = groups.folds(count, 0)
    assert np.array_equal(np.sum(folds, axis=0), np.ones(len(position)))
    for fold in folds:
        assert not set(position[fold] // run) & set(position[~fold] // run)
        assert np.array_equal(groups.related(fold), np.abs(position[:, None] - position[fold]).min(axis=1) <= reach)


@pytest.mark.parametrize("tightness", [1, 0.001])
def test_a_rare_kind_of_row_does_not_blind_the_outlier_check(tightness):
    random = np.random.default_rng(0)
    rows, new = (np.column_stack([random.normal(size=(count, 5)), np.zeros(count)]) for count in (1700, 300))
    rows[::50] = tightness * rows[::50] + [0, 0, 0, 0, 0, 7]  # a standardised boolean that is true in 2% of the rows
    model = fit(rows, dim=2)
    assert withheld(model).endswith("one by one.") or tightness < 1
    assert model.embed(new).outlier.mean() < 0.04
    new[:, 4] = 6
    assert model.embed(new).outlier.mean() > 0.95
