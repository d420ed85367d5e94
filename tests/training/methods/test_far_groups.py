import numpy as np
import pytest

from eigenserve_train.graphs.bmatching import BMatching
from eigenserve_train.methods.lle import Lle
from support import close, fit

COMMON = 1500


def with_a_far_group(rare, seed=0, common=COMMON):
    """A Gaussian cloud, and after it `rare` rows 25 σ away."""
    rows = np.random.default_rng(seed).normal(size=(common + rare, 10)) * [3, 2, *[1] * 8]
    rows[common:, -1] += 25
    return rows


def gap(places, rare):
    """From the rare rows' centre to the nearest common row, in RMS radii of the common rows."""
    common = places[:COMMON]
    return np.linalg.norm(common - rare.mean(axis=0), axis=1).min() / np.sqrt(common.var(axis=0).sum())


@pytest.mark.parametrize(
    ("rare", "settings"),
    [
        (3, {"map": True}),
        (7, {"neighbors": 10}),
        (13, {"neighbors": 10, "map": True}),
        (20, {"dim": 2}),
        (13, {"neighbors": 8, "method": Lle(), "dim": 2}),
        (6, {"neighbors": 10, "graph": BMatching()}),
    ],
)
def test_a_far_group_is_never_among_the_rest(rare, settings):
    rows, new = with_a_far_group(rare), with_a_far_group(20, seed=1, common=200)
    model = fit(rows, **settings)
    placed = model.embed(new).embeddings
    assert gap(model.coordinates, model.coordinates[COMMON:]) > 1
    assert gap(model.coordinates, placed[200:]) > 0.8
    assert gap(model.coordinates, placed[:200]) < 0.7
    close(model.embed(rows).embeddings, model.coordinates, 0.05)
    if model.map is not None:
        assert gap(model.map, model.map[COMMON:]) > 1
        assert gap(model.map, model.neighbors(new[200:]).map) > 1
        assert not set(model.clusters[COMMON:]) & set(model.clusters[:COMMON])


def test_the_network_sets_it_apart_too():
    model = fit(with_a_far_group(13), neighbors=10, dim=2, network=True)
    assert gap(model.coordinates, model.embed(with_a_far_group(20, seed=1, common=0)).embeddings) > 0.8


def test_a_tight_clump_inside_the_data_stays_there():
    rows = with_a_far_group(13)
    rows[COMMON:] = 0.01 * np.random.default_rng(1).normal(size=(13, 10))
    model = fit(rows, neighbors=10, dim=2)
    assert not any("set apart" in note for note in model.manifest.notes)
    assert gap(model.coordinates, model.coordinates[COMMON:]) < 0.5


def test_an_aligned_refit_leaves_it_where_it_was(tmp_path):
    rows = with_a_far_group(13)
    old = fit(rows, tmp_path / "old", neighbors=10, dim=2)
    new = fit(rows[50:], align_to=tmp_path / "old", neighbors=10, seed=1)
    close(new.coordinates[-13:], old.coordinates[-13:], 0.15)
    close(new.coordinates, old.coordinates[50:], 0.15)
