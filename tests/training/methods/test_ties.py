"""Tables of categories, where nearly every distance ties with many others."""

import numpy as np
import pytest

from eigenserve_train.graphs import GRAPHS
from eigenserve_train.methods import METHODS
from support import close, fit


def categories(columns, values, count=400):
    return np.eye(values)[np.random.default_rng(0).integers(values, size=(count, columns))].reshape(count, -1)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("method", ["laplacian", "diffusion", "isomap"])
@pytest.mark.parametrize("shape", [(3, 12), (1, 20)])
def test_training_rows_return_to_their_coordinates(graph, method, shape):
    rows = categories(*shape)
    model = fit(rows, dim=3, neighbors=5, graph=GRAPHS[graph](), method=METHODS[method]())
    close(model.embed(rows).embeddings, model.coordinates, 1e-4)
    close(
        model.embed(rows + 1e-6 * np.random.default_rng(1).normal(size=rows.shape)).embeddings, model.coordinates, 0.02
    )
    mixed = np.vstack([rows[:5], (rows[5:10] + rows[10:15]) / 2])
    close(np.vstack([model.embed(row).embeddings for row in mixed]), model.embed(mixed).embeddings, 1e-6)
