import json
from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array
from eigenserve_train.execution.records import load_record, save_record


@dataclass(frozen=True)
class Leaf:
    layers: tuple[Array, ...]
    error: float


@dataclass(frozen=True)
class Twig:
    flag: bool


@dataclass(frozen=True)
class Tree:
    either: Twig | Leaf
    other: Twig | None
    absent: Array | None
    spectrum: list[float]
    count: int


def test_a_record_comes_back_as_it_was_with_its_arrays_read_only(tmp_path):
    layers = np.eye(2, dtype=np.float32), np.empty(0, bool)
    tree = Tree(Leaf(layers, np.float32("inf")), Twig(np.True_), None, [0.5, float("nan")], np.int64(3))
    back = load_record(Tree, json.loads(json.dumps(save_record(Tree, tree, tmp_path, "tree"))), tmp_path)
    for found, wanted in zip(back.either.layers, layers, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
        assert not found.flags.writeable
    assert (back.either.error, back.other, back.absent, back.count) == (np.inf, Twig(True), None, 3)
    np.testing.assert_array_equal(back.spectrum, tree.spectrum)
