"""Both engines and `auto` against an exact refit, on the default models that the other benchmarks share."""

import numpy as np
from harness import fashion_model, report, speech_model, truth

from eigenserve import Model
from eigenserve_train.output.evaluation import error_summary, row_errors

SETS = {"speech": (speech_model, ()), "fashion": (fashion_model, ("--pca", 64))}
SPARE_DIMENSIONS = 10


def main() -> None:
    table = []
    for name, (fit, options) in SETS.items():
        bundle, _, train, test = fit()
        model = Model.load(bundle)
        exact = truth(model, f"{name}-refit", [train, test], model.dim + SPARE_DIMENSIONS, *options)
        for engine in "nystrom", "dnn", "auto":
            answer = model.embed(test, engine)
            errors = error_summary(row_errors(answer.embeddings, exact, model.spread))
            figures = {"NRMSE": errors["nrmse"], "median row": errors["median"], "99th percentile": errors["p99"]}
            share = f"{np.mean(answer.engines == 'dnn'):.0%}"
            table.append({"data": name, "engine": engine, **figures, "by the network": share})
    report("fidelity", table)


if __name__ == "__main__":
    main()
