import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigenserve import Model
from eigenserve.errors import InputError, UnavailableError
from eigenserve.outliers.judge import CLEARED
from support import ROOT, fit, sheet


def test_p_values_are_uniform_on_genuine_rows_and_low_on_others():
    model, new = fit(sheet(4000), dim=2), sheet(10_000, seed=1)
    p_value = model.embed(new).p_value
    for level in 0.01, 0.05, 0.2:
        assert np.mean(p_value <= level) == pytest.approx(level, rel=0.4)
    assert np.median(model.embed(new + 0.1 * np.random.default_rng(0).normal(size=new.shape)).p_value) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_small_reference_does_not_make_genuine_rows_look_unusual(digits, seed):
    rows = np.random.default_rng(seed).permutation(digits.iloc[:, :64].to_numpy())
    assert 0.1 < np.mean(fit(rows[:500], dim=2).embed(rows[500:]).p_value <= 0.2) < 0.25


@given(st.floats(0, 1), st.sampled_from(["auto", "dnn", "nystrom"]))
def test_an_outlier_is_a_p_value_at_or_under_false_alarms(model, unseen, level, engine):
    rows = np.vstack([unseen[:40], -unseen[:3]])
    answer = model.embed(rows, engine, max_error=10, false_alarms=level)
    assert np.array_equal(answer.outlier, answer.p_value <= level)
    assert answer.p_value == pytest.approx(model.embed(rows).p_value)
    for at in 0, 1, 2, 40:
        alone = model.embed(rows[at], engine, max_error=10, false_alarms=level)
        assert alone.p_value == pytest.approx(answer.p_value[at], abs=2e-3)
        assert alone.outlier == (alone.p_value <= level)
    if engine == "auto":
        assert np.array_equal(answer.engines == "nystrom", answer.outlier)


def test_every_answer_that_has_a_flag_has_the_same_p_value(model, unseen):
    wanted = model.embed(unseen, false_alarms=0.3)
    others = [model.neighbors(unseen, 3, space, false_alarms=0.3) for space in ("input", "embedding")]
    for answer in (*others, model.compare(unseen, false_alarms=0.3)):
        assert answer.p_value == pytest.approx(wanted.p_value, abs=2e-3)  # the network screens in float32
        assert np.mean(answer.outlier == wanted.outlier) > 0.99


@pytest.mark.parametrize("level", [-0.1, 1.5, np.nan, "0.1", None])
def test_false_alarms_must_be_a_share(model, unseen, level):
    with pytest.raises(InputError, match="false_alarms"):
        model.embed(unseen, false_alarms=level)


@pytest.mark.parametrize("count", [8, 40])
def test_a_far_row_is_flagged_by_a_reference_too_small_for_so_low_a_rank(count):
    rows = sheet(count)
    assert fit(rows, dim=2).embed(rows + 20, false_alarms=1e-4).outlier.all()


def test_one_wild_training_row_does_not_blind_the_flag():
    rows = sheet(300)
    rows[7] = 1e6
    model = fit(rows, dim=2)
    assert model.embed(sheet(100, seed=1) + 2).outlier.all()
    assert model.embed(sheet(300, seed=1)).outlier.mean() < 0.05


def test_the_odd_rows_of_the_reference_are_cleared_and_nothing_else_is():
    rows = sheet(3000)
    model = fit(rows, dim=2)
    odd = rows[model.embed(rows).p_value == CLEARED]
    assert len(odd) > 0
    assert not model.embed(rows).outlier.any()
    assert model.embed(odd + 1e-4).outlier.mean() > 0.8


def test_what_pca_drops_still_counts():
    model, new = fit(sheet(800, 30), dim=2, pca=4), sheet(200, 30, seed=1)
    basis, noise = model.preprocessing.basis, np.random.default_rng(0).normal(0, 0.1, new.shape)
    assert model.embed(new).outlier.mean() < 0.05
    assert model.embed(new + noise - noise @ basis @ basis.T).outlier.all()


def test_a_class_that_the_reference_lacks_is_flagged_about_as_often_as_by_plain_distance(digits):
    rows, kinds, ours, plain = digits.iloc[:, :64].to_numpy(), digits["digit"].to_numpy(), [], []
    for lacking in "0247":
        known, strange = rows[kinds != lacking], rows[kinds == lacking]
        distances = cdist(known, known) + np.diag(np.full(len(known), np.inf))
        plain.append(np.mean(cdist(strange, known).min(axis=1) > np.quantile(distances.min(axis=1), 0.99)))
        found = fit(known, labels=list(kinds[kinds != lacking]), dim=2).neighbors(strange)
        assert set(found.predicted[found.outlier]) == {None}
        ours.append(found.outlier.mean())
    assert np.mean(ours) > 0.85 * np.mean(plain) > 0.5


def test_a_format_1_bundle_says_that_retraining_adds_p_values():
    model = Model.load(ROOT / "tests/fixtures/format-1/knn-laplacian")
    rows = np.full((30, model.width), 1e3)
    answer = model.embed(rows)
    assert answer.outlier.all()
    assert answer.p_value is None
    for ask in lambda: model.embed(rows, false_alarms=0.05), lambda: model.shift(rows):
        with pytest.raises(UnavailableError, match="retraining adds it"):
            ask()


def test_gaps_that_are_common_in_the_reference_make_no_outlier():
    random = np.random.default_rng(0)
    rows = random.normal(size=(2000, 6))
    rows[random.random(2000) < 0.35, :4] = np.nan
    model, new = fit(rows[:1500], dim=2), rows[1500:]
    assert model.embed(new).outlier.mean() < 0.04
    assert model.embed(new + np.array([0, 0, 0, 0, 0, 12])).outlier.all()
    assert model.embed(np.full(6, np.nan), fill_missing=True).outlier.all()
    assert fit(np.nan_to_num(rows[:1500]), dim=2).embed(new, fill_missing=True).outlier.mean() > 0.25
