"""Preprocessing, the network, its error head and the gate's screen, as one ONNX graph."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.manifest import NETWORK, read_manifest
from eigenserve.bundle.reading import read_network
from eigenserve.engines.network import INPUT, OUTPUTS, Network
from eigenserve.errors import EigenserveError, InputError
from eigenserve.files import user_output
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.gate import Screen
from eigenserve_train.data.exported import describe_input
from eigenserve_train.distill.weights import LOG_ERROR_RANGE, Extender

IR_VERSION, OPSET = 8, 17  # onnx's own defaults are newer than onnxruntime reads


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = []
        for given in inputs:
            if not isinstance(given, str):
                self.constants.append(numpy_helper.from_array(np.asarray(given), f"c{len(self.constants)}"))
            names.append(given if isinstance(given, str) else self.constants[-1].name)
        output = output or f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def affine(self, x: str, layer: Array, output: str = "") -> str:
        return self("Gemm", x, layer[:-1].astype(np.float32), layer[-1].astype(np.float32), output=output)

    def gelu(self, x: str) -> str:
        """Opset 17 has no Gelu. onnxruntime fuses this pattern into one."""
        gate = self("Add", self("Erf", self("Div", x, np.float32(np.sqrt(2)))), np.float32(1))
        return self("Mul", self("Mul", x, gate), np.float32(0.5))


def build_graph(extender: Extender, preprocessing: Preprocessing, screen: Screen) -> bytes:
    """The bundle's `extender.onnx`, on raw float64 rows, checked against the trained network and the screen."""
    node, x = _Graph(), INPUT
    if preprocessing.unit:
        x = node("Div", x, node("Max", node("ReduceMax", node("Abs", x), axes=[1]), np.finfo(np.float64).tiny))
        x = node("Div", x, node("Max", node("Sqrt", node("ReduceSumSquare", x, axes=[1])), np.float64(1)))
    scaled = node("Mul", node("Sub", x, preprocessing.center), preprocessing.gain)
    _add_network(node, extender, node("Cast", scaled, to=TensorProto.FLOAT))
    _add_screen(node, screen, scaled)

    describe, dim = helper.make_tensor_value_info, extender.layers[-1].shape[1]
    shapes = (TensorProto.FLOAT, ["n", dim]), (TensorProto.FLOAT, ["n"]), (TensorProto.DOUBLE, ["n"])
    inputs = [describe(INPUT, TensorProto.DOUBLE, ["n", len(preprocessing.center)])]
    outputs = [describe(name, *shape) for name, shape in zip(OUTPUTS, shapes, strict=True)]
    graph = helper.make_graph(node.nodes, "eigenserve", inputs, outputs, node.constants)
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    onnx.checker.check_model(model)
    serialised: bytes = model.SerializeToString()
    _check(serialised, extender, preprocessing, screen)
    return serialised


def _add_network(node: _Graph, extender: Extender, x: str) -> None:
    first, (width, inputs) = extender.layers[0], extender.axes.shape
    if width * first.shape[1] <= inputs * (width + first.shape[1]):  # one product is then cheaper than two
        first = np.vstack([extender.axes @ first[:-1], first[-1]])
    else:
        x = node("MatMul", x, extender.axes.astype(np.float32))
    x = node("Sin", node.affine(x, first))
    for layer in extender.layers[1:-1]:
        x = node.gelu(node.affine(x, layer))
    node.affine(x, extender.layers[-1], OUTPUTS[0])
    log_error = node.affine(node("Relu", node.affine(x, extender.head[0])), extender.head[1])
    bounded = node("Clip", log_error, *map(np.float32, LOG_ERROR_RANGE))
    node("Squeeze", node("Exp", bounded), np.array([1]), output=OUTPUTS[1])


def _add_screen(node: _Graph, screen: Screen, scaled: str) -> None:
    projected = node("MatMul", scaled, screen.axes)
    energy = node("ReduceSumSquare", scaled, axes=[1])
    featured = node("Concat", node("Mul", projected, projected), projected, energy, axis=1)
    least = [
        node("ReduceMin", node("Gemm", featured, screen.weights[:, cells], screen.offsets[cells]), axes=[1], keepdims=0)
        for cells in (slice(screen.real), slice(screen.real, None))
    ]
    node("Sub", *least, output=OUTPUTS[2])


def _check(graph: bytes, extender: Extender, preprocessing: Preprocessing, screen: Screen) -> None:
    rows = extender.checks
    embeddings, expected, novelty = Network(graph)(rows)
    same = np.allclose(novelty, screen.novelty(preprocessing.standardize(rows)), rtol=1e-3, atol=1e-2)
    if not same or not _close(embeddings, extender.answers[:, :-1]) or not _close(expected, extender.answers[:, -1]):
        raise EigenserveError("the ONNX graph does not match the trained network; check the onnxruntime version")


def _close(found: Array, wanted: Array) -> bool:
    return bool(np.linalg.norm(found - wanted.astype(np.float64)) <= 1e-3 * np.linalg.norm(wanted.astype(np.float64)))


def export(bundle: Path, target: Path) -> str:
    """Write the bundle's network as one file that takes float32 rows. Returns what those must hold."""
    manifest = read_manifest(bundle)
    if NETWORK not in manifest.files:
        raise InputError(f"{bundle} was trained with --no-network, so there is nothing to export; train it without")
    words, metadata = describe_input(Model.load(bundle))
    model = onnx.load_from_string(read_network(bundle, manifest))
    for node in model.graph.node:
        node.input[:] = ["rows64" if name == INPUT else name for name in node.input]
    model.graph.node.insert(0, helper.make_node("Cast", [INPUT], ["rows64"], to=TensorProto.DOUBLE))
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.FLOAT
    helper.set_model_props(
        model, {"model": manifest.id, "input": words} | {k: json.dumps(v) for k, v in metadata.items()}
    )
    with user_output(target) as draft:
        draft.write_bytes(model.SerializeToString())
    return words
