import numpy as np
import pytest

from eigenserve.errors import InputError
from eigenserve.outliers.shift import Watch
from support import fit, series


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
    watch = Watch(model.shift)
    scores = [watch.add(model.checked(0.8 * part)) for part in np.split(np.tile(seen[:1400], (2, 1)), 7)]
    assert scores == [None, None, pytest.approx(model.shift(0.8 * seen[:1000]).score), None, None, None, None]
    assert scores[2] > 1


def test_rows_in_clumps_of_very_uneven_size_are_not_called_shifted():
    def clumps(seed, count):
        random = np.random.default_rng(seed)
        sizes = np.where(random.random(count) < 0.03, 25, 1)
        rows = np.repeat(random.normal(size=(count, 40)), sizes, axis=0)
        return random.permutation(rows + random.normal(0, 0.01, rows.shape))

    model = fit(clumps(0, 1000), dim=2)
    assert sum(model.shift(clumps(seed, 300)).shifted for seed in range(1, 21)) <= 2
    assert model.shift(clumps(1, 300) + np.eye(40)[0]).shifted
