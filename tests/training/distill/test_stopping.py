"""What makes the layered network's training short."""

import jax
import numpy as np
import pytest

from eigenserve.arrays import nrmse
from eigenserve_train.distill import layered_student, mlp
from eigenserve_train.distill.running import STRIDE, Optimiser
from eigenserve_train.distill.teacher import Teacher
from support import fit, sheet


def test_the_polynomial_is_the_sine_with_its_slope():
    x = np.linspace(-40, 40, 9999, dtype=np.float32)
    assert np.allclose(mlp.sine(x), np.sin(x), atol=1e-5)
    assert np.allclose(jax.grad(lambda x: mlp.sine(x).sum())(x), np.cos(x), atol=1e-5)


def test_an_early_finish_lowers_the_rate_from_where_it_was_to_zero():
    """Under a constant gradient, each of Adam's steps is as long as the rate."""
    optimiser = Optimiser(lambda layers, _: layers[0].sum(), [np.zeros(1, np.float32)], 100 * STRIDE, 1e-4)

    def moved(strides):
        before = optimiser.layers[0][0]
        optimiser.run([(np.zeros(STRIDE),)] * strides)
        return (before - optimiser.layers[0][0]) / (strides * STRIDE)

    moved(49)
    rate = moved(1)
    optimiser.finish_in(10)
    assert [moved(1) / rate, moved(8) / rate, moved(1) / rate] == pytest.approx([0.95, 0.5, 0.05], abs=0.02)


def test_training_stops_early_within_the_graphs_noise_and_not_outside_it(monkeypatch):
    runs, gauge, finish_in = [], Teacher.gauge, Optimiser.finish_in
    monkeypatch.setattr(Optimiser, "finish_in", lambda *given: (runs.append("stopped"), finish_in(*given)))
    monkeypatch.setattr(layered_student, "_TRUSTED_ERROR", 1)
    for times, stops in (0.05, False), (5, True):
        monkeypatch.setattr(Teacher, "gauge", lambda *given, t=times: ((found := gauge(*given))[0], t * found[1]))
        model, new = fit(sheet(400), dim=2, network=True), sheet(100, seed=1)
        assert bool(runs) == stops
        assert nrmse(model.embed(new, "dnn").embeddings, model.embed(new, "nystrom").embeddings) < 0.15
