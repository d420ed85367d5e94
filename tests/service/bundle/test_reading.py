import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from eigenserve import Model
from eigenserve.bundle.manifest import checksum, read_manifest
from eigenserve.errors import BundleError, UnavailableError


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-5] ^= 1
    path.write_bytes(content)


def test_damage_to_the_file_that_both_engines_need_is_named(copy):
    flip_a_bit(copy / "arrays.safetensors")
    with pytest.raises(BundleError, match=r"arrays\.safetensors"):
        Model.load(copy)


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


def rewritten(folder, change):
    """Change a bundle's contents or tensors, and keep its checksums right."""
    manifest, tensors = read_manifest(folder), load_file(path := folder / "arrays.safetensors")
    change(manifest.contents, tensors)
    save_file(tensors, path)
    manifest.files[path.name] = checksum(path)
    manifest.write(folder)
    return folder


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _, tensors: tensors.update({"extension.values": tensors["extension.values"] * 1.01}), "probe rows"),
        (lambda _, tensors: tensors.update(coordinates=tensors["coordinates"].astype(float)), "not a float32 tensor"),
        (lambda contents, _: contents["extension"].update(tag="spline"), "'spline'.*upgrade eigenserve"),
        (lambda contents, _: contents["rule"].update(decay=2), "'decay'.*upgrade eigenserve"),
        (lambda contents, _: contents["rule"].update(k="many"), "do not fit the format"),
        (lambda contents, _: contents.pop("catalog"), "do not fit the format"),
    ],
)
def test_what_checksums_cannot_catch(copy, change, message):
    with pytest.raises(BundleError, match=message):
        Model.load(rewritten(copy, change))


def test_mapped_and_read_bundles_agree(bundle, model, unseen):
    assert np.array_equal(Model.load(bundle, mmap=True).embed(unseen).embeddings, model.embed(unseen).embeddings)
