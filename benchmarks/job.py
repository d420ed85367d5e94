"""The work around a model: drift after a refit, and memory while embedding a growing file."""

import numpy as np
import pandas as pd
from data import CACHE, fashion, speech
from harness import EIGENSERVE, measured, report, speech_model, trained

from eigenserve import Model
from eigenserve.arrays import nrmse


def refit() -> None:
    images, options = fashion()[0], ("--pca", 64, "--effort", "quick")
    old, _ = trained("refit-old", images[:20_000], *options)
    table = []
    for name, flags in ("plain", ["--no-network"]), ("--align-to", ["--align-to", old]):
        new = Model.load(trained(f"refit-{name}", images[1000:21_000], *options, *flags)[0])
        for engine in ("nystrom", "dnn")[: 1 + new.has_network]:
            moved = nrmse(*(model.embed(images[-5000:], engine).embeddings for model in (new, Model.load(old))))
            table.append(
                {
                    "refit": name,
                    "engine": engine,
                    "unseen rows moved by": moved,
                    "drift reported": new.manifest.fidelity.get("drift", ""),
                }
            )
    report("refit", table)


def streaming() -> None:
    bundle, table = speech_model()[0], []
    writers = {
        "npy": lambda rows, path: np.save(path, rows),
        "parquet": lambda rows, path: pd.DataFrame(rows).rename(columns=str).to_parquet(path),
        "csv": lambda rows, path: np.savetxt(path, rows, "%.3f", ","),
    }
    for suffix, count in ("npy", 40_000), ("csv", 20_000), ("parquet", 40_000), ("parquet", 200_000):
        peaks = []
        for rows in count, 10 * count:
            writers[suffix](np.resize(speech(), (rows, 40)), path := CACHE / f"streamed.{suffix}")
            command = [*EIGENSERVE, "embed", bundle, path, "-o", CACHE / f"placed.{suffix}", "--engine", "dnn"]
            peaks.append(1000 * measured(command).peak_gb)
        memory = {"peak MB": peaks[0], "with ten times the rows": peaks[1], "growth": f"{peaks[1] / peaks[0] - 1:.0%}"}
        table.append({"in and out": suffix, "rows": count, **memory})
    report("streaming", table)


if __name__ == "__main__":
    refit()
    streaming()
