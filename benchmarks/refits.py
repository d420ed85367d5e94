"""Whether Nyström's error bars are the distance from an exact refit, each with 2% of new rows."""

import numpy as np
from data import fashion, split, split_speech
from error_bars import text
from fidelity import SPARE_DIMENSIONS
from harness import fashion_model, report, speech_model, trained, truth

from eigenserve import Model
from eigenserve.arrays import rms
from eigenserve_train.output.evaluation import row_errors
from eigenserve_train.output.refit_trial import ADDED


def speech() -> tuple:
    return speech_model()[0], *split_speech(100_000, 8000, 0), ()


def images() -> tuple:
    return fashion_model()[0], *split(fashion()[0], 60_000, 9600, 0), ("--pca", 64)


def texts() -> tuple:
    known, new = text(0)
    return trained("error-bars", known, "--no-map")[0], known, new, ()


SETS = {"speech, 100,000 rows": speech, "Fashion, 60,000 rows": images, "text, 4,000 rows": texts}


def main() -> None:
    table = []
    for name, load in SETS.items():
        bundle, known, new, options = load()
        model, parts = Model.load(bundle), np.array_split(new, round(len(new) / (ADDED * len(known))))
        dim = model.dim + SPARE_DIMENSIONS
        exact = np.vstack([truth(model, "refit", [known, part], dim, *options) for part in parts])
        for engine in "auto", "nystrom":
            answer = model.embed(new, engine)
            rows = answer.engines == "nystrom"
            real, stated = row_errors(answer.embeddings, exact, model.spread)[rows], answer.expected_error[rows]
            figures = {"rows by Nyström": len(real), "stated error": rms(stated)}
            table.append(
                {"reference": name, "engine": engine, **figures, "real / stated": f"{rms(real) / rms(stated):.2f}"}
            )
    report("refits", table)


if __name__ == "__main__":
    main()
