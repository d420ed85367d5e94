"""How good some predictions are, beside guessing. Training and `evaluate` give the same figures."""

from typing import Any, Literal

import numpy as np

from eigenserve.arrays import Array, rms
from eigenserve.bundle.catalog import Labels
from eigenserve.prediction.vote import Said

Scores = dict[str, Any]
Grade = Literal["poor", "fair", "good"]

GOOD, FAIR = 0.5, 0.1
"""Of the way from guessing to being always right."""

_THRESHOLDS = 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
_LISTED_CLASSES, _LISTED_CONFUSIONS = 100, 10
_BINS = 10  # of confidence, for the calibration error
_DEVIATIONS = 3  # standard errors by which a score must beat guessing
_JUDGED_ROWS = 10  # a class with fewer may be missed altogether by chance


def scores_of(said: Said, truth: Array, labels: Labels) -> Scores:
    """`truth` holds numbers or codes. A code past the `labels` is a class that they lack."""
    known = labels.of_rows(np.flatnonzero(labels.codes >= 0))
    if labels.measured:
        return _of_measurements(said, truth, known)
    return _of_classes(said, truth, int(np.bincount(known).argmax()), labels)


def _of_classes(said: Said, truth: Array, commonest: int, labels: Labels) -> Scores:
    """A row with no prediction counts as wrong. To guess is to name the reference's commonest class."""
    right, guessed, count = said.label == truth, truth == commonest, len(labels.names)
    sizes, hits, named = (
        np.bincount(codes, minlength=count + 1) for codes in (truth, truth[right], said.label[said.label >= 0])
    )
    present = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    names = np.append(labels.every(as_text=True), ["(a new class)", "(none)"])
    pairs, times = np.unique(np.column_stack([truth, said.label])[~right], axis=0, return_counts=True)
    bins = np.minimum(said.confidence * _BINS, _BINS - 1).astype(int)
    accepted = ((least, said.confidence >= least) for least in _THRESHOLDS)
    return {
        "rows": len(truth),
        "score": right.mean().item(),
        "guessing": guessed.mean().item(),
        "mean_recall": np.mean(hits[present] / sizes[present]).item(),
        "mean_recall_guessing": guessed.any() / len(present),
        "calibration_error": np.abs(np.bincount(bins, said.confidence - right)).sum().item() / len(truth),
        "classes": [
            {
                "class": names[code],
                "rows": int(sizes[code]),
                "recall": float(hits[code] / sizes[code]),
                "precision": float(hits[code] / named[code]) if named[code] else None,
            }
            for code in present[:_LISTED_CLASSES]
        ],
        "confusions": [
            {"class": names[pairs[at, 0]], "predicted": names[pairs[at, 1]], "rows": int(times[at])}
            for at in np.argsort(-times, kind="stable")[:_LISTED_CONFUSIONS]
        ],
        "thresholds": [
            {
                "confidence": least,
                "share": kept.mean().item(),
                "accuracy": right[kept].mean().item(),
                "guessing": guessed[kept].mean().item(),
            }
            for least, kept in accepted
            if kept.any()
        ],
    }


def _of_measurements(said: Said, truth: Array, known: Array) -> Scores:
    """On the rows that have a prediction. To guess is to give the reference's mean, or median for the mean error."""
    given, unit = ~np.isnan(said.label), float(np.abs(known).max()) or 1.0  # in that unit no square overflows
    if not given.any():
        return {}
    errors, truth, known = (said.label - truth)[given] / unit, truth[given], known / unit
    guessed, variance = truth / unit - known.mean(), float(np.var(truth / unit)) or 1.0
    scores = {
        "rows": len(truth),
        "score": 1 - rms(errors) ** 2 / variance,
        "guessing": 1 - rms(guessed) ** 2 / variance,
        "mean_error": unit * float(np.abs(errors).mean()),
        "mean_error_guessing": unit * float(np.abs(truth / unit - np.median(known)).mean()),
        "rms_error": unit * rms(errors),
        "rms_error_guessing": unit * rms(guessed),
    }
    if said.low is not None and said.high is not None:
        low, high = said.low[given], said.high[given]
        scores |= {"coverage": float(np.mean((low <= truth) & (truth <= high))), "width": float(np.median(high - low))}
    return scores


def grade(scores: Scores) -> Grade:
    """Classes are judged by their accuracy and by their mean recall, since one large class can hide all the others."""
    if "classes" not in scores:  # by the share of guessing's squared error that is explained
        explained = 1 - (scores["rms_error"] / (scores["rms_error_guessing"] or np.inf)) ** 2
        return _graded(explained, 0.0, _DEVIATIONS / scores["rows"])
    guessing, sizes = scores["guessing"], np.array([each["rows"] for each in scores["classes"]])
    by_accuracy = _graded(scores["score"], guessing, _DEVIATIONS * np.sqrt(guessing * (1 - guessing) / scores["rows"]))
    recalls = (np.array([each["recall"] for each in scores["classes"]]) * sizes + 1) / (sizes + 2)  # never sure
    luck = _DEVIATIONS * np.sqrt(np.sum(recalls * (1 - recalls) / sizes)) / len(sizes)
    by_recall = _graded(scores["mean_recall"], 1 / len(sizes), luck)
    if by_accuracy == by_recall == "poor":
        return "poor"
    return "good" if by_accuracy == "good" and not missed_classes(scores) else "fair"


def missed_classes(scores: Scores) -> list[Scores]:
    """Those of which no row was caught, largest first."""
    return [each for each in scores.get("classes", ()) if not each["recall"] and each["rows"] >= _JUDGED_ROWS]


def _graded(score: float, guessing: float, luck: float) -> Grade:
    if score < min(guessing + max(FAIR * (1 - guessing), luck), 1):
        return "poor"
    return "good" if score >= guessing + GOOD * (1 - guessing) else "fair"
