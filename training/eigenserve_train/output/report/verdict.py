"""One judgement of a model, from its findings."""

from dataclasses import dataclass
from typing import get_args

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.manifest import Manifest
from eigenserve.search.space import Space
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.graphing import Joined
from eigenserve_train.linking import Linked
from eigenserve_train.output.report import findings, measures
from eigenserve_train.output.report.findings import Finding, Grade
from eigenserve_train.output.report.relation import Sample, relation

_PASSED = (
    "The checks found no fault in this model",
    "They are listed below, and cannot say whether the model suits your task.",
)
_CAREFUL = "Use this model with care", "Some of its figures fall short."
_TOO_FEW = (
    "There are too few rows to judge this model",
    f"Among under {measures.LEAST_ROWS} distinct rows, chance alone makes patterns.",
)
_UNKNOWN = (
    "This report cannot tell whether the data has structure",
    "It found no relation between columns. Noise looks like that, but so do a weak relation, groups that show in one "
    "column alone, and data in which one column outweighs the rest. Check the clusters, and the shapes on the map, "
    "against what you know of the data.",
)
_UNFAITHFUL = (
    "The coordinates do not follow the data",
    "Few of a row's neighbours stay near it, so do not use the coordinates to say which rows are alike.",
)
_UNPREDICTED = (
    "Do not rely on this model's labels",
    "It predicts them hardly better than by guessing. Its coordinates and its outlier check may still be of use.",
)


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    title: str
    summary: str
    reasons: list[tuple[Grade, str]]  # the worst first
    findings: list[Finding]


@dataclass(frozen=True)
class LaidOut:
    """The graph that was embedded, with its points' own coordinates and places on the map."""

    embedded: Joined | Linked
    coordinates: Array
    map: Array | None


def judge(model: Model, manifest: Manifest, dataset: Dataset | None, laid_out: LaidOut) -> Verdict:
    fidelity, labels, related, kept = manifest.fidelity, None, None, None
    if manifest.distinct_rows < measures.LEAST_ROWS:
        pass
    elif laid_out.embedded.dataset is None:
        kept = _kept_of_links(laid_out.embedded.corpus.index, laid_out)
    elif dataset and len(sample := dataset.sample(measures.sample_size(dataset.width), 0)) >= measures.LEAST_ROWS:
        related, kept = _related(model, dataset, sample), _kept(model, sample)
    if "labels" in fidelity and model.catalog.labels and len(model.catalog.labels.names) > 1:
        labels = findings.of_labels(fidelity["labels"])
    found = [each for each in (related, kept, labels) if each]
    found += findings.of_network(fidelity) if "dnn" in fidelity and "from_columns" not in fidelity else []
    found += [findings.of_columns(fidelity)] if "from_columns" in fidelity else []
    found += [findings.of_drift(fidelity["drift"])] if "drift" in fidelity else []

    grade: Grade
    if kept is None:
        grade, words = "unknown", _TOO_FEW
    elif kept.grade == "poor":
        grade, words = "poor", _UNFAITHFUL
    elif labels and labels.grade == "poor":
        grade, words = "poor", _UNPREDICTED
    elif related and related.grade == "unknown":
        grade, words = "unknown", _UNKNOWN
    elif any(each.grade in ("poor", "unknown", "fair") for each in found):
        grade, words = "fair", _CAREFUL
    else:
        grade, words = "good", _PASSED
    worst_first = sorted(found, key=lambda each: get_args(Grade).index(each.grade))
    return Verdict(grade, *words, [(each.grade, each.reason) for each in worst_first], found)


def _related(model: Model, dataset: Dataset, sample: Array) -> Finding:
    encoding = dataset.encoding
    if encoding.projection and dataset.unprojected is not None:
        return findings.of_relation(relation(Sample.of_sparse(dataset.unprojected, encoding.projection)))
    return findings.of_relation(relation(Sample.of_dense(dataset.take(sample), encoding, model.preprocessing)))


def _kept(model: Model, sample: Array) -> Finding:
    points = model.nystrom.index.points(model.catalog.points[sample])
    on_map = None if model.map is None else measures.neighbours_kept(points, model.map[sample])
    return findings.of_neighbours(measures.neighbours_kept(points, model.coordinates_of(sample)), on_map)


def _kept_of_links(space: Space, laid_out: LaidOut) -> Finding:
    on_map = None if laid_out.map is None else measures.links_kept(space, laid_out.map)
    return findings.of_neighbours(measures.links_kept(space, laid_out.coordinates), on_map)
