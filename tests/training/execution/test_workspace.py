import os
import shutil
import stat
import subprocess
from dataclasses import replace
from threading import Barrier

import numpy as np
import pytest

from eigenserve import Model
from eigenserve.errors import BundleError, InputError
from eigenserve_train import graphing, pipeline
from eigenserve_train.execution import folders
from eigenserve_train.execution.workspace import working_beside
from eigenserve_train.output import writing
from support import COMMAND, ROOT, cli, eventually, fit, running, sheet


def test_a_killed_run_leaves_the_old_bundle_and_resumes(tmp_path):
    old = fit(sheet(100), tmp_path / "model", dim=2)
    np.save(tmp_path / "rows.npy", sheet(300))
    arguments = ["train", tmp_path / "rows.npy", "-o", tmp_path / "model", "--dim", 3, "--effort", "quick", "--no-map"]
    with running([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
        eventually(lambda: list(tmp_path.glob(".model.training/stages-*/map.json")))
        process.kill()
    assert Model.load(tmp_path / "model").id == old.id
    assert cli(*arguments).stderr.count("resumed") == 6
    assert Model.load(tmp_path / "model").id == fit(sheet(300), dim=3, refits=True, network=True).id
    assert {path.name for path in tmp_path.iterdir()} == {"model", "rows.npy"}


def test_the_map_is_drawn_while_the_gate_is_fitted(monkeypatch):
    both = Barrier(2, timeout=60)
    for module, name in (pipeline, "draw"), (graphing, "fit_gate"):
        stage = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, stage=stage: (both.wait(), stage(*given))[1])
    assert fit(sheet(100), dim=2, map=True).map.shape == (100, 2)


def test_a_map_that_fails_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "draw", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit(sheet(100), tmp_path / "model", dim=2)
    assert not (tmp_path / "model").exists()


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


def interrupted(target, monkeypatch):
    """The working folder of a run that stopped just before its end."""
    with monkeypatch.context() as patch:
        patch.setattr(writing, "write_report", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            fit(sheet(60), target, dim=2)
    return target.with_name(f".{target.name}.training")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("seed", range(6))
def test_any_part_of_a_working_folder_may_be_missing(tmp_path, monkeypatch, seed):
    files = sorted(interrupted(tmp_path / "model", monkeypatch).glob("stages-*/*"))
    for at in np.random.default_rng(seed).permutation(len(files))[: 1 + 3 * seed]:
        files[at].unlink()
    assert fit(sheet(60), tmp_path / "model", dim=2).id == fit(sheet(60), dim=2).id
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_the_working_folder_is_private_and_a_new_bundle_follows_the_umask(tmp_path, monkeypatch):
    assert mode(interrupted(tmp_path / "model", monkeypatch)) & 0o077 == 0
    fit(sheet(60), tmp_path / "model", dim=2)
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    assert {mode(path) for path in (tmp_path / "model").iterdir()} == {mode(tmp_path / "file")}
    assert mode(tmp_path / "model") == mode(tmp_path / "folder")


@pytest.mark.parametrize("released", [False, True], ids=["same files", "other files"])
def test_retraining_keeps_a_bundle_private_and_its_owners(tmp_path, released):
    target, owner = tmp_path / "model", (1234, 4321) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    shutil.copytree(ROOT / "tests/fixtures/format-1/knn-lle", target) if released else fit(sheet(50), target, dim=2)
    for path in target, *target.iterdir():
        os.chown(path, *owner)
        path.chmod(0o750 if path.is_dir() else 0o640)
    assert fit(sheet(60), target, dim=2).manifest.rows == 60
    assert (mode(target), {mode(path) for path in target.iterdir()}) == (0o750, {0o640})
    assert {(path.stat().st_uid, path.stat().st_gid) for path in (target, *target.iterdir())} == {owner}


def test_a_read_only_bundle_is_refused_before_any_work(tmp_path, monkeypatch):
    old = fit(sheet(50), target := tmp_path / "model", dim=2)
    target.chmod(0o555)
    if os.geteuid() == 0:  # root may write anywhere, so the answer that any other user gets is supplied
        monkeypatch.setattr(os, "access", lambda path, _: bool(mode(path) & stat.S_IWUSR))
    with pytest.raises(InputError, match="read-only"):
        fit(sheet(60), target, dim=2)
    assert ([path.name for path in tmp_path.iterdir()], Model.load(target).id) == (["model"], old.id)
    target.chmod(0o755)
    assert fit(sheet(60), target, dim=2).manifest.rows == 60


def test_a_bundle_that_fails_its_own_check_is_neither_published_nor_resumed(tmp_path, monkeypatch):
    old, embed = fit(sheet(50), target := tmp_path / "model", dim=2), pipeline.fit_embedding

    def reversed_rows(*arguments):
        embedding = embed(*arguments)
        return replace(embedding, coordinates=embedding.coordinates[::-1])

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "fit_embedding", reversed_rows)
        with pytest.raises(BundleError, match="failed its own check"):
            fit(sheet(60), target, dim=2)
    assert Model.load(target).id == old.id
    assert fit(sheet(60), target, dim=2).id == fit(sheet(60), dim=2).id
