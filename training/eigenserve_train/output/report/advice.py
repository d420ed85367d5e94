"""What to try about whatever looks wrong in a model. Only changes that `train` would accept are named."""

from eigenserve.bundle.manifest import Manifest
from eigenserve_train.config import Settings
from eigenserve_train.graphs.base import MORE_NEIGHBORS
from eigenserve_train.output.report.findings import GOOD_DRIFT, GOOD_SHARE

_GOOD_RECALL = 0.99
_HUB = 20  # times the median number of edges
_LABELS_LOST = 0.03  # by the coordinates, beside the input


def advice(manifest: Manifest, settings: Settings) -> list[str]:
    graph, fidelity, said = manifest.graph, manifest.fidelity, []
    free = dim_is_free(settings)
    if graph["recall"] < _GOOD_RECALL:
        fact = f"The neighbour search found only {graph['recall']:.1%} of true neighbours."
        said.append(
            _trying(fact, "fewer axes with --pca, though it hides some new kinds of rows from the outlier check")
        )
    if graph["largest_degree"] > _HUB * graph["median_degree"] and not (settings.of_graph or graph["from_edges"]):
        hub = f"One row is joined to {graph['largest_degree']:,} others, and most to {graph['median_degree']}."
        said.append(_trying(f"{hub} Such hubs join rows that are not alike.", "--graph bmatching"))
    rough = settings.method.advice(graph["spectrum"]) if graph["spectrum"] else []  # it asks for less of both
    accuracy = fidelity.get("label_accuracy")
    lost = accuracy and accuracy.get("embedding", 1) < accuracy["input"] - _LABELS_LOST
    said += [with_dim_caveat(text, settings) for text in rough]
    if fidelity.get("network_share", 1) < GOOD_SHARE and not graph["from_edges"]:
        effort = settings.effort != "high" and "a higher --effort"
        remedies = effort, not rough and "more --neighbors", free and not lost and "a lower --dim"
        fact = f"The network answers {fidelity['network_share']:.0%} of rows, which matters only if you need speed."
        said.append(_trying(fact, *remedies))
    if accuracy and lost:
        fact = (
            f"Labels are predicted better from the columns ({accuracy['input']:.1%}), as they are by default, than "
            f"from the coordinates ({accuracy['embedding']:.1%})."
        )
        said.append(_trying(fact, free and not rough and "a higher --dim if you predict from the coordinates"))
    if fidelity.get("drift", 0) > GOOD_DRIFT:
        said.append("Rows have moved since the old model, even once aligned. Refit whatever uses its coordinates.")
    return [*said, *(note.removesuffix(MORE_NEIGHBORS) if rough else note for note in manifest.notes)]


def dim_is_free(settings: Settings) -> bool:
    return not (settings.coordinates or settings.align_to or settings.method.is_layout)


def with_dim_caveat(text: str, settings: Settings) -> str:
    """A method's own words, which know nothing of --align-to."""
    return f"{text} Only a run without --align-to can change --dim." if settings.align_to and "--dim" in text else text


def _trying(fact: str, *remedies: str | bool) -> str:
    possible = [remedy for remedy in remedies if isinstance(remedy, str)]
    return f"{fact} Try {', or '.join(possible)}." if possible else fact
