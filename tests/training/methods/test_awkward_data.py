"""Inputs that break naive builds."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from eigenserve.errors import InputError
from support import angle, close, fit, graph_of, sheet


def returns_its_rows(model, rows, tolerance=5e-3):
    close(model.embed(rows, "nystrom").embeddings, model.coordinates, tolerance)


@pytest.mark.parametrize("apart", [1e3, 1e5])
def test_two_far_blobs(apart):
    rows = np.random.default_rng(0).normal(size=(400, 5))
    rows[200:, 0] += apart
    model = fit(rows, dim=3)
    assert cdist(model.coordinates[:200], model.coordinates[200:]).min() > 1
    assert model.manifest.graph["component_sizes"] == [200, 200]
    assert "200, 200 rows" in model.manifest.notes[-1]
    returns_its_rows(model, rows)


def test_islands_use_up_no_coordinates():
    land, random = sheet(6000), np.random.default_rng(1)
    rows = np.vstack([land, *(land[at] + 3 + 0.01 * random.normal(size=(size, 6)) for at, size in enumerate([41, 25]))])
    model = fit(rows, dim=4, neighbors=15)
    assert (model.manifest.graph["component_sizes"], model.manifest.graph["island_rows"]) == ([6000, 41, 25], 66)
    assert angle(model.coordinates[:6000], fit(land, dim=4, neighbors=15).coordinates) < 0.01
    returns_its_rows(model, rows)


def test_a_weakly_attached_clump_uses_up_no_coordinate():
    random = np.random.default_rng(0)
    land = random.uniform(size=(20_000, 5)) * [1.4, 1.3, 1.2, 1.1, 1]
    rows = np.vstack([land, np.array([0.7, 0.6, 0.6, 0.5, 1.5]) + 0.01 * random.normal(size=(15, 5))])
    model = fit(rows, dim=4, neighbors=15)
    assert model.manifest.graph["components"] == 1
    assert "Skipped 1 eigenvector" in model.manifest.notes[0]
    assert model.coordinates[:20_000].std(axis=0).min() > 0.7
    assert model.manifest.graph["recall"] >= 0.998
    returns_its_rows(model, rows)


def test_more_clumps_than_one_solve_has_room_for():
    random = np.random.default_rng(0)
    land = random.uniform(size=(20_000, 5)) * [1.4, 1.3, 1.2, 1.1, 1]
    beyond_each_face = land.mean(axis=0) + 1.1 * np.vstack([np.eye(5), -np.eye(5)])
    clumps = np.repeat(beyond_each_face, 15, axis=0) + 0.01 * random.normal(size=(150, 5))
    model = fit(np.vstack([land, clumps]), dim=4, neighbors=15)
    assert "Skipped 10 eigenvector" in model.manifest.notes[0]
    assert model.coordinates[:20_000].std(axis=0).min() > 0.7


def test_one_vector_a_hundred_times():
    rows = sheet(500)
    model = fit(repeated := np.vstack([np.tile(rows[7], (100, 1)), rows]), dim=3)
    assert model.coordinates.shape == (600, 3)
    assert (model.coordinates[:100] == model.coordinates[107]).all()
    close(model.coordinates[100:], fit(rows, dim=3).coordinates, 1e-3)
    returns_its_rows(model, repeated)


def test_too_few_distinct_rows():
    with pytest.raises(InputError, match="--dim 10 needs at least 12 distinct rows, but the data has 5"):
        fit(np.tile(sheet(5), (20, 1)))
    with pytest.raises(InputError, match="has 1;"):
        fit(np.ones((50, 3)))
    model = fit(rows := sheet(14))
    assert model.manifest.settings["neighbors"] == 4
    returns_its_rows(model, rows)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 1000,
        lambda x: x + 1e9,
        lambda x: x * 1e200,
        lambda x: x * 1e-200,
        lambda x: x.astype(">f4"),
        lambda x: np.asfortranarray(np.rint(x * 1e8).astype(np.int64)),
        lambda x: np.column_stack([x, np.full(len(x), 1e250), np.zeros(len(x))]),
    ],
)
def test_offset_units_dtype_and_constant_columns_change_nothing(change):
    rows, new = sheet(400), sheet(50, seed=1)
    plain, changed = fit(rows, dim=3), fit(change(rows), dim=3)
    close(changed.coordinates, plain.coordinates, 1e-3)
    close(changed.embed(change(new)).embeddings, plain.embed(new).embeddings, 1e-3)
    assert changed.embed(change(new)).outlier.mean() < 0.05


def test_one_wild_value_does_not_spoil_the_other_rows():
    rows = sheet(400)
    wild = np.vstack([rows, [1e12, 0, 0, 0, 0, 0]])
    close(fit(wild, dim=2).neighbors(rows, 5).distances, np.sort(cdist(rows, rows))[:, :5], 1e-5)
    wild[400, 0] = 1e30
    with pytest.raises(InputError, match=r"row 400, column 0.*missing-value marker"):
        fit(wild)


def test_scale_and_pca():
    rows, stretch = sheet(400), [1000, 1, 1, 1e-6, 1, 1]
    assert "--scale standard" in fit(rows * stretch, dim=2).manifest.notes[0]
    close(fit(rows * stretch, dim=2, scale="standard").coordinates, fit(rows / rows.std(0), dim=2).coordinates, 1e-3)
    lengths, unit = np.linspace(1, 50, 400)[:, None], rows / np.linalg.norm(rows, axis=1, keepdims=True)
    close(fit(rows * lengths, dim=2, scale="unit").coordinates, fit(unit, dim=2).coordinates, 1e-3)
    projected = rows @ np.linalg.svd(rows - rows.mean(0))[2][:3].T
    close(fit(rows, dim=2, pca=3).coordinates, fit(projected, dim=2).coordinates, 1e-3)


@pytest.mark.parametrize(
    "rows",
    [
        np.argwhere(np.ones((25, 14))),
        np.eye(40),
        np.random.default_rng(0).random((600, 14)) < 0.3,
        np.random.default_rng(0).normal(size=(900, 200)),
    ],
    ids=["lattice", "simplex", "binary", "hubs"],
)
def test_ties_and_hubs_give_one_symmetric_kernel_for_fitting_and_extending(rows):
    model = fit(rows, dim=3, neighbors=12)
    kernel = graph_of(model)
    assert np.allclose(kernel, kernel.T, atol=2e-3)
    returns_its_rows(model, rows)


@given(
    arrays(np.int8, st.tuples(st.integers(4, 40), st.integers(1, 4)), elements=st.integers(-3, 3), fill=st.nothing())
)
def test_any_small_table_trains_or_says_why(rows):
    if len(np.unique(rows, axis=0)) < 4:
        with pytest.raises(InputError, match="distinct rows"):
            fit(rows, dim=2)
    else:
        model = fit(rows, refits=True, dim=2)
        answer = model.embed(rows + 0.5)
        assert np.isfinite(answer.embeddings).all() and np.isfinite(answer.expected_error).all()
        returns_its_rows(model, rows)


def test_a_20_000_row_curve():
    along = np.linspace(0, 1, 20_000)
    model = fit(rows := np.column_stack([np.cos(9 * along), np.sin(9 * along), along]), dim=3)
    assert angle(model.coordinates, np.cos(np.pi * along[:, None] * [1, 2, 3])) < 0.02
    returns_its_rows(model, rows)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_50_000_rows_train_under_a_2_gb_cap(tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(50_000, 6)))
    capped = "import resource as r, eigenserve.cli.main as c; r.setrlimit(r.RLIMIT_DATA, (2**31, 2**31)); c.main()"
    arguments = ["train", "rows.npy", "-o", "model", "--no-network", "--no-map", "--neighbors", "10", "--dim", "4"]
    subprocess.run([sys.executable, "-c", capped, *arguments], cwd=tmp_path, check=True)
    assert (tmp_path / "model/manifest.json").exists()
