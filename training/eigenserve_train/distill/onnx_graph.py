"""Preprocessing, the network, its error head and the gate's screen, as one ONNX graph."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from eigenserve.arrays import Array, nrmse, squared_norms
from eigenserve.engines.network import INPUT, OUTPUTS, Network
from eigenserve.errors import EigenserveError
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.screen import Screen
from eigenserve_train.distill.weights import Extender

IR_VERSION, OPSET = 8, 17  # onnx's own defaults are newer than onnxruntime reads

_SINGLE_TERMS = 3e4  # the screen's terms cancel; up to this size, float32 leaves a novelty good to about 0.002
_SINGLE_VALUES = 1e9  # a larger value is cut to this, or its weighted square could overflow
_NETWORK_TOLERANCE, _NOVELTY_TOLERANCE = 1e-3, 2e-2
_SIGMOID_FLOOR = 1e-3  # onnxruntime's Sigmoid errs by about 1e-7 outright, which is much of a tiny expected error


class MismatchError(EigenserveError):
    """onnxruntime computes something else than what was trained."""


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

    def cast(self, x: str, kind: type, output: str = "") -> str:
        return self("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)), output=output)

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
    single = node.cast(scaled, np.float32)
    _add_network(node, extender, single)
    _add_screen(node, screen, scaled, single)

    describe, dim = helper.make_tensor_value_info, extender.layers[-1].shape[1]
    shapes = (TensorProto.FLOAT, ["n", dim]), (TensorProto.FLOAT, ["n"]), (TensorProto.FLOAT, ["n"])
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
    first, (width, inputs), declined = extender.layers[0], extender.axes.shape, None
    if extender.reach:
        reach = np.float32(extender.reach)
        declined = node.cast(node("Greater", node("ReduceL2", x, axes=[1]), reach), np.float32)
        x = node("Clip", x, -reach, reach)
    if width * first.shape[1] <= inputs * (width + first.shape[1]):  # one product is then cheaper than two
        first = np.vstack([extender.axes @ first[:-1], first[-1]])
    else:
        x = node("MatMul", x, extender.axes.astype(np.float32))
    x = node("Sin", node.affine(x, first))
    for layer in extender.layers[1:-1]:
        x = node.gelu(node.affine(x, layer))
    node.affine(x, extender.layers[-1], OUTPUTS[0])
    error = node("Sigmoid", node.affine(node("Relu", node.affine(x, extender.head[0])), extender.head[1]))
    node("Squeeze", node("Max", error, declined) if declined else error, np.array([1]), output=OUTPUTS[1])


def _precisions(screen: Screen) -> tuple[type, type]:
    """For the cells and for the centres: float32 where no term is large on any row within the centres' limit.

    A farther row has a novelty that grows as fast as the terms do.
    """
    assert screen.centres is not None
    scale = screen.centres.scale
    length = np.sqrt(squared_norms(screen.centres.weights.T / (2 * scale)).max()) + scale**-0.5
    count = screen.axes.shape[1]
    on_squares, on_coordinates, on_energy = np.split(np.abs(screen.weights), [count, 2 * count])
    cells = (on_squares.max(axis=0) + on_energy[0]) * length**2 + np.abs(screen.offsets)
    cells += np.linalg.norm(on_coordinates, axis=0) * length
    if scale * length**2 > _SINGLE_TERMS:
        return np.float64, np.float64
    return np.float64 if cells.max() > _SINGLE_TERMS else np.float32, np.float32


def _add_screen(node: _Graph, screen: Screen, scaled: str, single: str) -> None:
    """`Screen.novelty`, from the scaled rows in float64 and in float32."""
    assert screen.centres is not None
    fine, coarse = _precisions(screen)

    def least(x: str, weights: Array, offsets: Array, kind: type, keepdims: int = 0) -> str:
        costs = node("Gemm", x, weights.astype(kind), offsets.astype(kind))
        return node("ReduceMin", costs, axes=[1], keepdims=keepdims)

    if screen.knee:
        excess = node("Max", node("Div", node("Abs", scaled), np.float64(screen.knee)), np.float64(1))
        x = node.cast(node("Div", node("Mul", scaled, node("Add", node("Log", excess), np.float64(1))), excess), fine)
    else:
        x = scaled if fine is np.float64 else single
        x = node("Clip", x, fine(-_SINGLE_VALUES), fine(_SINGLE_VALUES))
    projected, energy = node("MatMul", x, screen.axes.astype(fine)), node("ReduceSumSquare", x, axes=[1])
    featured = node("Concat", node("Mul", projected, projected), projected, energy, axis=1)
    real, fault = (
        least(featured, screen.weights[:, cells], screen.offsets[cells], fine)
        for cells in (slice(screen.real), slice(screen.real, None))
    )
    # onnxruntime drops a cast that changes nothing.
    nearest = least(node.cast(projected, coarse), screen.centres.weights, screen.centres.offsets, coarse, keepdims=1)
    distance = node("Gemm", node.cast(energy, coarse), np.full((1, 1), screen.centres.scale, coarse), nearest)
    scores = node("Sub", real, fault), node("Squeeze", distance, np.array([1]))
    node("Max", *(node.cast(score, np.float32) for score in scores), output=OUTPUTS[2])


def _check(graph: bytes, extender: Extender, preprocessing: Preprocessing, screen: Screen) -> None:
    rows = extender.checks
    embeddings, expected, novelty = Network(graph)(rows)
    wanted = screen.novelty(preprocessing.standardize(rows))
    same = np.allclose(novelty, wanted, rtol=_NOVELTY_TOLERANCE, atol=_NOVELTY_TOLERANCE)
    same &= _close(expected + _SIGMOID_FLOOR, extender.answers[:, -1] + _SIGMOID_FLOOR)
    if not same or not _close(embeddings, extender.answers[:, :-1]):
        raise MismatchError("onnxruntime does not reproduce the trained network")


def _close(found: Array, wanted: Array) -> bool:
    return nrmse(found, wanted) <= _NETWORK_TOLERANCE
