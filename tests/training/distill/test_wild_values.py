"""Tables on which float32 cancels, or on which a few rows lie far from all the others."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from eigenserve.errors import UnavailableError
from eigenserve_train.distill import onnx_graph
from eigenserve_train.methods.isomap import Isomap
from support import close, fit, sheet


def blobs(count=900):
    random = np.random.default_rng(0)
    classes = random.integers(3, size=count)
    return random.normal(0, 3, (3, 5))[classes] + random.normal(size=(count, 5)), classes


def with_a_marker():
    rows = blobs()[0]
    rows[::20, 0] = 99999999 + np.arange(len(rows[::20]))  # equal ones would be taken for gaps
    return rows


def with_silence():
    """A tenth of the rows are all but equal, and far from the rest, as silent frames of speech are."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 20)) * np.geomspace(3, 0.01, 20)
    rows[::10] = -18 + 1e-4 * random.normal(size=(90, 20))
    return rows


@pytest.mark.parametrize("table", [with_a_marker, with_silence])
def test_the_network_is_kept_and_judges_rows_as_float64_does(table):
    rows = table()
    model, new = fit(rows[:600], dim=3, network=True), rows[600:]
    assert model.has_network
    # The most typical rows all tie, so only the others' ranks say anything.
    served, wanted = (np.minimum(answer.p_value, 0.8) for answer in (model.embed(new), model.neighbors(new)))
    assert served == pytest.approx(wanted, abs=0.005)
    assert model.embed(new).outlier.mean() < 0.05
    assert model.embed(new + 30 * (np.arange(new.shape[1]) == 1)).outlier.mean() > 0.95
    close(model.embed(new).embeddings, model.embed(new, "nystrom").embeddings, 0.1)


def test_one_length_in_three_units():
    rows = np.random.default_rng(0).random((800, 1)) * [1, 2.54, 25.4]
    model = fit(rows[:500], scale="standard", network=True)
    assert model.has_network
    assert model.embed(rows[500:]).p_value == pytest.approx(model.neighbors(rows[500:]).p_value, abs=0.005)
    assert model.embed(rows[500:] * [1, 1, 10]).outlier.mean() > 0.95


def test_three_wild_values_do_not_set_the_unit_of_error():
    rows, classes = blobs()
    clean = fit(rows[:600], method=Isomap())
    rows[[5, 50, 500], 0] = -9997, -9998, -9999
    model = fit(rows[:600], method=Isomap(), network=True)
    assert model.spread == pytest.approx(clean.spread, rel=0.2)
    nearest = KNeighborsClassifier(1).fit(model.coordinates, classes[:600])
    assert nearest.score(model.embed(rows[600:]).embeddings, classes[600:]) > 0.95
    assert model.compare(rows[600:]).nrmse < 0.25
    assert model.embed(rows[[5, 50, 500]], "dnn").expected_error.tolist() == [1, 1, 1]
    close(model.embed(rows[[5, 50, 500]]).embeddings, model.coordinates[[5, 50, 500]], 1e-4)


def test_a_network_that_fails_its_check_is_left_out(monkeypatch, tmp_path):
    monkeypatch.setattr(onnx_graph._Graph, "gelu", lambda node, x: node("Relu", x))
    model = fit(rows := sheet(200), tmp_path / "model", dim=2, network=True)
    assert not (model.has_network or model.degraded or list(tmp_path.glob("model/*.onnx")))
    assert "The bundle has no network" in model.manifest.notes[-1]
    assert "dnn" not in model.manifest.fidelity
    close(model.embed(rows).embeddings, model.coordinates, 1e-3)
    with pytest.raises(UnavailableError, match="has none"):
        model.embed(rows, "dnn")
