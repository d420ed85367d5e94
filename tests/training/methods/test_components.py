"""Graphs that fall apart, and the textbook's answer on them."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve_train import GraphEmbedding
from eigenserve_train.methods import spectral
from eigenserve_train.methods.diffusion import Diffusion
from eigenserve_train.methods.laplacian import Laplacian
from eigenserve_train.methods.lle import Lle
from support import angle, close, command, fit, graph_of, sheet


def clusters(centres, size, seed=0):
    group = np.repeat(np.arange(len(centres)), size)
    return centres[group] + np.random.default_rng(seed).normal(size=(len(group), centres.shape[1])), group


def apart_and_distinct(places, group):
    distances, same = cdist(places, places), group[:, None] == group
    assert len(np.unique(places, axis=0)) > 0.98 * len(places)
    assert same[np.arange(len(group)), (distances + np.diag(np.full(len(group), np.inf))).argmin(axis=1)].all()


@pytest.mark.parametrize("method", [Laplacian(), Diffusion(), Lle()], ids=lambda method: method.name)
@pytest.mark.parametrize(("count", "dim"), [(12, 3), (60, 2), (6, 7)])
def test_components_stay_apart_and_their_rows_distinct(method, count, dim):
    centres = 500 * np.random.default_rng(0).normal(size=(count, 4))
    (rows, group), (new, new_group) = clusters(centres, 25), clusters(centres, 5, seed=1)
    model = fit(rows, dim=dim, neighbors=8, method=method)
    assert model.manifest.graph["components"] == count
    apart_and_distinct(model.coordinates, group)
    assert np.mean(group[cdist(model.embed(new).embeddings, model.coordinates).argmin(axis=1)] == new_group) > 0.98
    close(model.embed(rows).embeddings, model.coordinates, 0.1 if method.name == "lle" else 1e-4)


def test_components_that_the_first_axes_would_put_on_one_spot():
    rows, group = clusters(np.argwhere(np.ones((4, 3, 2))) * [3000.0, 2000, 500], 20)
    places = fit(rows, dim=2, neighbors=6).coordinates
    middles = places.reshape(24, 20, 2).mean(axis=1)
    assert (cdist(middles, middles) + np.eye(24)).min() > 0.07
    apart_and_distinct(places, group)


def test_a_component_keeps_its_own_shape():
    piece, random = sheet(150), np.random.default_rng(0)
    places = fit(np.vstack([piece + 100 * random.normal(size=6) for _ in range(5)]), dim=3, neighbors=10).coordinates
    alone = np.column_stack([fit(piece, dim=3, neighbors=10).coordinates, np.ones(150)])
    assert angle(places[150:300], alone) < 0.01
    assert angle(random.permutation(places[150:300]), alone) > 1


def test_an_islands_rows_stay_distinct_and_together():
    land, random = sheet(3000), np.random.default_rng(1)
    rows = np.vstack([land, *(land[at] + 0.2 + 0.001 * random.normal(size=(20, 6)) for at in range(3))])
    model = fit(rows, dim=4, neighbors=10)
    assert model.manifest.graph["island_rows"] == 60
    apart_and_distinct(model.coordinates[3000:], np.arange(60) // 20)
    close(model.embed(rows).embeddings, model.coordinates, 5e-3)


@given(st.lists(st.integers(5, 30), min_size=2, max_size=8), st.integers(1, 6))
def test_any_components_return_to_their_coordinates(sizes, dim):
    rows = clusters(1000 * np.random.default_rng(dim).normal(size=(len(sizes), 3)), sizes)[0]
    model = fit(rows, dim=dim, neighbors=3)
    close(model.embed(rows).embeddings, model.coordinates, 1e-3)


def with_a_clump():
    random = np.random.default_rng(0)
    land = random.uniform(size=(1900, 5)) * [1.4, 1.3, 1.2, 1.1, 1]
    return np.vstack([land, np.array([0.7, 0.6, 0.6, 0.5, 1.5]) + 0.01 * random.normal(size=(15, 5))])


def with_an_island():
    return np.vstack([sheet(1900), 3 + 0.01 * np.random.default_rng(0).normal(size=(18, 6))])


def with_a_far_group():
    rows = np.random.default_rng(0).normal(size=(1003, 10)) * [3, 2, *[1] * 8]
    rows[1000:, -1] += 25
    return rows


@pytest.mark.parametrize("table", [with_a_clump, with_an_island, with_a_far_group])
def test_textbook_gives_what_a_dense_solver_does(table, monkeypatch):
    monkeypatch.setattr(spectral, "CLUMPS", ((0.01, 0.8),))  # as if the rows were too many for a dense solver
    model = GraphEmbedding(4, 15, textbook=True, network=False).fit(rows := table()).model_
    kernel = graph_of(model)
    kernel, last = (kernel + kernel.T) / 2, len(rows) - 1
    values, vectors = scipy.linalg.eigh(kernel, np.diag(kernel.sum(axis=1)), subset_by_index=(last - 4, last))
    assert model.manifest.graph["spectrum"] == pytest.approx(values[-2::-1], abs=1e-4)
    assert angle(model.coordinates, vectors) < 0.01
    assert angle(fit(rows, dim=4, neighbors=15).coordinates, vectors) > 0.1
    close(model.embed(rows).embeddings, model.coordinates, 5e-3)


def test_textbook_from_the_command_line_and_where_it_has_no_meaning(tmp_path):
    np.save(rows := tmp_path / "rows.npy", with_a_far_group())
    command("train", rows, "-o", tmp_path / "model", "--textbook", "--no-network")
    manifest = Model.load(tmp_path / "model").manifest
    assert (manifest.settings["textbook"], manifest.notes) == (True, [])
    with pytest.raises(InputError, match="--textbook has no meaning"):
        command("train", rows, "-o", tmp_path / "model", "--textbook", "--method", "tsne")
