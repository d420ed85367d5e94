"""Preprocessing, the network, its error head and the gate's screen, as one ONNX graph."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from eigenserve.arrays import Array, nrmse
from eigenserve.engines.network import INPUT, OUTPUTS, Network
from eigenserve.errors import EigenserveError
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.screen import Screen
from eigenserve_train.distill.weights import Extender

IR_VERSION, OPSET = 8, 17  # onnx's own defaults are newer than onnxruntime reads

_SINGLE_OFFSETS = 1e4  # the screen's terms cancel; up to this size, float32 leaves a novelty good to about 0.001
_SINGLE_VALUES = np.float32(1e9)  # a larger value is cut to this, or its weighted square could overflow
_NETWORK_TOLERANCE, _NOVELTY_TOLERANCE = 1e-3, 2e-2
_SIGMOID_FLOOR = 1e-3  # onnxruntime's Sigmoid errs by about 1e-7 outright, which is much of a tiny expected error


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
    single, precision = node("Cast", scaled, to=TensorProto.FLOAT), _precision(screen)
    _add_network(node, extender, single)
    screened = node("Clip", single, -_SINGLE_VALUES, _SINGLE_VALUES) if precision == np.float32 else scaled
    _add_screen(node, screen, screened, precision)

    describe, dim = helper.make_tensor_value_info, extender.layers[-1].shape[1]
    novelty_type = helper.np_dtype_to_tensor_dtype(precision)
    shapes = (TensorProto.FLOAT, ["n", dim]), (TensorProto.FLOAT, ["n"]), (novelty_type, ["n"])
    inputs = [describe(INPUT, TensorProto.DOUBLE, ["n", len(preprocessing.center)])]
    outputs = [describe(name, *shape) for name, shape in zip(OUTPUTS, shapes, strict=True)]
    graph = helper.make_graph(node.nodes, "eigenserve", inputs, outputs, node.constants)
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    onnx.checker.check_model(model)
    serialised: bytes = model.SerializeToString()
    _check(serialised, extender, preprocessing, screen)
    return serialised


def _add_network(node: _Graph, extender: Extender, x: str) -> None:
    # In float32: static int8 is no faster on one row, and turns a rounding that depends on the batch into a step.
    first, (width, inputs) = extender.layers[0], extender.axes.shape
    if width * first.shape[1] <= inputs * (width + first.shape[1]):  # one product is then cheaper than two
        first = np.vstack([extender.axes @ first[:-1], first[-1]])
    else:
        x = node("MatMul", x, extender.axes.astype(np.float32))
    x = node("Sin", node.affine(x, first))
    for layer in extender.layers[1:-1]:
        x = node.gelu(node.affine(x, layer))
    node.affine(x, extender.layers[-1], OUTPUTS[0])
    logit = node.affine(node("Relu", node.affine(x, extender.head[0])), extender.head[1])
    node("Squeeze", node("Sigmoid", logit), np.array([1]), output=OUTPUTS[1])


def _precision(screen: Screen) -> np.dtype[Any]:
    """float32, unless some of the data lies very far off for its own spread."""
    assert screen.centres is not None
    largest = max(np.abs(screen.offsets).max(), np.abs(screen.centres.offsets).max())
    return np.dtype(np.float32 if largest <= _SINGLE_OFFSETS else np.float64)


def _add_screen(node: _Graph, screen: Screen, scaled: str, precision: np.dtype[Any]) -> None:
    """`Screen.novelty`."""
    assert screen.centres is not None

    def least(x: str, weights: Array, offsets: Array, keepdims: int = 0) -> str:
        costs = node("Gemm", x, weights.astype(precision), offsets.astype(precision))
        return node("ReduceMin", costs, axes=[1], keepdims=keepdims)

    projected = node("MatMul", scaled, screen.axes.astype(precision))
    energy = node("ReduceSumSquare", scaled, axes=[1])
    featured = node("Concat", node("Mul", projected, projected), projected, energy, axis=1)
    real, fault = (
        least(featured, screen.weights[:, cells], screen.offsets[cells])
        for cells in (slice(screen.real), slice(screen.real, None))
    )
    nearest = least(projected, screen.centres.weights, screen.centres.offsets, keepdims=1)
    distance = node("Gemm", energy, np.full((1, 1), screen.centres.scale, precision), nearest)
    node("Max", node("Sub", real, fault), node("Squeeze", distance, np.array([1])), output=OUTPUTS[2])


def _check(graph: bytes, extender: Extender, preprocessing: Preprocessing, screen: Screen) -> None:
    rows = extender.checks
    embeddings, expected, novelty = Network(graph)(rows)
    wanted = screen.novelty(preprocessing.standardize(rows))
    same = np.allclose(novelty, wanted, rtol=_NOVELTY_TOLERANCE, atol=_NOVELTY_TOLERANCE)
    same &= _close(expected + _SIGMOID_FLOOR, extender.answers[:, -1] + _SIGMOID_FLOOR)
    if not same or not _close(embeddings, extender.answers[:, :-1]):
        raise EigenserveError("the ONNX graph does not match the trained network; check the onnxruntime version")


def _close(found: Array, wanted: Array) -> bool:
    return nrmse(found, wanted) <= _NETWORK_TOLERANCE
