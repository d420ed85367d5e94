from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigenserve.search.index import Index, Shard, search_across
from eigenserve_train.data.dataset import Part
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Threads
from eigenserve_train.search import corpus
from eigenserve_train.search.partition import partition
from eigenserve_train.search.shards import build_shards


@pytest.fixture(scope="module")
def workers():
    with closing(Threads(2)) as threads:
        yield threads


def stored(points, folder):
    np.save(folder / "points.npy", points)
    return [Part(folder / "points.npy", 0, *points.shape)]


def divided(points, count, folder, workers):
    """The points in the order of their shards, the shards, and their cells."""
    cells, homes = partition(stored(points, folder), np.arange(len(points)), count, 0, workers)
    groups = [points[homes == home] for home in range(len(cells.offsets))]
    return np.vstack(groups), [Shard.build(group, exact=True) for group in groups], cells


@given(
    size=st.integers(5, 400),
    count=st.integers(2, 12),
    k=st.integers(1, 60),
    shape=st.sampled_from(["cloud", "clusters", "lattice", "wild"]),
    seed=st.integers(0, 99),
)
def test_skipping_shards_loses_no_neighbour(size, count, k, shape, seed, tmp_path_factory, workers):
    random = np.random.default_rng(seed)
    points = random.normal(size=(size + 20, 3))
    if shape == "clusters":
        points += 1e4 * random.normal(size=(3, 3))[random.integers(3, size=len(points))]
    if shape == "wild":
        points[[0, -1]] *= 1e12
    points = (np.rint(points) if shape == "lattice" else points).astype(np.float32)
    known, shards, cells = divided(points[:size], count, tmp_path_factory.getbasetemp(), workers)
    apart = cdist(points, known)
    for index in Index(shards, None, cells), Index(shards):  # bundles of 0.1.0 have no cells
        found = index.search(points, k)
        assert np.allclose(found.distances, np.sort(apart)[:, :k], rtol=1e-5)
        assert np.allclose(found.distances, np.take_along_axis(apart, found.ids, 1), rtol=1e-5)
        assert np.array_equal(index.points(found.ids), known[found.ids])


def test_cells_are_even_and_spare_most_searches(tmp_path, workers):
    points = np.random.default_rng(0).exponential(size=(8000, 3)).astype(np.float32)
    points[0] = 1e12
    known, shards, cells = divided(points, 16, tmp_path, workers)
    sizes, visits = np.array([shard.size for shard in shards]), []
    assert len(sizes) == 16
    assert sizes.max() < 1.25 * sizes.mean()

    def counted(number, queries):
        visits.append(len(queries))
        return shards[number].search(queries, 10, None)

    found = search_across(counted, np.cumsum([0, *sizes]), cells, known, 10)
    assert len(known) < sum(visits) < 3 * len(known)
    assert (found.ids[: sizes[0]] >= sizes[0]).any()  # the own shard alone would not have done


@pytest.mark.parametrize("shape", ["isotropic", "far cluster"])
def test_no_cell_is_much_fuller_than_its_share(shape, tmp_path, workers):
    random = np.random.default_rng(0)
    points = random.normal(size=(20_000, 200 if shape == "isotropic" else 8)).astype(np.float32)
    if shape == "far cluster":
        points[:6000] += 1e5
    homes = partition(stored(points, tmp_path), np.arange(20_000), 20, 0, workers)[1]
    assert np.bincount(homes).max() < 1500


def test_the_second_search_mends_remote_rows(tmp_path, workers, monkeypatch):
    random = np.random.default_rng(0)
    points = (random.normal(size=(9000, 16)) * random.lognormal(0, 0.4, (9000, 1))).astype(np.float32)
    shards = build_shards(stored(points, tmp_path), np.arange(9000), 12, tmp_path, 0, workers).shards
    searched = corpus.Corpus(tmp_path, replace(shards, breadth=16), workers, Progress())
    found = searched.neighbors(12)
    monkeypatch.setattr(corpus, "_THOROUGH", 1)
    once, remote = searched.neighbors(12), np.argsort(found.distances[:, -1])[-60:]
    farthest = np.sort(cdist(points[remote], points))[:, 11:12] * (1 + 1e-5)
    assert np.array_equal(found.ids[:, 0], np.arange(9000))
    assert (found.distances[remote] > farthest).mean() < (once.distances[remote] > farthest).mean() / 2
