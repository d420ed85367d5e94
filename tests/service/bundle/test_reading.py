import json

import numpy as np
import pytest

from eigenserve import Model
from eigenserve.bundle.manifest import checksum, read_manifest
from eigenserve.errors import BundleError, UnavailableError
from support import ROOT, close


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-5] ^= 1
    path.write_bytes(content)


def test_damage_to_any_file_that_both_engines_need_is_named(copy):
    needed = [path for path in copy.iterdir() if path.suffix in (".npy", ".faiss")]
    assert len(needed) > 10
    for path in needed:
        flip_a_bit(path)
        with pytest.raises(BundleError, match=path.name):
            Model.load(copy)
        flip_a_bit(path)


@pytest.mark.parametrize("harm", [flip_a_bit, lambda path: path.unlink()])
def test_without_its_network_a_bundle_answers_by_nystrom(copy, model, unseen, harm):
    harm(copy / "extender.onnx")
    degraded, rows = Model.load(copy), np.vstack([unseen, -unseen])
    assert degraded.degraded
    assert "extender.onnx" in degraded.damage
    answer, wanted = degraded.embed(rows), model.embed(rows, "nystrom")
    assert np.array_equal(answer.embeddings, wanted.embeddings)
    assert np.array_equal(answer.outlier, wanted.outlier)
    with pytest.raises(UnavailableError):
        degraded.embed(unseen, "dnn")


@pytest.mark.parametrize(
    ("edit", "message"),
    [({"format_version": 99}, "upgrade eigenserve"), ({"width": 63}, "its own id"), ({"files": 3}, "valid manifest")],
)
def test_an_edited_manifest_is_refused(copy, edit, message):
    path = copy / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(BundleError, match=message):
        Model.load(copy)


def test_probes_catch_wrong_answers_behind_right_checksums(copy):
    path, manifest = copy / "model.extension.values.npy", read_manifest(copy)
    np.save(path, np.load(path) * 1.01)
    manifest.files[path.name] = checksum(path)
    manifest.write(copy)
    with pytest.raises(BundleError, match="probe rows"):
        Model.load(copy)


def test_mapped_and_read_bundles_agree(bundle, model, unseen):
    assert np.array_equal(Model.load(bundle, mmap=True).embed(unseen).embeddings, model.embed(unseen).embeddings)


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/fixtures").glob("format-*/*/")), ids=lambda path: path.name)
def test_bundles_of_every_released_format_open_whole(folder):
    stored, model = json.loads(folder.with_suffix(".json").read_text()), Model.load(folder)
    assert not model.degraded
    for engine, embeddings in stored["embeddings"].items():
        close(model.embed(stored["rows"], engine).embeddings, embeddings, 1e-4)
    found = model.neighbors(stored["rows"], 3)
    assert (found.ids.tolist(), found.labels.tolist()) == (stored["ids"], stored["labels"])
