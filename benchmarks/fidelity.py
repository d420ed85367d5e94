"""Both engines and `auto` against an exact refit, with the error bars and the outlier flag.

python benchmarks/fidelity.py [defaults] [high] [population]
"""

from typing import Any

import numpy as np
from data import split_speech
from harness import fashion_model, medians, report, run_parts, speech_model, trained, truth

from eigenserve import Model
from eigenserve.arrays import nrmse
from eigenserve_train.output.evaluation import error_summary, rms, row_errors

SPLITS = (0, 1, 2)
SETS = {"speech": (speech_model, ()), "fashion": (fashion_model, ("--pca", 64))}


def foreign(train: np.ndarray, test: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    return {
        "real, unseen": test,
        "uniform noise": random.uniform(train.min(axis=0), train.max(axis=0), test.shape),
        "Gaussian noise": random.normal(train.mean(axis=0), train.std(axis=0), test.shape),
        "× 255": test * 255,
        "× 3": test * 3,
        "× 2": test * 2,
        "× 0.5": test * 0.5,
        "× 0.1": test * 0.1,
        "sign flipped": -test,
        "columns shuffled": test[:, random.permutation(test.shape[1])],
        "columns reversed": test[:, ::-1],
        "columns shifted by one": np.roll(test, 1, axis=1),
    }


def measure(model: Model, test: np.ndarray, exact: np.ndarray) -> dict[str, dict[str, Any]]:
    figures, norm = {}, model.spread
    for engine in ("nystrom", "dnn", "auto"):
        answer = model.embed(test, engine)
        errors = error_summary(row_errors(answer.embeddings, exact, norm))
        figures[engine] = {"NRMSE": errors["nrmse"], "median row": errors["median"], "99th percentile": errors["p99"]}
        figures[engine]["by the network"] = np.mean(answer.engines == "dnn")
        if engine == "dnn":
            real = rms(row_errors(answer.embeddings, exact, norm))
            figures[engine]["expected / real RMS"] = rms(answer.expected_error) / real
    return figures


def defaults() -> None:
    table, flags = [], {}
    for name, (fit, options) in SETS.items():
        runs, shares, seconds = [], [], []
        for seed in SPLITS:
            bundle, run, train, test = fit(seed)
            model = Model.load(bundle)
            runs.append(
                measure(model, test, truth(model, f"{name}-refit-{seed}", [train, test], model.dim + 10, *options))
            )
            kinds = foreign(train, test, np.random.default_rng(seed))
            shares.append({kind: model.embed(rows, "dnn").outlier.mean() for kind, rows in kinds.items()})
            seconds.append(run.seconds)
            print(name, seed, run, runs[-1], shares[-1], flush=True)
        for engine in runs[0]:
            table.append({"data": name, "engine": engine, **medians([run[engine] for run in runs])})
        table[-2]["slowest training, s"] = max(seconds)
        flags[name] = medians(shares)
    report("fidelity", table)
    report(
        "outliers", [{"rows": kind, **{name: f"{flags[name][kind]:.1%}" for name in flags}} for kind in flags["speech"]]
    )


def high(splits: tuple[int, ...] = SPLITS) -> None:
    table = []
    for seed in splits:
        train, test = split_speech(100_000, 2000, seed)
        bundle, _ = trained(f"speech-high-{seed}", train, "--dim", 30, "--effort", "high")
        model = Model.load(bundle)
        figures = measure(model, test, truth(model, f"speech-refit-{seed}", [train, test], 40))
        table.append({"split": seed, **figures["dnn"], "auto's NRMSE": figures["auto"]["NRMSE"]})
        del table[-1]["by the network"]
        report("high", table)


def population(seed: int = 0) -> None:
    normal, _, train, test = speech_model(seed)
    more = split_speech(102_000, 298_000, seed)[1]
    bundles = {"normal": normal, "high": trained(f"speech-high-{seed}", train, "--dim", 30, "--effort", "high")[0]}
    table = []
    for effort, bundle in bundles.items():
        model = Model.load(bundle)
        exact = truth(model, f"speech-population-{seed}", [train, test, more], 90)
        dnn, nystrom = (nrmse(model.embed(test, engine).embeddings, exact) for engine in ("dnn", "nystrom"))
        table.append({"effort": effort, "dnn": dnn, "nystrom": nystrom, "ratio": dnn / nystrom})
    report("population", table)


if __name__ == "__main__":
    run_parts(defaults, high, population)
