"""The README's figures. All describe the default model of 100,000 speech frames, answering with the default engine."""

import numpy as np
from harness import microseconds, report, reported, speech_model, truth
from paper import tree_nystrom

from eigenserve import Model
from eigenserve.arrays import nrmse, squared_norms


def main() -> None:
    bundle, run, train, test = speech_model()
    model = Model.load(bundle, threads=1)
    answer, exact = model.embed(test), truth(model, "speech-refit", [train, test], model.dim + 10)
    by_network = answer.engines == "dnn"
    real = np.sqrt(squared_norms(answer.embeddings - exact)[by_network].mean()) / model.spread
    stated = np.sqrt(np.mean(answer.expected_error[by_network] ** 2))
    batch, tree = microseconds(model.embed, test), microseconds(tree_nystrom(model, train), test)

    amg = min(reported("exact", "fitting.py", "exact"), key=lambda row: row["ratio"])
    served = next(row for row in reported("serving", "serving.py", "headline") if row["server"] == "eigenserve /embed")
    figures = {
        "Training": f"{run.seconds:.0f} s. The exact embedding alone takes {amg['eigenserve, s']:.1f} s, "
        f"at least {amg['ratio']:.1f} times as fast as scikit-learn's `amg` solver, in order or shuffled",
        "Error on frames of other recordings": f"NRMSE {nrmse(answer.embeddings, exact):.3f}. The network answers "
        f"{by_network.mean():.0%} of them, and its error bars are {stated / real:.2f} times its real RMS error",
        "A batch, on one core": f"{batch:.1f} µs a row, {tree / batch:,.0f} times as fast as Nyström on a k-d tree",
        "One row, from Python": f"{microseconds(model.embed, test, batch=1):.0f} µs",
        "One row, over HTTP": f"{served['requests/s, 32 connections']:,.0f} requests a second on one core, "
        f"{served['× textbook']:.1f} times a textbook FastAPI app",
    }
    report("headline", [{"100,000 speech frames → 30 dimensions": name, "": text} for name, text in figures.items()])


if __name__ == "__main__":
    main()
