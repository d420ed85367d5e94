"""A model's `info`, in words."""

from typing import Any

from eigenserve.errors import quoted

_NOTABLE = 0.02  # label scores that differ by less are within the noise of their sample
_FORMS = {
    "none": "as without --supervised, since nothing that was learnt from the labels did better",
    "weights": "learnt from the labels, as a weight for each column",
    "linear": "learnt from the labels, as a linear map",
    "network": "learnt from the labels, as a small network",
}


def describe(info: dict[str, Any]) -> str:
    settings, graph, fidelity = info["settings"], info["graph"], info["fidelity"]
    count, given = graph.get("clusters"), settings.get("input", "rows") != "rows"
    rows = f"nodes and {graph['edges']:,} edges" if given else f"rows of {info['width']} values"
    lines = {
        "model": info["model"],
        "shape": f"{info['rows']:,} {rows} → {info['dim']} dimensions",
        "graph": f"{graph['summary']}; {graph['components']} component(s)",
        "method": f"{settings['method']} (residual {graph['residual']:.1e})",
        "map": ("laid out" if settings.get("map") else "none") + (f"; {count} clusters" if count else ""),
        "nystrom": f"returns training rows to their coordinates with NRMSE {fidelity['nystrom_on_training_rows']:.4f}",
        "network": "none",
    }
    if not info.get("calibrated", True):
        lines["p_value"] = "none in this bundle; retraining adds it"
    if "withheld" in fidelity:
        lines["withheld"] = fidelity["withheld"]
    if dnn := fidelity.get("dnn"):
        lines["network"] = f"{errors_in_words(dnn)} on {dnn['rows']:,} withheld rows"
        lines["network"] += "; a kernel network" if dnn.get("kernel") else ""
        lines["auto"] = f"trusts the network on {fidelity['network_share']:.0%} of them"
    if errors := fidelity.get("from_columns"):
        lines["nystrom"] = f"{errors_in_words(errors)} from where their edges put {errors['rows']:,} withheld rows"
        if dnn:
            lines["auto"] = "answers by the network, but for outliers"
    if labels := label_scores_in_words(fidelity):
        lines["labels"] = "\n".join(labels)
    if distance := fidelity.get("distance"):
        lines["distance"] = "\n".join(distance_in_words(distance))
    if "drift" in fidelity:
        lines["drift"] = f"NRMSE {fidelity['drift']:.3f} from model {settings['align_to']}, after alignment"
    if info["degraded"]:
        lines["degraded"] = info["damage"]
    return aligned(lines)


def label_scores_in_words(fidelity: dict[str, Any]) -> list[str]:
    """One sentence, or three where it matters whether new rows come from new groups."""
    name = "R²" if "label_r2" in fidelity else "accuracy"
    if not (scores := fidelity.get("label_r2") or fidelity.get("label_accuracy")):
        return []

    def said(figures: dict[str, float]) -> str:
        embedded = f" ({figures['embedding']:.3f} from the coordinates alone)" if "embedding" in figures else ""
        return f"{name} {figures['input']:.3f}{embedded}"

    counted = f", on {scores['rows']:,} labelled rows" if "rows" in scores else ""
    if name == "accuracy" and "labels" in fidelity:
        counted += f"; guessing gets {fidelity['labels']['guessing']:.3f}"
    if not (single := notably_other(scores, "input")):
        return [said(scores) + counted]
    return [
        f"{said(single)}, if new rows can have twins or close relatives in the reference",
        f"{said(scores)}, if they come from new groups, such as other people or days",
        f"The data cannot tell which yours will be; --group says so. Both are measured{counted[1:]}",
    ]


def distance_in_words(distance: dict[str, Any]) -> list[str]:
    """What --supervised learnt."""
    tried = ", ".join(f"{form} {score:.3f}" for form, score in distance["tried"].items())
    lines = [
        _FORMS[distance["form"]],
        f"Each form's score on withheld rows: {tried}" if tried else "Kept from the old model",
    ]
    if columns := distance["columns"]:
        lines.append("Counting most: " + ", ".join(f"{quoted(each['column'])} {each['share']:.0%}" for each in columns))
    return lines


def notably_other(scores: dict[str, Any], name: str) -> dict[str, Any] | None:
    """The label scores of rows whose relatives are in the reference, if they differ from those of new groups."""
    single: dict[str, Any] = scores.get("single_rows", scores)
    return single if abs(single[name] - scores[name]) >= _NOTABLE else None


def errors_in_words(errors: dict[str, Any]) -> str:
    return f"NRMSE {errors['nrmse']:.3f} (median row {errors['median']:.3f}, 99th percentile {errors['p99']:.3f})"


def aligned(lines: dict[str, str]) -> str:
    width = max(map(len, lines))
    below = "\n" + " " * (width + 2)
    return "\n".join(f"{name:<{width}}  " + text.replace("\n", below) for name, text in lines.items())
