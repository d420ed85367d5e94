import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

from eigenserve_train.solvers.louvain import communities, refined


def modularity(weights, codes, resolution):
    shares = weights / weights.sum()
    return ((shares - resolution * np.outer(shares.sum(0), shares.sum(0))) * (codes[:, None] == codes)).sum()


def partitions(count):
    found = [[0]]
    for _ in range(count - 1):
        found = [[*codes, code] for codes in found for code in range(max(codes) + 2)]
    return np.array(found)


def planted(within, between, seed=0):
    kinds = np.arange(600) % 6
    edges = np.triu(
        np.random.default_rng(seed).random((600, 600)) < np.where(kinds[:, None] == kinds, within, between), 1
    )
    return csr_array(edges + edges.T, dtype=float), kinds


@pytest.mark.parametrize("resolution", [0.5, 1.0, 2.0])
def test_modularity_is_near_the_best_of_all_partitions(resolution):
    losses, every = [], partitions(7)
    for seed in range(10):
        weights = np.random.default_rng(seed).random((7, 7)) ** 8  # loops included
        weights += weights.T
        scores = [modularity(weights, codes, resolution) for codes in every]
        losses.append(max(scores) - modularity(weights, communities(csr_array(weights), resolution, 0), resolution))
        assert np.median(scores) < max(scores) - 0.1
    assert np.median(losses) < 1e-12 and max(losses) < 0.03


def test_planted_communities_are_found_and_none_are_invented():
    weights, kinds = planted(0.15, 0.01)
    assert adjusted_rand_score(kinds, communities(weights, 1, 0)) > 0.97
    assert adjusted_rand_score(kinds, communities(planted(0.03, 0.03)[0], 1, 0)) < 0.05


def test_refining_takes_misplaced_nodes_back():
    weights, kinds = planted(0.15, 0.01)
    spoiled = np.where(np.arange(600) < 120, 0, kinds)
    assert (
        adjusted_rand_score(kinds, spoiled) < 0.7 < 0.97 < adjusted_rand_score(kinds, refined(weights, spoiled, 1, 0))
    )


def test_the_seed_decides():
    first, again, other = (communities(planted(0.03, 0.03)[0], 1, seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_pairs_that_choose_each_other_are_joined_and_lone_nodes_stay_alone():
    weights = csr_array(np.pad(np.kron(np.eye(500), 1 - np.eye(2)), (0, 3)))
    assert adjusted_rand_score([*np.arange(1000) // 2, 500, 501, 502], communities(weights, 1, 0)) == 1
