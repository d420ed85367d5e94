"""Preprocessing, the network, its error head and the gate's screen, as one ONNX graph."""

from itertools import pairwise
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from eigenserve.arrays import Array, nrmse
from eigenserve.engines.network import INPUT, OUTPUTS, Network
from eigenserve.errors import EigenserveError
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.screen import Centres, Screen
from eigenserve_train.distill.weights import LEAST_SCATTER, Extender

IR_VERSION, OPSET = 8, 17  # onnx's own defaults are newer than onnxruntime reads

_SINGLE_TERMS = 1e3  # the screen's terms cancel; up to this size, float32 leaves a novelty good to about 0.0001
_NETWORK_TOLERANCE, _NOVELTY_TOLERANCE = 1e-3, 2e-2
_LINEAR_ROOT = 1e100  # from here on √(v² + 1) is v, whose square might overflow
_LEAST_LOGIT = np.float32(-40)  # below the best one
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

    def cast(self, x: str, kind: type) -> str:
        return self("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def gelu(self, x: str) -> str:
        """Opset 17 has no Gelu. onnxruntime fuses this pattern into one."""
        gate = self("Add", self("Erf", self("Div", x, np.float32(np.sqrt(2)))), np.float32(1))
        return self("Mul", self("Mul", x, gate), np.float32(0.5))


def build_graph(extender: Extender, preprocessing: Preprocessing, screen: Screen) -> bytes:
    """The bundle's `extender.onnx`, on raw float64 rows, checked against the trained network and the screen."""
    node = _Graph()
    x = _add_warp(node, preprocessing, INPUT)
    if preprocessing.unit:
        x = node("Div", x, node("Max", node("ReduceMax", node("Abs", x), axes=[1]), np.finfo(np.float64).tiny))
        x = node("Div", x, node("Max", node("Sqrt", node("ReduceSumSquare", x, axes=[1])), np.float64(1)))
    scaled = node("Mul", node("Sub", x, preprocessing.center), preprocessing.gain)
    single = node.cast(scaled, np.float32)
    _add_network(node, extender, _add_learnt(node, preprocessing, single))
    _add_screen(node, screen, scaled, single)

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


def _add_warp(node: _Graph, preprocessing: Preprocessing, x: str) -> str:
    """`Warp`. onnxruntime has no Asinh in float64, so that is log(|v| + √(v² + 1)) with the sign of v."""
    if (warp := preprocessing.warp) is None:
        return x
    if warp.kind == "hellinger":
        return node("Sqrt", x)
    if warp.cofactors is None:
        x = node("Sub", x, node("Slice", x, *np.array([[0], [1], [1]])))
        return node("Sub", x, node("ReduceMean", x, axes=[1]))
    indicators = len(preprocessing.center) - len(warp.cofactors)
    size = node("Abs", node("Div", x, np.append(warp.cofactors, np.ones(indicators))))
    bounded = node("Min", size, np.float64(_LINEAR_ROOT))
    root = node("Max", node("Sqrt", node("Add", node("Mul", bounded, bounded), np.float64(1))), size)
    warped = node("Mul", node("Log", node("Add", size, root)), node("Sign", x))
    return node("Where", np.arange(len(preprocessing.center)) < len(warp.cofactors), warped, x)


def _add_learnt(node: _Graph, preprocessing: Preprocessing, x: str) -> str:
    """Under a learnt distance, `Preprocessing.project`."""
    if (learnt := preprocessing.learnt) is None:
        return x
    if preprocessing.basis is not None:
        x = node("MatMul", x, preprocessing.basis.astype(np.float32))
    x = node("Mul", x, learnt.weights.astype(np.float32))
    if learnt.linear is None:
        return x
    mapped = node("MatMul", x, learnt.linear.astype(np.float32))
    if learnt.hidden is None or learnt.outer is None:
        return mapped
    return node("Gemm", node("Relu", node.affine(x, learnt.hidden)), learnt.outer.astype(np.float32), mapped)


def _add_network(node: _Graph, extender: Extender, x: str) -> None:
    # In float32: static int8 is no faster on one row, and turns a rounding that depends on the batch into a step.
    declined = None
    if extender.reach:
        reach = np.float32(extender.reach)
        declined = node.cast(node("Greater", node("ReduceL2", x, axes=[1]), reach), np.float32)
        x = node("Clip", x, -reach, reach)
    hidden = (_add_landmarks if extender.trial.kernel else _add_layers)(node, extender, x)
    error = node("Sigmoid", node.affine(node("Relu", hidden), extender.head[1]))
    node("Squeeze", node("Max", error, declined) if declined else error, np.array([1]), output=OUTPUTS[1])


def _add_layers(node: _Graph, extender: Extender, x: str) -> str:
    """`mlp.forward`. Returns the head's first layer, before its activation."""
    first, (width, inputs) = extender.layers[0], extender.axes.shape
    if width * first.shape[1] <= inputs * (width + first.shape[1]):  # one product is then cheaper than two
        first = np.vstack([extender.axes @ first[:-1], first[-1]])
    else:
        x = node("MatMul", x, extender.axes.astype(np.float32))
    x = node("Sin", node.affine(x, first))
    for layer in extender.layers[1:-1]:
        x = node.gelu(node.affine(x, layer))
    last = extender.layers[-1] * extender.scale
    last[-1] += extender.shift
    node.affine(x, last, OUTPUTS[0])
    return node.affine(x, extender.head[0])


def _add_landmarks(node: _Graph, extender: Extender, x: str) -> str:
    """`landmarks.forward`, in two products with the landmarks. Returns the head's first layer, as above."""
    (first, coordinates), head = extender.layers, extender.head[0]
    centres, sharpness, (count, dim) = first[:-2], np.exp(first[-2]), coordinates.shape
    x = node("MatMul", x, extender.axes.astype(np.float32))
    lifted = node("Concat", x, node("ReduceSumSquare", x, axes=[1]), axis=1)
    offsets = first[-1] - sharpness * np.sum(centres**2, axis=0)
    logits = node.affine(lifted, np.vstack([2 * sharpness * centres, -sharpness, offsets]))
    best = node("ReduceMax", logits, axes=[1])
    # Weights that are too small for a normal float32 would slow the next product down many times.
    weights = node("Softmax", node("Max", node("Sub", logits, best), _LEAST_LOGIT), axis=1)
    means = node("MatMul", weights, np.column_stack([coordinates, np.mean(coordinates**2, axis=1), head[:count]]))
    answers, squares, hidden = (
        node("Slice", means, *np.array([[start], [stop], [1]]))
        for start, stop in pairwise([0, dim, dim + 1, dim + 1 + head.shape[1]])
    )
    node("Add", node("Mul", answers, np.float32(extender.scale)), extender.shift.astype(np.float32), output=OUTPUTS[0])
    scatter = node("Sub", squares, node("ReduceMean", node("Mul", answers, answers), axes=[1]))
    clues = node("Concat", scatter, node("Sub", np.float32(1), best), axis=1)
    clues = node("Log", node("Max", clues, np.array([LEAST_SCATTER, 1], np.float32)))
    return node("Add", hidden, node.affine(clues, head[count:]))


def _add_screen(node: _Graph, screen: Screen, x: str, single: str) -> None:
    """`Screen.novelty`, from the scaled rows `x` and their float32 copy.

    A component may be far thinner than it is remote, so its cost needs float64.
    """
    if screen.knee:
        excess = node("Max", node("Div", node("Abs", x), np.float64(screen.knee)), np.float64(1))
        x = node("Div", node("Mul", x, node("Add", node("Log", excess), np.float64(1))), excess)
    if screen.knee or _magnification(screen, screen.centres) > _SINGLE_TERMS:
        projected = node("MatMul", x, screen.axes)
    else:
        projected = node.cast(node("MatMul", single, screen.axes.astype(np.float32)), np.float64)
    energy = node("ReduceSumSquare", x, axes=[1])
    featured = node("Concat", node("Mul", projected, projected), projected, energy, axis=1)
    real, fault = (
        node("ReduceMin", node("Gemm", featured, screen.weights[:, part], screen.offsets[part]), axes=[1], keepdims=0)
        for part in (slice(screen.real), slice(screen.real, None))
    )
    node("Max", node("Sub", real, fault), _add_centres(node, screen.centres, projected, energy), output=OUTPUTS[2])


def _magnification(screen: Screen, centres: Centres) -> float:
    """How far the novelty moves for a relative error in the projection, at most, on a row within the centres' limit.

    It is large where the axes span all of the data, since a component then weighs a residual that is only rounding.
    """
    energy, on_energy = (centres.offsets.max() + 2) / centres.scale, screen.weights[-1]
    precision = (screen.weights[: screen.axes.shape[1]] + on_energy).max()
    return float(max(energy * on_energy.max(), energy * centres.scale, np.sqrt(energy * precision)))


def _add_centres(node: _Graph, centres: Centres, projected: str, energy: str) -> str:
    """`Centres.score`. The centres are many, so they are searched in float32 unless some lie very far out."""
    weights, offsets = centres.weights, centres.offsets
    if offsets.max() > _SINGLE_TERMS:
        nearest = node("ReduceMin", node("Gemm", projected, weights, offsets), axes=[1])
    else:
        single = node.cast(projected, np.float32)
        costs = node("Gemm", single, weights.astype(np.float32), offsets.astype(np.float32))
        nearest = node.cast(node("ReduceMin", costs, axes=[1]), np.float64)
    return node("Squeeze", node("Gemm", energy, np.full((1, 1), centres.scale), nearest), np.array([1]))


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
