import dataclasses
import json
import re

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import lists, sampled_from
from safetensors.numpy import save_file

import bundle_docs
from eigenserve import Model
from eigenserve.bundle.tensors import read_tensors
from support import ROOT, cli, close

FIXTURES = sorted((ROOT / "tests/fixtures").glob("format-*/*/"))
PARTS = list({id(part): part for part in bundle_docs.every_part()}.values())


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("folder", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_bundles_of_every_released_format_open_whole(folder, mmap):
    stored, model = json.loads(folder.with_suffix(".json").read_text()), Model.load(folder, mmap=mmap)
    assert not model.degraded
    assert model.id == json.loads((folder / "manifest.json").read_text())["id"]
    for engine, embeddings in stored["embeddings"].items():
        middle, tolerance = model.coordinates.mean(axis=0), 1e-4 if engine == "dnn" else 0.02
        close(model.embed(stored["rows"], engine).embeddings - middle, embeddings - middle, tolerance)
    found = model.neighbors(stored["rows"], 3)
    assert (found.ids.tolist(), found.labels.tolist()) == (stored["ids"], stored["labels"])
    if "coordinates" in stored:
        assert model.coordinates.tolist() == stored["coordinates"]
        assert model.embed(stored["rows"]).outlier.tolist() == found.outlier.tolist() == stored["outlier"]
        close(model.embed(stored["rows"]).expected_error, stored["expected_error"], 1e-4)
    if "p_value" in stored:
        close(found.p_value, stored["p_value"], 1e-3)
    for name, values in stored.get("prediction", {}).items():
        close(getattr(model.predict(stored["rows"]), name), values, 1e-3)
    if "map" in stored:
        close(found.map, stored["map"], 1e-3)
        assert found.cluster.tolist() == stored["cluster"]


@pytest.mark.parametrize("name", ["format-1/knn-laplacian", "format-2/raw-table"])
def test_an_older_bundle_keeps_its_plain_vote(name):
    folder = ROOT / "tests/fixtures" / name
    model, rows = Model.load(folder), json.loads(folder.with_suffix(".json").read_text())["rows"]
    said, usual, three = model.predict(rows), model.neighbors(rows), model.neighbors(rows, 3)
    assert said.predicted.tolist() == usual.predicted.tolist() or model.catalog.labels.measured
    for found in usual, three:
        for at in np.flatnonzero(~found.outlier):
            votes = [label for label in found.labels[at] if label is not None]
            if model.catalog.labels.measured:
                assert found.predicted[at] == pytest.approx(np.mean(np.array(votes, float)))
            else:
                winner = max(votes, key=votes.count)
                assert (found.predicted[at], found.confidence[at]) == (winner, votes.count(winner) / found.ids.shape[1])
    assert said.low is None and np.array_equal(said.confidence, usual.confidence)


def test_the_fixtures_hold_every_part():
    written = "".join((folder / "manifest.json").read_text() for folder in FIXTURES)
    assert set(re.findall(r'"tag": "(.*?)"', written)) == {part.tag for part in PARTS}


def test_a_bundle_of_format_1_exports_what_it_did(tmp_path):
    folder = ROOT / "tests/fixtures/format-1/hnsw-network"
    stored = json.loads(folder.with_suffix(".json").read_text())
    cli("export", folder, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    embeddings, novelty = session.run(["embeddings", "novelty"], {"rows": np.float32(stored["rows"])})
    close(embeddings, stored["embeddings"]["dnn"], 1e-4)
    close(novelty, stored["novelty"], 1e-4)


def test_the_format_names_every_attribute_and_no_class(bundle):
    assert len({part.tag for part in PARTS}) == len(PARTS)
    written = json.dumps(json.loads((bundle / "manifest.json").read_text())["contents"])
    for part in PARTS:
        attributes = {field.attribute or name for name, field in part.fields.items()}
        assert attributes == {field.name for field in dataclasses.fields(part.kind)}
        assert f'"{part.kind.__name__}"' not in written


def test_the_docs_list_the_whole_format():
    assert bundle_docs.PAGE.read_text() == bundle_docs.page(), "run make bundle-docs"


@given(lists(arrays(sampled_from(["f2", "f4", "f8", "i4", "i8", "u1", "?"]), array_shapes(min_side=0)), max_size=5))
def test_tensors_read_back_as_safetensors_wrote_them(tmp_path_factory, written):
    path = tmp_path_factory.mktemp("tensors") / "arrays.safetensors"
    save_file({str(at): array for at, array in enumerate(written)}, path)
    for mmap in False, True:
        read = read_tensors(path, mmap=mmap)
        for at, array in enumerate(written):
            np.testing.assert_array_equal(read[str(at)], array, strict=True)
            assert read[str(at)].flags.aligned
            assert not read[str(at)].flags.writeable
