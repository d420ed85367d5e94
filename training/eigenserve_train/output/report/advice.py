"""Plain words for whatever looks wrong in a trained model."""

from eigenserve.bundle.manifest import Manifest
from eigenserve_train.methods.base import Method


def advice(manifest: Manifest, method: Method) -> list[str]:
    graph, fidelity = manifest.graph, manifest.fidelity
    said = list(manifest.notes)
    if graph["recall"] < 0.99:
        said.append(f"The neighbour search found only {graph['recall']:.1%} of true neighbours. Try --pca 64.")
    if graph["largest_degree"] > 20 * graph["median_degree"]:
        said.append(
            f"One row has {graph['largest_degree']:,} edges, where most have {graph['median_degree']}. Such hubs "
            "join rows that are not alike. Try --pca, or --graph bmatching."
        )
    if graph["spectrum"]:
        said += method.advice(graph["spectrum"])
    if fidelity.get("network_share", 1) < 0.8:
        said.append(
            f"auto trusts the network on only {fidelity['network_share']:.0%} of rows; the rest go to Nyström, "
            "which is slower. Try a higher --effort, more --neighbors or a lower --dim."
        )
    accuracy = fidelity.get("label_accuracy")
    if accuracy and accuracy["embedding"] < accuracy["input"] - 0.03:
        said.append(
            f"Labels are predicted better in the input ({accuracy['input']:.1%}) than in the embedding "
            f"({accuracy['embedding']:.1%}). Keep /neighbors in input space, or raise --dim."
        )
    if fidelity.get("drift", 0) > 0.15:
        said.append(
            f"Even aligned, coordinates moved by NRMSE {fidelity['drift']:.2f}. Refit whatever depends on the old ones."
        )
    return said
