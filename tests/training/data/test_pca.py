import numpy as np
import pytest
from scipy.sparse import csr_array

from eigenserve_train.data.pca import principal_axes
from support import close


@pytest.mark.parametrize(("width", "form"), [(30, np.asarray), (1600, np.asarray), (30, csr_array)])
def test_every_form_of_rows_gives_the_axes_of_an_svd(width, form):
    random = np.random.default_rng(0)
    rows = random.normal(size=(100, 3)) * [9, 3, 1] @ random.normal(size=(3, width)) + 1000
    rows = rows.astype(np.float32) if form is np.asarray else rows
    _, singular, across = np.linalg.svd(rows - rows.mean(axis=0, dtype=float), full_matrices=False)
    before = rows.copy()
    axes, variances = principal_axes(form(rows), 3, 0)
    close(np.abs(across[:3] @ axes), np.eye(3), 1e-4)
    close(variances, singular[:3] ** 2 / 100, 1e-5)
    assert np.array_equal(rows, before)
