"""The sketch of wide rows, against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigenserve.arrays import nrmse
from eigenserve.engines.attachment import Breadth
from eigenserve.engines.nystrom import Nystrom
from eigenserve.search.index import SKETCHED, Index
from eigenserve.search.sketch import AXIS_LENGTH, on_axes
from support import fit, sheet

WIDTH, COPIES = 384, 500


def vectors(count, seed):
    """They spread in so many directions that a query must look into most lists."""
    return (
        np.random.default_rng(seed).normal(size=(count, WIDTH))
        * np.arange(5, 5 + WIDTH) ** -0.7
        * (np.arange(WIDTH) < 120)
    )


@pytest.fixture(scope="module")
def known():
    rows = vectors(8000, 0)
    rows[:COPIES] = 1.5 * rows[0] + 1e-4 * np.random.default_rng(1).normal(size=(COPIES, WIDTH))
    return rows


@pytest.fixture(scope="module")
def wide(known):
    model = fit(known, dim=5, neighbors=15)
    assert model.nystrom.index.lists.sketch
    return model


def recall(index, queries, k):
    apart = cdist(queries, index.points())
    if index.hidden is not None:
        apart[:, index.hidden] = np.inf
    found = index.search(queries, k)
    assert np.allclose(found.distances, np.take_along_axis(apart, found.ids, 1), rtol=1e-5, atol=1e-6)
    return np.mean(found.distances <= np.sort(apart)[:, k - 1, None] * (1 + 1e-5))


@pytest.mark.parametrize("k", [1, 10, 25, 400])
def test_new_rows_find_their_true_neighbours(wide, k):
    assert recall(wide.nystrom.index, wide.checked(vectors(200, 2)).points, k) > 0.98


def test_it_is_the_codes_that_find_them(wide):
    lists, queries = wide.nystrom.index.lists, wide.checked(vectors(50, 2)).points
    shuffled = replace(lists.sketch, codes=np.random.default_rng(0).permutation(lists.sketch.codes))
    assert recall(Index(replace(lists, sketch=shuffled)), queries, 10) < 0.2


def test_hidden_rows_are_passed_over(wide):
    index = wide.nystrom.index.hiding(np.arange(wide.nystrom.index.size) % 3 == 0)
    assert recall(index, index.points(np.arange(0, 8000, 80)), 10) > 0.98


def test_an_equal_row_is_found_even_among_more_copies_than_candidates(wide, known):
    rows = np.r_[0:COPIES:10, COPIES : len(known) : 100]
    assert wide.neighbors(known[rows], 1).rows[:, 0].tolist() == rows.tolist()
    assert nrmse(wide.embed(known[rows], "nystrom").embeddings, wide.coordinates[rows]) < 0.02


def test_a_row_that_lies_off_the_axes_is_found_too():
    rows, odd = vectors(8000, 0), np.arange(0, 8000, 80)
    rows[odd] /= 2
    rows[odd, 120 + np.arange(len(odd))] = 2  # each in a column of its own, of which the axes were shown only some
    model = fit(rows, dim=5, neighbors=15)
    assert model.nystrom.index.lists.sketch
    assert model.neighbors(rows[odd], 1).rows[:, 0].tolist() == odd.tolist()
    assert nrmse(model.embed(rows[odd], "nystrom").embeddings, model.coordinates[odd]) < 0.01


def test_the_graph_that_the_sketch_found_has_each_rows_true_radius(wide):
    points = wide.nystrom.index.points()
    truth = np.sort(cdist(points[::20], points))[:, 15 + 1]
    assert np.isclose(wide.nystrom.rule.radius[::20], truth, rtol=1e-3).mean() > 0.95


def test_no_row_depends_on_its_batch(wide, known):
    rows = np.vstack([vectors(150, 3), known[:5], np.zeros((1, WIDTH)), 1e12 * vectors(2, 4)])
    batch, found = wide.embed(rows, "nystrom").embeddings, wide.neighbors(rows).rows
    assert np.isfinite(batch).all()
    assert np.array_equal(batch, np.vstack([wide.embed(row, "nystrom").embeddings for row in rows]))
    assert np.array_equal(found, np.vstack([wide.neighbors(row).rows for row in rows]))


def test_nystrom_is_as_near_to_an_exhaustive_search_as_by_the_lists(wide):
    ours, points = wide.nystrom, wide.checked(vectors(400, 5)).points
    assert ours.rule.breadth.probes == SKETCHED
    listed, scanty, exact = (
        Nystrom(ours.index, replace(ours.rule, breadth=each), ours.extension)(points)
        for each in (None, Breadth(18, SKETCHED), Breadth(3000, ours.index.size))
    )
    assert nrmse(ours(points), exact) < 1.5 * max(nrmse(listed, exact), 0.01) < nrmse(scanty, exact)


def test_wide_rows_on_a_sheet_keep_to_their_lists():
    assert fit(sheet(3000, WIDTH), dim=2).nystrom.index.lists.sketch is None


@given(st.integers(8, 300), st.integers(-12, 12), st.integers(0, 99))
def test_coordinates_are_a_projection_and_the_same_in_any_batch(width, power, seed):
    random = np.random.default_rng(seed)
    rows = (random.normal(size=(20, width)) * 10.0**power).astype(np.float32)
    axes = np.linalg.qr(random.normal(size=(width, 8)))[0]
    found = on_axes(rows, whole := np.rint(AXIS_LENGTH * axes).astype(np.float32))
    assert np.array_equal(found, np.vstack([on_axes(row[None], whole) for row in rows]))
    assert np.linalg.norm(found - rows @ axes) < 0.01 * np.linalg.norm(rows @ axes)
