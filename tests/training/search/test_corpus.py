from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from eigenserve.search import index
from eigenserve_train.data.dataset import Partition
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Threads
from eigenserve_train.search import indexing, vector_corpus


def searched(points, rows, folder, threads=2):
    """(the corpus, its rows' 12 nearest) for the `rows` of `points`, which are stored in two parts."""
    half, width = len(points) // 2, points.shape[1]
    parts = [Partition(folder / "0.npy", half, width), Partition(folder / "1.npy", len(points) - half, width, half)]
    for part in parts:
        np.save(part.path, points[part.start : part.start + part.count])
    with closing(Threads(threads)) as workers:
        whole = vector_corpus.VectorCorpus(
            workers, Progress(), folder, indexing.index_points(parts, rows, 12, folder, 0, workers)
        )
        return whole, whole.neighbors(12)


@pytest.mark.parametrize("shape", ["remote rows", "far and tight clusters"])
def test_the_lists_have_the_true_neighbours_and_the_reported_recall(shape, tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "_HELD_VALUES", 30_000)  # so that the points are written and checked in pieces
    random = np.random.default_rng(0)
    points = random.normal(size=(9000, 10)) * random.lognormal(0, 0.4, (9000, 1))
    if shape == "far and tight clusters":
        points[:2000] += 1e5
        points[2000:4000] *= 1e-5
        points[4000:4200] = points[4000] + 1e-4 * random.normal(size=(200, 10))
    points, rows = points.astype(np.float32), np.flatnonzero(np.arange(9000) % 10)
    whole, found = searched(points, rows, tmp_path)
    stored = whole.index.points()
    assert np.array_equal(stored, points[rows[whole.indexed.order]])
    assert np.array_equal(found.ids[:, 0], np.arange(len(rows)))
    for ids in whole.indexed.sample, np.argsort(found.distances[:, -1])[-100:]:
        farthest = np.partition(cdist(stored[ids], stored), 11)[:, 11, None] * (1 + 1e-5)
        assert np.mean(found.distances[ids] <= farthest) > 0.995
    assert whole.recall(found.distances) > 0.998
    assert whole.search_recall() > 0.99


def test_a_poor_search_is_reported_as_one(tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "THOROUGHNESS", 0.05)
    monkeypatch.setattr(index, "_SCANNED_PER_CANDIDATE", 1)
    points = np.random.default_rng(0).normal(size=(4000, 10)).astype(np.float32)
    whole, found = searched(points, np.arange(4000), tmp_path)
    sample, stored = whole.indexed.sample, whole.index.points()
    real = np.mean(found.distances[sample] <= np.sort(cdist(stored[sample], stored))[:, 11, None] * (1 + 1e-5))
    assert whole.recall(found.distances) == pytest.approx(real, abs=1e-3)
    assert real < 0.9


def test_the_lists_do_not_depend_on_the_number_of_workers(tmp_path):
    points = np.random.default_rng(0).normal(size=(4000, 20)).astype(np.float32)
    one, three = (searched(points, np.arange(4000), tmp_path, threads)[1] for threads in (1, 3))
    assert np.array_equal(one.ids, three.ids)
