import numpy as np
import pandas as pd
import pytest

from eigenserve import Model
from eigenserve.arrays import nrmse
from eigenserve.errors import InputError
from eigenserve_train.config import settings_from
from eigenserve_train.methods.isomap import Isomap
from eigenserve_train.methods.laplacian import Laplacian
from eigenserve_train.methods.lle import Lle
from support import cli, close, command, fit, sheet


def test_an_aligned_refit_answers_in_the_old_frame_through_both_engines(bundle, model, digits, unseen):
    refreshed = digits.iloc[70:1470, 63::-1]  # 5% replaced, and the columns in another order
    aligned, later = fit(refreshed, align_to=bundle, network=True), unseen[70:]
    wanted = model.embed(later, "nystrom").embeddings
    moved = nrmse(aligned.embed(later, "nystrom").embeddings, wanted)
    assert moved < 0.08
    close(aligned.embed(later, "dnn").embeddings, wanted, 0.15)
    assert aligned.manifest.fidelity["drift"] == pytest.approx(moved, rel=0.5)
    assert aligned.manifest.settings["align_to"] == model.id


@pytest.mark.parametrize("method", [Laplacian(), Isomap(), Lle()], ids=lambda method: method.name)
def test_alignment_undoes_any_change_of_frame(tmp_path, method):
    rows, new = sheet(420), sheet(50, seed=1)
    np.save(tmp_path / "turned.npy", fit(rows[:400], dim=2, method=method).coordinates @ [[0, 2], [-1, 0]] + 1)
    old = fit(rows[:400], tmp_path / "old", coordinates=tmp_path / "turned.npy")
    wanted = old.embed(new).embeddings
    close(fit(rows[20:], align_to=tmp_path / "old", method=method).embed(new).embeddings, wanted, 0.1)
    assert nrmse(fit(rows[20:], dim=2, method=method).embed(new).embeddings, wanted) > 0.5


def test_alignment_refuses_what_cannot_align(bundle, seen):
    with pytest.raises(InputError, match="too few to align"):
        fit(seen[:300] + 100, align_to=bundle)
    with pytest.raises(InputError, match="leave --dim out"):
        fit(seen[:300], align_to=bundle, dim=3)


def test_coordinates_made_elsewhere_are_matched_by_id_and_served(tmp_path):
    def elsewhere(rows):
        return np.column_stack([np.tanh(rows[:, 0]), rows[:, 1] * rows[:, 2]]) * 20

    rows, new, ids = sheet(800), sheet(100, seed=1), [f"{at:04d}" for at in range(800)]
    pd.DataFrame(rows).assign(id=ids).to_csv(tmp_path / "rows.csv", index=False)
    pd.DataFrame(elsewhere(rows), columns=["x", "y"]).assign(id=ids)[::-1].to_csv(tmp_path / "map.csv")
    cli("train", "rows.csv", "-o", "model", "--id", "id", "--coordinates", "map.csv", "--effort", "quick", cwd=tmp_path)
    model = Model.load(tmp_path / "model")
    close(model.coordinates, elsewhere(rows), 1e-6)
    close(model.embed(rows, "nystrom").embeddings, elsewhere(rows), 1e-5)
    for engine in "dnn", "nystrom":
        close(model.embed(new, engine).embeddings, elsewhere(new), 0.1)
    assert model.embed(new + 5).outlier.all()
    np.save(tmp_path / "short.npy", elsewhere(new))
    with pytest.raises(InputError, match="100 rows, but the data has 800"):
        fit(rows, coordinates=tmp_path / "short.npy")


def test_errors_do_not_shrink_when_a_given_map_is_moved(tmp_path):
    rows, new, measured = sheet(300), sheet(200, seed=1), []
    for shift in 0, 100:
        np.save(tmp_path / "map.npy", np.sin(3 * (rows[:, :2] - rows[:, :2].mean(axis=0))) + shift)
        model = fit(rows, coordinates=tmp_path / "map.npy", network=True)
        assert model.spread == pytest.approx(np.sqrt(model.coordinates.var(axis=0, dtype=float).sum()), rel=1e-3)
        stated = np.sqrt(np.mean(model.embed(new).expected_error ** 2))
        measured.append([stated, model.compare(new).nrmse])
    assert measured[1] == pytest.approx(measured[0], rel=0.5)


def test_a_refit_in_place_inherits_every_setting_that_is_not_given(tmp_path):
    table = pd.DataFrame(sheet(320) * [1, 1, 1, 1, 1, 1000], columns=list("abcdef"))
    table = table.assign(name=range(1000, 1320), side=table["a"] > 0)
    table[:300].to_csv(tmp_path / "old.csv", index=False)
    table[20:].to_csv(tmp_path / "new.csv", index=False)
    flags = "--id name --label side --scale standard --pca 4 --dim 2 --neighbors 9 --seed 7 --no-network"
    flags += " --method diffusion --alpha 0.5 --graph bmatching --effort high --hidden 8"
    command("train", tmp_path / "old.csv", "-o", folder := tmp_path / "model", *flags.split())
    old = Model.load(folder)
    command("train", tmp_path / "new.csv", "-o", folder, "--align-to", folder, "--time", 2)
    new = Model.load(folder)
    assert new.manifest.settings == old.manifest.settings | {"align_to": old.id, "time": 2}
    found = new.neighbors(table[319:], 1)
    assert (found.ids[0, 0], found.predicted[0]) == ("1319", table["side"][319])
    assert len(new.manifest.graph["spectrum"]) == 2


def test_a_refit_by_another_method_takes_that_methods_defaults(tmp_path):
    fit(sheet(100), tmp_path / "old", dim=2, method=Isomap(landmarks=20), scale="standard")
    settings = settings_from({"align_to": tmp_path / "old", "method": "laplacian"})
    assert (settings.k, settings.scale, settings.method) == (30, "standard", Laplacian())
