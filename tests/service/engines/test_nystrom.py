import numpy as np
import pytest

from eigenserve_train.graphs.bmatching import BMatching
from eigenserve_train.methods.isomap import Isomap
from eigenserve_train.methods.lle import Lle
from support import close, fit, sheet


@pytest.fixture(scope="module", params=["laplacian", "lle", "isomap", "bmatching"])
def fitted(request):
    settings = {
        "lle": {"method": Lle()},
        "isomap": {"method": Isomap(landmarks=16)},
        "bmatching": {"graph": BMatching()},
    }
    return fit(sheet(600), dim=2, neighbors=10, **settings.get(request.param, {}))


@pytest.mark.parametrize("count", [20, 2000])
def test_bulk_answers_are_the_ordinary_ones_in_the_given_order(fitted, count):
    points = fitted.checked(sheet(count, seed=1)).points
    close(fitted.nystrom.in_bulk(points, 2), fitted.nystrom(points), 1e-4)


def test_hidden_rows_give_no_edge(fitted):
    index, hidden = fitted.nystrom.index, np.arange(600) % 3 == 0
    view = fitted.nystrom.hiding(hidden)
    edges = view.rule.attach(view.index, index.points())
    assert not hidden[edges.ids[edges.weights > 0]].any()
    close(view(index.points()), fitted.nystrom(index.points()), 0.1)


def test_a_new_row_is_not_moved_by_training_rows_in_its_batch():
    rows, new = np.random.default_rng(0).normal(size=(2, 700, 60))  # hubs, whose far neighbours widen the arrays
    model = fit(rows, dim=3, neighbors=12)
    points = model.checked(np.vstack([new[:30], rows])).points
    widths = [model.nystrom.rule.attach(model.nystrom.index, batch).ids.shape[1] for batch in (points, points[:30])]
    assert widths[0] > widths[1]
    alone = np.vstack([model.nystrom(point[None]) for point in points[:60]])
    assert np.array_equal(model.nystrom(points)[:60], alone)


def test_training_rows_return_where_hubs_crowd_their_nearest_out_of_the_candidates():
    rows = np.random.default_rng(0).normal(size=(2500, 100)) * np.arange(1, 101) ** -0.5
    model = fit(rows, dim=5)
    close(model.embed(rows[:500], "nystrom").embeddings, model.coordinates[:500], 3e-3)
