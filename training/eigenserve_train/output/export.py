"""A bundle's network as a file of its own."""

import json
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from eigenserve import Model
from eigenserve.bundle.manifest import NETWORK, read_manifest
from eigenserve.bundle.reading import read_network
from eigenserve.engines.network import INPUT, OUTPUTS
from eigenserve.errors import InputError
from eigenserve.files import user_output
from eigenserve_train.data.exported import describe_input


def export(bundle: Path, target: Path) -> str:
    """Write the bundle's network as one file that takes float32 rows. Returns what those must hold."""
    manifest = read_manifest(bundle)
    if NETWORK not in manifest.files:
        raise InputError(f"{bundle} has no network, so there is nothing to export; train it without --no-network")
    words, metadata = describe_input(Model.load(bundle))
    model = onnx.load_from_string(read_network(bundle, manifest))
    # Inside a bundle the rows are float64. The novelty is float32 in some older ones.
    novelty = OUTPUTS[2]
    for node in model.graph.node:
        node.input[:] = ["rows64" if name == INPUT else name for name in node.input]
        node.output[:] = ["screened" if name == novelty else name for name in node.output]
    model.graph.node.append(helper.make_node("Cast", ["screened"], [novelty], to=TensorProto.DOUBLE))
    model.graph.output[2].type.tensor_type.elem_type = TensorProto.DOUBLE
    model.graph.node.insert(0, helper.make_node("Cast", [INPUT], ["rows64"], to=TensorProto.DOUBLE))
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.FLOAT
    helper.set_model_props(
        model, {"model": manifest.id, "input": words} | {k: json.dumps(v) for k, v in metadata.items()}
    )
    with user_output(target) as draft:
        draft.write_bytes(model.SerializeToString())
    return words
