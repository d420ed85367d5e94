"""One judgement of a model, from its findings."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array
from eigenserve.bundle.manifest import Manifest
from eigenserve_train.data.dataset import Dataset
from eigenserve_train.output.report import findings, measures
from eigenserve_train.output.report.findings import Finding, Grade

_GROUP_SHARE = 0.05  # a part of the graph that holds this much of it is a group, and no accident
_EXPLAINED = 0.25  # of a measurement's variance; neighbours that know nothing of it explain less than none

_SOUND = "This model is sound", "The data has real structure, and the model keeps it."
_CAREFUL = "Use this model with care", "It works, but some of its figures fall short."
_TOO_FEW = (
    "There are too few rows to judge this model",
    f"Among under {measures.LEAST_ROWS}, chance alone makes patterns.",
)
_NOISE = (
    "The data looks like noise",
    "Its columns seem to have nothing to do with one another, so read no meaning into the clusters, or the shapes on "
    "the map. Check that these are the right columns, and that one of them does not outweigh the rest.",
)
_UNFAITHFUL = (
    "The coordinates do not follow the data",
    "Rows that are alike lie no nearer than others. Do not use them.",
)


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    title: str
    summary: str
    reasons: list[tuple[Grade, str]]  # the worst first
    findings: list[Finding]


def judge(model: Model, manifest: Manifest, dataset: Dataset) -> Verdict:
    fidelity, labels = manifest.fidelity, None
    sample = dataset.sample(measures.sample_size(dataset.width), 0)
    shape, kept = _measured(model, dataset, sample) if len(sample) >= measures.LEAST_ROWS else (None, None)
    if "label_accuracy" in fidelity and (commonest := guessing(model)) < 1:
        labels = findings.of_labels(fidelity["label_accuracy"], commonest)
    if shape and shape.grade == "poor" and (evidence := _other_evidence(model, sample, labels)):
        shape = replace(shape, grade="fair", reason=f"The columns seem unrelated to one another, but {evidence}.")
    found = [each for each in (shape, kept, labels) if each]
    found += findings.of_network(fidelity) if "dnn" in fidelity else []
    found += [findings.of_drift(fidelity["drift"])] if "drift" in fidelity else []

    grade: Grade
    if shape and shape.grade == "poor":
        grade, words = "poor", _NOISE
    elif kept is None:
        grade, words = "fair", _TOO_FEW
    elif kept.grade == "poor":
        grade, words = "poor", _UNFAITHFUL
    else:
        grade, words = ("good", _SOUND) if all(each.grade == "good" for each in found) else ("fair", _CAREFUL)
    worst_first = sorted(found, key=lambda each: get_args(Grade).index(each.grade))
    return Verdict(grade, *words, [(each.grade, each.reason) for each in worst_first], found)


def guessing(model: Model) -> float:
    """How often the commonest label is right."""
    assert model.catalog.labels is not None
    codes = model.catalog.labels.codes
    sizes = np.bincount(codes[codes >= 0])
    return float(sizes.max() / sizes.sum())


def _measured(model: Model, dataset: Dataset, sample: Array) -> tuple[Finding | None, Finding]:
    """The structure, if there are two columns to relate, and the neighbours kept."""
    found, points, encoding = None, _points(model, sample), dataset.encoding
    if encoding.projection and dataset.unprojected:
        found = measures.sparse_structure(dataset.unprojected, encoding.projection)
    elif model.width > 1:
        found = measures.structure(dataset.take(sample), encoding.features, model.preprocessing)
    shape = findings.of_structure(found, model.width) if found else None
    on_map = None if model.map is None else measures.neighbours_kept(points, model.map[sample])
    return shape, findings.of_neighbours(measures.neighbours_kept(points, model.coordinates_of(sample)), on_map)


def _other_evidence(model: Model, sample: Array, labels: Finding | None) -> str | None:
    """Structure that lies within single columns survives their shuffling."""
    if (labels and labels.grade != "poor") or _predicts_measurement(model, sample):
        return "they do predict the labels"
    sizes = model.manifest.graph["component_sizes"]
    groups = sum(size >= _GROUP_SHARE * model.manifest.distinct_rows for size in sizes)
    return f"the rows fall into {groups} separate groups" if groups > 1 else None


def _predicts_measurement(model: Model, sample: Array) -> bool:
    labels = model.catalog.labels
    if labels is None or labels.values is None or len(known := sample[labels.codes[sample] >= 0]) < measures.LEAST_ROWS:
        return False
    return measures.explained(_points(model, known), labels.values[labels.codes[known]]) >= _EXPLAINED


def _points(model: Model, rows: Array) -> Array:
    return model.nystrom.index.points(model.catalog.points[rows])
