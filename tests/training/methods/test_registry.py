from dataclasses import dataclass

import numpy as np

from eigenserve import Model
from eigenserve_train.methods import METHODS
from eigenserve_train.methods.base import Method, option
from eigenserve_train.methods.laplacian import Laplacian
from support import close, command, fit, sheet


@dataclass(frozen=True)
class Stretched(Method):
    name = "stretched"
    spectrum_meaning = "Eigenvalues before the stretch."
    default_neighbors = 7
    default_dim = 2

    stretch: float = option(1.0, "multiplies the coordinates")

    def embed(self, problem):
        return Laplacian().embed(problem).mapped(self.stretch * np.eye(problem.dim), np.zeros(problem.dim))

    def advice(self, spectrum):
        return ["Stretch it less."]


def test_one_class_and_one_entry_reach_the_command_line_the_bundle_and_the_report(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, Stretched.name, Stretched)
    np.save(tmp_path / "rows.npy", sheet(80))
    flags = "--method", "stretched", "--stretch", 3, "--no-network"
    command("train", tmp_path / "rows.npy", "-o", tmp_path / "model", *flags)
    model, report = Model.load(tmp_path / "model"), (tmp_path / "model/report.html").read_text()
    close(model.coordinates, 3 * fit(sheet(80), dim=2, neighbors=7).coordinates, 1e-5)
    assert model.manifest.settings["stretch"] == 3
    assert "Stretch it less." in report
    assert Stretched.spectrum_meaning in report
