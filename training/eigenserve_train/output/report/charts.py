"""The report's bar charts, as data for `page/chart.js`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.wording.summary import notably_other

_DEGREE_BARS, _DEGREE_QUANTILE = 20, 0.999  # the rows beyond it share the last bar


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    across: str  # the axes' titles
    up: str
    names: list[str]  # of the bars
    series: dict[str, list[float]]
    percent: bool = False
    top: float | None = None  # of the scale, which always starts at 0


def of_spectrum(values: list[float], title: str, meaning: str) -> Chart:
    names = [str(at) for at in range(len(values))]
    return Chart("What each coordinate holds", meaning, "Coordinate", title, names, {title: values})


def of_degrees(degrees: Array) -> Chart:
    least, most = int(degrees.min()), int(degrees.max())
    step = max(1, int(np.ceil((np.quantile(degrees, _DEGREE_QUANTILE) - least) / _DEGREE_BARS)))
    counts = np.bincount(np.minimum((degrees - least) // step, _DEGREE_BARS))
    names = [str(least + at * step) for at in range(len(counts))]
    if most >= least + len(counts) * step:
        names[-1] += "+"
    caption = (
        f"The middle row is joined to {np.median(degrees):,.0f} others, and the busiest to {most:,}. "
        "A short tail is good: a row joined to very many ties together rows that are not alike."
    )
    return Chart("How rows are joined", caption, "Neighbours in the graph", "Rows", names, {"Rows": counts.tolist()})


def of_error_bars(bins: list[dict[str, float]]) -> Chart:
    caption = (
        "The network says what error it expects on each row. Bars of about one height in each pair are good. "
        "These rows also set the overall level; eigenserve evaluate checks it on yours."
    )
    series = {"Expected": [each["expected"] for each in bins], "Real": [each["real"] for each in bins]}
    names, across = [str(at + 1) for at in range(len(bins))], "Groups of withheld rows, surest first"
    return Chart(
        "Are the network's error bars honest?", caption, across, "Error, of the spread", names, series, percent=True
    )


def of_labels(accuracy: dict[str, Any], guessing: float) -> Chart:
    caption = (
        "Guessing always names the commonest label. Predictions are votes of the nearest rows in the columns, after "
        "any --scale, --pca and --supervised. A vote in the coordinates shows how much of that they keep."
    )
    spaces = {"input": "Columns", "embedding": "Coordinates"}

    def bars(scores: dict[str, float]) -> list[float]:
        return [guessing, *(scores[space] for space in spaces if space in accuracy)]

    names, series = ["Guessing", *(spaces[space] for space in spaces if space in accuracy)], {"Right": bars(accuracy)}
    if single := notably_other(accuracy, "input"):
        series = {"Known groups": bars(single), "New groups": bars(accuracy)}
    return Chart("Predicting labels", caption, "Predicted by", "Right", names, series, percent=True, top=1)
