"""A model's `info`, in words."""

from typing import Any

_LOW_SHARE, _WIDE = 0.8, 100  # of the rows, and columns


def describe(info: dict[str, Any]) -> str:
    settings, graph, fidelity = info["settings"], info["graph"], info["fidelity"]
    count = graph.get("clusters")
    lines = {
        "model": info["model"],
        "shape": f"{info['rows']:,} rows of {info['width']} values → {info['dim']} dimensions",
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
        lines["auto"] = f"trusts the network on {fidelity['network_share']:.0%} of them"
        if fidelity["network_share"] < _LOW_SHARE and info["width"] > _WIDE and not settings.get("pca"):
            lines["auto"] += "; on rows this wide, --pca 64 usually raises that"
    if accuracy := fidelity.get("label_accuracy"):
        lines["labels"] = (
            f"10-NN accuracy {accuracy['input']:.3f} in the preprocessed input, {accuracy['embedding']:.3f} embedded"
        ) + (f", on {accuracy['rows']:,} labelled rows" if "rows" in accuracy else "")
    if "drift" in fidelity:
        lines["drift"] = f"NRMSE {fidelity['drift']:.3f} from model {settings['align_to']}, after alignment"
    if info["degraded"]:
        lines["degraded"] = info["damage"]
    return aligned(lines)


def errors_in_words(errors: dict[str, Any]) -> str:
    return f"NRMSE {errors['nrmse']:.3f} (median row {errors['median']:.3f}, 99th percentile {errors['p99']:.3f})"


def aligned(lines: dict[str, str]) -> str:
    width = max(map(len, lines))
    return "\n".join(f"{name:<{width}}  {text}" for name, text in lines.items())
