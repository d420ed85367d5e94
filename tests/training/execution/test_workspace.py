import subprocess

import numpy as np
import pytest

from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve_train.execution import folders
from eigenserve_train.execution.workspace import working_beside
from eigenserve_train.output import writing
from support import COMMAND, cli, eventually, fit, running, sheet


def test_a_killed_run_leaves_the_old_bundle_and_resumes(tmp_path):
    old = fit(sheet(100), tmp_path / "model", dim=2)
    np.save(tmp_path / "rows.npy", sheet(300))
    arguments = ["train", tmp_path / "rows.npy", "-o", tmp_path / "model", "--dim", 3, "--effort", "quick"]
    with running([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
        eventually(lambda: list(tmp_path.glob(".model.training/stages-*/gate.json")))
        process.kill()
    assert Model.load(tmp_path / "model").id == old.id
    assert cli(*arguments).stderr.count("resumed") == 4
    assert Model.load(tmp_path / "model").id == fit(sheet(300), dim=3, network=True).id
    assert {path.name for path in tmp_path.iterdir()} == {"model", "rows.npy"}


def test_stages_of_other_data_are_not_resumed(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writing, "write_report", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            fit(sheet(100), tmp_path / "model", dim=2)
    assert not (tmp_path / "model").exists()
    assert fit(sheet(100, seed=1), tmp_path / "model", dim=2).id == fit(sheet(100, seed=1), dim=2).id


def test_only_a_bundle_is_ever_replaced(tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "manifest.json").write_text('{"name": "a web app"}')
    fit(sheet(50), annotated := tmp_path / "annotated", dim=2)
    (annotated / "notes.txt").write_text("mine")
    for target, message in (
        (theirs, "not a bundle"),
        (theirs / "manifest.json", "not a bundle"),
        (annotated, "notes.txt"),
    ):
        with pytest.raises(InputError, match=message):
            fit(sheet(50), target, dim=2)
    assert (theirs / "manifest.json").read_text() == '{"name": "a web app"}'
    assert (annotated / "notes.txt").read_text() == "mine"


def test_without_an_atomic_exchange_a_crash_between_renames_is_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_exchange", lambda *_: False)
    fit(sheet(50), target := tmp_path / "model", dim=2)
    assert fit(sheet(60), target, dim=2).manifest.rows == 60
    (tmp_path / ".model.training").mkdir()
    target.rename(tmp_path / ".model.training/previous")
    with working_beside(target):
        assert Model.load(target).manifest.rows == 60


def test_two_runs_cannot_write_one_bundle(tmp_path):
    with working_beside(tmp_path / "model"), pytest.raises(InputError, match="another run"):
        fit(sheet(50), tmp_path / "model", dim=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method umap", "one of laplacian, diffusion, isomap, lle, sde"),
        ("--dim 0", "--dim must be"),
        ("--alpha 1", "not an option of --method laplacian"),
        ("--label kind", "missing column 'kind'"),
        ("--method lle --scheduler tcp://127.0.0.1:1", "covers --graph knn with"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(tmp_path, flags, message):
    np.save(tmp_path / "rows.npy", sheet(50))
    assert message in cli("train", "rows.npy", "-o", "model", *flags.split(), ok=False, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["rows.npy"]
