import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from eigenserve.errors import InputError
from eigenserve.web.examples import example_rows
from support import close, fit, sheet

AMOUNTS = np.exp(2 * sheet(340)) * np.random.default_rng(0).uniform(1, 5, (340, 1))
KNOWN, NEW = AMOUNTS[:300], AMOUNTS[300:]


def roots(rows):
    return np.sqrt(rows / rows.sum(axis=1, keepdims=True))


def test_correlation_and_hellinger_measure_what_their_names_say():
    expected = {
        "correlation": np.sqrt(2 * cdist(NEW, KNOWN, "correlation")),
        "hellinger": cdist(roots(NEW), roots(KNOWN)),
    }
    for scale, distances in expected.items():
        found = fit(KNOWN, scale=scale, dim=2).neighbors(NEW, 3)
        np.testing.assert_allclose(found.distances, np.sort(distances)[:, :3], rtol=1e-3)
        assert np.mean(found.rows[:, 0] == cdist(NEW, KNOWN).argmin(axis=1)) < 0.8
    wide = fit(csr_array(np.pad(KNOWN, ((0, 0), (0, 2000)))), scale="hellinger", pca=4, dim=2)
    found = wide.neighbors(csr_array(np.pad(NEW, ((0, 0), (0, 2000)))), 3)
    np.testing.assert_allclose(
        found.distances, fit(KNOWN, scale="hellinger", pca=4).neighbors(NEW, 3).distances, rtol=1e-3
    )


@pytest.mark.parametrize("scale", ["correlation", "hellinger", "asinh"])
def test_the_network_takes_the_same_raw_rows(scale):
    rows = pd.DataFrame(AMOUNTS - 3).assign(kind=["a", "b"] * 170).rename(columns=str) if scale == "asinh" else AMOUNTS
    model = fit(rows[:300], scale=scale, dim=2, network=True)
    close(model.embed(rows[300:], "dnn").embeddings, model.embed(rows[300:], "nystrom").embeddings, 0.3)
    assert not model.embed(example_rows(model)).outlier.all()


def test_asinh_finds_the_populations_in_raw_intensities():
    random = np.random.default_rng(5)
    kind = random.integers(4, size=600)
    light = np.exp(3 + 4.5 * (kind[:, None] >> [0, 1, 0] & 1) + random.normal(0, 0.9, (600, 3))) + random.normal(
        0, 25, (600, 3)
    )
    scores = [
        adjusted_rand_score(kind, fit(light, scale=scale, clusters=4).clusters) for scale in ("asinh", "standard")
    ]
    assert scores[0] > 0.9 > 0.75 > scores[1]


def test_rows_that_have_no_such_distance():
    with pytest.raises(InputError, match=r"row 0, column 0.*negative"):
        fit(-KNOWN, scale="hellinger")
    with pytest.raises(InputError, match="negative"):
        fit(KNOWN, scale="hellinger").embed(-NEW)
    model = fit(np.vstack([KNOWN, np.full(6, 0.1)]), scale="correlation")
    assert model.catalog.in_graph == 300 and model.embed(np.full(6, 0.3)).outlier[0]
