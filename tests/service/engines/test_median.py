import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigenserve import Model
from eigenserve.engines.extensions import Median
from eigenserve.search.index import Found
from support import fit, sheet


@given(st.integers(0, 1000), st.integers(2, 5))
def test_a_row_between_clusters_lands_in_one_of_them(seed, clusters):
    random = np.random.default_rng(seed)
    corners = 100 * np.exp(2j * np.pi * np.arange(clusters) / clusters).view(float).reshape(-1, 2)
    values = (corners[np.arange(60) % clusters] + random.normal(size=(60, 2))).astype(np.float32)
    ids = np.stack([random.permutation(60)[:10] for _ in range(50)])
    found = Found(ids, np.sort(random.uniform(1, 1.05, ids.shape)).astype(np.float32))
    assert cdist(Median(values, 3.0).among(found), values).min(axis=1).max() <= 3
    assert cdist(values[ids].mean(axis=1), values).min(axis=1).max() > 30  # which the mean does not


def test_given_coordinates_that_tear_the_data_get_no_row_in_the_tear(tmp_path):
    rows = sheet(400)
    np.save(tmp_path / "map.npy", torn := rows[:, :2] + 100 * (rows[:, :1] > np.median(rows[:, 0])))
    fit(rows, tmp_path / "model", coordinates=tmp_path / "map.npy", map=True)
    model = Model.load(tmp_path / "model")
    assert cdist(model.embed(sheet(2000, seed=1)).embeddings, torn).min(axis=1).max() < 1
    assert np.array_equal(model.map, model.coordinates)
