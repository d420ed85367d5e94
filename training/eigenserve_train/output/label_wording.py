"""Label scores as sentences and tables, for `evaluate` and the report."""

from dataclasses import dataclass
from textwrap import wrap

from eigenserve.errors import quoted
from eigenserve_train.prediction.scores import Scores, grade, missed_classes

HOW_WELL = {"good": "well", "fair": "only in part", "poor": "hardly better than by guessing"}
_LINE = 100  # characters


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    head: list[str]
    rows: list[list[str]]

    def as_text(self) -> str:
        lines = [self.head, *([cell if cell.isprintable() else repr(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([*wrap(f"{self.title}. {self.caption}", _LINE), *table])


def verdict(scores: Scores) -> str:
    return f"Labels are predicted {HOW_WELL[grade(scores)]}: {figures(scores)}.{missed(scores)}"


def figures(scores: Scores) -> str:
    if "classes" in scores:
        return f"{scores['score']:.1%} are right, where guessing gets {scores['guessing']:.1%}"
    error, guessing = scores["mean_error"], scores["mean_error_guessing"]
    return f"R² is {scores['score']:.3f}, and the mean error {error:,.4g}, where guessing has {guessing:,.4g}"


def missed(scores: Scores) -> str:
    if not (classes := missed_classes(scores)):
        return ""
    more = f" Nor is any row of {len(classes) - 1:,} more class(es)." if len(classes) > 1 else ""
    return f" None of the {classes[0]['rows']:,} rows of {quoted(classes[0]['class'])} is caught.{more}"


def listings(scores: Scores) -> list[Listing]:
    found = [_classes(scores), _confusions(scores), _thresholds(scores)] if "classes" in scores else [_errors(scores)]
    return [listing for listing in found if listing.rows]


def _classes(scores: Scores) -> Listing:
    caption = (
        "Recall is how many of a class's rows are caught, and precision how many of the rows given that class have "
        f"it. The mean recall is {scores['mean_recall']:.0%}, and guessing gets {scores['mean_recall_guessing']:.0%}."
    )
    rows = [
        [
            each["class"],
            f"{each['rows']:,}",
            f"{each['recall']:.1%}",
            "–" if each["precision"] is None else f"{each['precision']:.1%}",
            f"{each['rows'] / scores['rows']:.1%}",
        ]
        for each in scores["classes"]
    ]
    return Listing("Each class", caption, ["Class", "Rows", "Recall", "Precision", "Either, by chance"], rows)


def _confusions(scores: Scores) -> Listing:
    rows = [[each["class"], each["predicted"], f"{each['rows']:,}"] for each in scores["confusions"]]
    return Listing("Confusions", "The commonest mistakes.", ["Class", "Predicted as", "Rows"], rows)


def _thresholds(scores: Scores) -> Listing:
    caption = (
        "To act only on sure predictions, find a line that is right often enough. On average, the confidence is "
        f"{100 * scores['calibration_error']:.1f} points from how often it is right."
    )
    rows = [
        [f"{each['confidence']:.2f}", *(f"{each[name]:.1%}" for name in ("share", "accuracy", "guessing"))]
        for each in scores["thresholds"]
    ]
    return Listing("Choosing a threshold", caption, ["Confidence from", "Rows kept", "Right", "By guessing"], rows)


def _errors(scores: Scores) -> Listing:
    caption = "To guess is to give every row the training rows' median, or their mean for the RMS error."
    if "coverage" in scores:
        caption += f" Of the 90% intervals, {scores['coverage']:.0%} hold the label."
        caption += f" A typical one is {scores['width']:,.4g} wide."
    rows = [
        [title, f"{scores[name]:,.4g}", f"{scores[f'{name}_guessing']:,.4g}"]
        for title, name in (("Mean error", "mean_error"), ("RMS error", "rms_error"))
    ]
    return Listing("Errors of the label", caption, ["", "Predicted", "By guessing"], rows)
