"""The search against brute force."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigenserve.search import building
from eigenserve.search.blocks import search_in_bulk
from eigenserve.search.building import build_index
from eigenserve.search.index import Found, Index
from eigenserve.search.lists import kmeans, nearest_centres

SHAPES = ["cloud", "far clusters", "tight and loose", "near copies", "lattice", "wild", "sorted curve", "tiny", "huge"]


def drawn(size, shape, seed=0, width=6):
    random = np.random.default_rng(seed)
    points = random.normal(size=(size, width))
    if shape == "far clusters":
        points += 1e5 * random.normal(size=(3, width))[random.integers(3, size=size)]
    if shape == "tight and loose":
        points[::2] *= 1e-5
    if shape == "near copies":
        points = points[np.arange(size) // 100] + 1e-5 * random.normal(size=(size, width))
    if shape == "lattice":
        points = np.rint(points)
    if shape == "wild":
        points[[0, -1]] *= 1e14
    if shape == "sorted curve":
        points = np.cos(np.linspace(0, 3, size)[:, None] * np.arange(1, width + 1))
    return (points * {"tiny": 1e-8, "huge": 1e12}.get(shape, 1)).astype(np.float32)


def recall(found, apart):
    """By distance, so that one of several tied points is as good as another."""
    assert np.allclose(found.distances, np.take_along_axis(apart, found.ids, 1), rtol=1e-5, atol=0)
    assert (np.diff(np.sort(found.ids)) > 0).all()
    k = found.ids.shape[1]
    return np.mean(found.distances <= np.partition(apart, k - 1)[:, k - 1, None] * (1 + 1e-5))


def with_radii(index, k=15):
    return Index(index.lists, index.search(index.points(), k + 2).distances[:, -1] + np.float32(1e-20))


@given(st.integers(1, 500), st.integers(1, 60), st.sampled_from(SHAPES), st.integers(1, 17), st.integers(0, 99))
def test_few_points_are_searched_exactly(size, k, shape, width, seed):
    queries = drawn(size + 10, shape, seed, width)
    index, apart = build_index(queries[:size]), cdist(queries, queries[:size])
    for searched in index, with_radii(index), index.for_block(nearest_centres(queries, index.lists.centres)):
        found = searched.search(queries, k)
        assert found.ids.shape == (len(queries), min(k, size))
        assert (np.diff(found.distances) >= 0).all()
        assert recall(found, apart) > 0.998


@given(st.sampled_from(SHAPES), st.integers(1, 700), st.integers(0, 99))
def test_each_point_gets_its_nearest_centre(shape, size, seed):
    points = drawn(size, shape, seed)
    centres = points[::7].astype(float)
    apart = cdist(points, centres)
    assert (apart[np.arange(size), nearest_centres(points, centres)] <= 1.01 * apart.min(axis=1)).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_many_points_reach_the_recall_and_find_themselves(shape):
    points = drawn(6000, shape)
    queries, known = points[::20], np.delete(points, np.s_[::20], axis=0)
    index = with_radii(build_index(known))
    assert index.lists.probes < len(index.lists.centres) / 2
    assert recall(index.search(queries, 20), cdist(queries, known)) > 0.99
    assert not index.search(known, 1).distances.any()
    in_bulk = search_in_bulk(index, known, 20, 2)
    assert recall(Found(in_bulk.ids[::20], in_bulk.distances[::20]), cdist(known[::20], known)) > 0.99


@pytest.mark.parametrize(("shape", "bytes_each"), [("cloud", 1), ("far clusters", 1), ("tight and loose", 2)])
def test_copies_take_a_byte_a_value_only_where_that_resolves_the_points(shape, bytes_each):
    points = drawn(4000, shape, width=31)
    index = with_radii(build_index(points))
    assert index._scanner._ivf.code_size == 32 * bytes_each
    assert recall(index.search(points[:200], 10), cdist(points[:200], points)) > 0.99


def test_one_probe_would_not_do():
    points = drawn(6000, "cloud")
    index = Index(replace(build_index(points).lists, probes=1))
    assert recall(index.search(points[:300], 5), cdist(points[:300], points)) < 0.98
    assert not index.search(points, 1).distances.any()


@pytest.mark.parametrize("shape", ["cloud", "far clusters", "near copies"])
def test_a_query_does_not_depend_on_its_batch(shape):
    points = drawn(4000, shape, width=70)  # enough values for FAISS to switch to BLAS, were it allowed
    index, queries = with_radii(build_index(points[::2].copy())), points[1::2]
    index = Index(replace(index.lists, probes=3), index.radii)
    for search in lambda rows: index.search(rows, 5), lambda rows: index.candidates(rows, 20):
        batch = search(queries)
        for row in range(0, len(queries), 40):
            alone = search(queries[row, None])
            assert np.array_equal(alone.ids[0], batch.ids[row])
            assert np.array_equal(alone.distances[0], batch.distances[row])


@pytest.mark.parametrize("shape", SHAPES)
def test_a_sweep_of_many_queries_finds_what_each_would_alone(shape):
    points = drawn(5000, shape)
    index, queries = with_radii(build_index(points[::2].copy())), points[:3000]
    index = Index(replace(index.lists, probes=20), index.radii)
    swept = index.search(queries, 10)
    scanner = index._scanner
    assert scanner._swept_rows == len(queries)
    if shape in ("cloud", "far clusters", "tiny", "huge"):
        assert scanner._unsure_rows < 0.02 * len(queries)
    assert recall(swept[::10], cdist(queries[::10], points[::2])) > 0.99
    scanned = [index.search(part, 10) for part in np.split(queries, 10)]
    assert scanner._swept_rows == len(queries)
    assert np.array_equal(swept.ids, np.vstack([found.ids for found in scanned]))


def test_sweeps_stop_where_most_queries_tie():
    index = Index(replace(build_index(points := drawn(3000, "lattice", width=2)).lists, probes=20))
    for _ in range(2):
        index.search(points, 10)
    assert index._scanner._swept_rows == len(points)


@pytest.mark.parametrize("scale", [1, 1e-4])
def test_candidates_include_the_points_that_would_choose_the_query(scale):
    random = np.random.default_rng(0)
    points = (random.normal(size=(2000, 24)) * random.lognormal(0, 0.25, (2000, 1))).astype(np.float32)
    points[:900] *= scale  # beside a looser majority, these are too tight for the scan
    points[900:] += 50
    plain, queries = build_index(points[100:]), points[:100]
    ranked = with_radii(plain)
    choosing = cdist(queries, points[100:]) < ranked.radii
    found = [np.take_along_axis(choosing, index.candidates(queries, 40).ids, 1).sum() for index in (plain, ranked)]
    assert found[1] > 1.2 * found[0]


def test_hidden_points_are_never_found_even_where_they_fill_the_nearest_lists():
    points = drawn(6000, "sorted curve")
    hidden = (np.arange(6000) > 2000) & (np.arange(6000) < 4000)
    index, queries = build_index(points), points[2900:3100:4]
    assert recall(index.hiding(hidden).search(queries, 10), np.where(hidden, np.inf, cdist(queries, points))) > 0.99
    assert hidden[index.search(queries, 10).ids].all()


def test_a_query_scans_a_bounded_number_of_points(monkeypatch):
    monkeypatch.setattr(building, "MAX_SCANNED", 2000)
    lists = build_index(drawn(4000, "cloud", width=100)).lists
    assert lists.probes == len(lists.centres) // 2


def test_ids_beyond_the_points_are_refused():
    with pytest.raises(IndexError):
        build_index(points := drawn(10, "cloud")).distances(points[:1], np.array([[10]]))


@pytest.mark.parametrize("lists", [5, 100])
def test_kmeans_divides_clusters_that_lie_far_from_the_origin(lists):
    points = drawn(5000, "far clusters")
    homes = kmeans(points, lists, 0)
    assert 0.8 * lists <= len(np.unique(homes)) <= lists
    assert np.bincount(homes).max() < 4 * len(points) / lists


@pytest.mark.parametrize("k", [5, 300])
def test_single_queries_from_several_threads_do_not_mix(k):
    points = drawn(6000, "cloud")
    index = with_radii(build_index(points[400:]))
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda point: index.search(point[None], k).ids[0], points[:400]))
    assert np.array_equal(alone, index.search(points[:400], k).ids)
