"""The report's figures. Each is graded, and says what it is and what would be good."""

from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from eigenserve.results import MAX_ERROR
from eigenserve.wording.summary import notably_other
from eigenserve_train.output import label_wording
from eigenserve_train.output.report.measures import Kept
from eigenserve_train.output.report.relation import Relation
from eigenserve_train.prediction import scores

Grade = Literal["poor", "unknown", "fair", "slow", "good"]
"""The worst first. "unknown" is for a measure that cannot tell, and "slow" for what costs time and no accuracy."""

WELL_KEPT, BARELY_KEPT = 0.6, 0.2
"""Of the way from what chance keeps of a row's neighbours to all of them."""
GOOD_SHARE = 0.8  # of the rows, that the network answers
GOOD_DRIFT = 0.15
_WELL_PREDICTED = 0.7  # of the spread: the columns then explain half of the coordinates' variance


@dataclass(frozen=True)
class Finding:
    title: str
    figure: str
    grade: Grade
    reason: str  # one sentence for the verdict
    meaning: str
    target: str


def of_relation(found: Relation | None) -> Finding:
    title = "Columns related"
    if found is None:
        reason = "There is only one column, or one in several units, so there are no two to relate."
        return Finding(title, "–", "unknown", reason, reason, "")
    related = found.share > found.chance
    how = "are related" if related else "show no clear relation"
    return Finding(
        title,
        f"{found.share:.0%}",
        "good" if related else "unknown",
        f"The columns {how}: mixed with shuffled rows, {found.share:.0%} of a row's neighbours are real, and chance "
        f"gives up to {found.chance:.0%}.",
        f"{found.rows:,} rows were mixed with as many whose columns were each shuffled. This is how many of a real "
        "row's nearest neighbours are real. Very similar rows count once.",
        f"{found.chance:.0%} or more. Unrelated columns give about 50%.",
    )


def of_neighbours(kept: Kept, on_map: Kept | None) -> Finding:
    good, fair = (kept.chance + way * (1 - kept.chance) for way in (WELL_KEPT, BARELY_KEPT))
    grade = _grade(kept.share, good, fair)
    how = {"good": "keep similar rows together", "fair": "separate many similar rows", "poor": "scatter similar rows"}
    meaning = f"How many of a row's {kept.near} nearest, among {kept.rows:,} rows, are among its {kept.wide} nearest"
    if kept.of_all:
        meaning = f"How many of a row's {kept.near} closest links lead to the {kept.chance:.0%} of rows nearest to it"
    return Finding(
        "Neighbours kept",
        f"{kept.share:.0%}",
        grade,
        f"The coordinates {how[grade]}: {kept.share:.0%} of a row's neighbours stay near it.",
        f"{meaning} in the coordinates." + (f" The map keeps {on_map.share:.0%}." if on_map else ""),
        f"{good:.0%} or more. Chance keeps {kept.chance:.0%}.",
    )


def of_network(fidelity: dict[str, Any]) -> list[Finding]:
    """Both are about speed: a row that the network is unsure of is placed from its neighbours."""
    error, share = fidelity["dnn"], fidelity["network_share"]
    accurate, used = error["nrmse"] <= MAX_ERROR, share >= GOOD_SHARE
    return [
        Finding(
            "Error of the network",
            f"{error['nrmse']:.1%}",
            "good" if accurate else "slow",
            f"On its own, the fast network misses a new row's exact place by {error['nrmse']:.0%} of the spread."
            + " By default it answers only where it expects to do better." * (not accurate),
            f"How far it put {error['rows']:,} withheld rows from their exact place, as a share of the rows' spread. "
            f"Half were within {error['median']:.1%}, and 99 in 100 within {error['p99']:.1%}.",
            f"{MAX_ERROR:.0%} or less.",
        ),
        Finding(
            "Rows answered fast",
            f"{share:.0%}",
            "good" if used else "slow",
            f"The network answers {share:.0%} of rows."
            + " The others are placed from their neighbours, so those answers are slower, not worse." * (not used),
            f"The rows on which the network expects an error of at most {MAX_ERROR:.0%}. The others are placed from "
            "their neighbours, which is slower and more exact.",
            f"{GOOD_SHARE:.0%} or more.",
        ),
    ]


def of_columns(fidelity: dict[str, Any]) -> Finding:
    """Under `--edges`."""
    error = fidelity.get("dnn", fidelity["from_columns"])
    return Finding(
        "Error without edges",
        f"{error['nrmse']:.0%}",
        _grade(-error["nrmse"], -_WELL_PREDICTED, -np.inf),
        f"By its columns alone, a row lands {error['nrmse']:.0%} of the spread from where its edges would put it.",
        f"Measured on {error['rows']:,} withheld rows. Half were within {error['median']:.0%}.",
        f"{_WELL_PREDICTED:.0%} or less. Guessing the centre gives about 100%.",
    )


def of_labels(labels: dict[str, Any]) -> Finding:
    """`labels` has the scores of rows from new groups, and may have those of `single_rows`."""
    classes, graded, reason = "classes" in labels, cast(Grade, scores.grade(labels)), label_wording.verdict(labels)
    shown = "{:.1%}".format if classes else "R² {:z.2f}".format
    figure, single = shown(labels["score"]), notably_other(labels, "score")
    if single:
        figure = (
            f"{single['score']:.0%} or {labels['score']:.0%}"
            if classes
            else f"{shown(single['score'])} or {labels['score']:.2f}"
        )
        opening = f"Labels are predicted {label_wording.HOW_WELL[graded]}"
        if scores.grade(single) != graded:
            graded, opening = "unknown", "The data cannot tell how well labels will be predicted"
        reason = (
            f"{opening}. If new rows can have twins or close relatives in the reference, "
            f"{label_wording.figures(single)}. If they come from new groups, {label_wording.figures(labels)}."
            + label_wording.missed(labels)
        )
    guessing = labels["guessing"] * classes
    return Finding(
        "Labels predicted",
        figure,
        graded,
        reason,
        ("How often the predicted label was right" if classes else "How much of the label's variance was predicted")
        + f", on {labels['rows']:,} withheld rows."
        + " For the second figure, a row's whole group was withheld with it." * bool(single),
        f"{shown(guessing + scores.GOOD * (1 - guessing))} or more"
        + ", with no class missed" * classes
        + f". Guessing gets {shown(guessing)}.",
    )


def of_drift(drift: float) -> Finding:
    return Finding(
        "Change from the old model",
        f"{drift:.1%}",
        _grade(-drift, -GOOD_DRIFT, -np.inf),
        f"Rows lie about {drift:.0%} of the spread from where the old model put them.",
        "How far the same rows moved between the two models, once aligned, as a share of the rows' spread.",
        f"{GOOD_DRIFT:.0%} or less.",
    )


def _grade(value: float, good: float, fair: float) -> Grade:
    return "good" if value >= good else "fair" if value >= fair else "poor"
