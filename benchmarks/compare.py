"""This checkout beside another, in one run, to see what a change did to speed and fidelity. It writes no docs.

python benchmarks/compare.py PATH_OR_REVISION [speech] [fashion] [small] [text] [images] [spliced] [words]
    [wide-384] [wide-784] [large] [patches] [csv]

Each side trains with its own code and defaults. Rows are then timed through `Model` on one thread, in alternating
rounds. Errors are against one exact refit that includes the test rows.

`csv` times the whole of `embed --predict` on real tables of numbers and categories, whose new rows are repeated.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rtables
from data import CACHE, fashion, spliced_speech, split, split_speech
from harness import (
    EIGENSERVE,
    HERE,
    MOST_FRAMES,
    PAPER,
    ROOT,
    UV,
    Code,
    Run,
    importing,
    in_frame,
    markdown,
    measured,
    refit,
    saved,
    trained,
)
from images import patches, split_vectors
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from texts import split_descriptions, split_words

from eigenserve.arrays import nrmse

ROUNDS = 5
TABLES, NEW_ROWS = ("modeldata/lending_club", "AER/CPS1988", "modeldata/mlc_churn"), 200_000
SETS = {  # the training and test rows, the options of the graph, and the dimensions if they are not the default
    "speech": (lambda: split_speech(100_000, 2000, 0), (), ("--dim", 30)),
    "fashion": (lambda: split(fashion()[0], 60_000, 1200, 0), ("--pca", 64), ()),
    "small": (lambda: split_speech(2000, 400, 0), (), ()),
    "text": (lambda: split_descriptions(20_000, 2000), (), ()),
    "images": (lambda: split_vectors(20_000, 2000), (), ()),
    "spliced": (lambda: spliced_speech(20_000, 2000), (), ()),
    "words": (lambda: split_words(20_000, 2000), (), ()),
    "wide-384": (lambda: split(PCA(384, random_state=0).fit_transform(fashion()[0]), 60_000, 1200, 0), (), ()),
    "wide-784": (lambda: split(fashion()[0], 60_000, 1200, 0), (), ()),
    "large": (lambda: split_speech(MOST_FRAMES, 2000, 0), PAPER, ("--dim", 30)),
    "patches": (lambda: split(patches(3_002_000), 3_000_000, 2000, 0), PAPER, ()),
}


def installed(named: str) -> Code:
    """That code in a folder of its own, with its own entry points and this environment's libraries."""
    shutil.rmtree(target := CACHE / "compared-code", ignore_errors=True)
    source = Path(named).resolve() if Path(named).is_dir() else f"git+{ROOT.as_uri()}@{revision(named)}"
    options = "--quiet", "--no-deps", "--compile-bytecode", "--python", sys.executable, "--target", target
    subprocess.run([UV, "pip", "install", *options, source], check=True)
    return (target,)


def revision(named: str) -> str:
    return subprocess.check_output(["git", "-C", ROOT, "rev-parse", "--verify", named], text=True).strip()


def without_map(code: Code) -> list[str]:
    """The option that leaves out the map, where that code draws one."""
    described = subprocess.check_output([*EIGENSERVE, "train", "--help"], env=importing(code), text=True)
    return ["--no-map"] if "--no-map" in described else []


@contextmanager
def timer(code: Code, bundle: Path, rows: Path, answers: Path) -> Iterator[Any]:
    """A function from an engine and a batch size to µs a row."""
    command = [sys.executable, Path(__file__).parent / "apps/timing.py", bundle, rows, answers]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=importing(code) | {"OPENBLAS_NUM_THREADS": "1"}, **pipes) as process:

        def microseconds(engine: str, size: int) -> float:
            print(engine, size, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        process.stdout.readline()
        yield microseconds


def compare(name: str, other: Code, *, network: bool, truth: bool) -> Iterator[tuple[str, float, float]]:
    """Each figure's name, and its value there and here."""
    rows, options, dim = SETS[name]
    (train, test), sides = rows(), (other, HERE)

    def fit(code: Code) -> tuple[Path, Run]:
        return trained(
            name, train, *options, *dim, *([] if network else ["--no-network", *without_map(code)]), code=code
        )

    bundles, runs = zip(*map(fit, sides), strict=True)
    for figure, field in ("training, s", "seconds"), ("training, CPU s", "cpu_seconds"), ("peak GB", "peak_gb"):
        yield figure, *(getattr(run, field) for run in runs)

    engines, answers = ("nystrom", "auto")[: 1 + network], [CACHE / f"compared-{side}.npz" for side in (0, 1)]
    with ExitStack() as stack:
        path = saved("compared", test)
        timers = [
            stack.enter_context(timer(code, bundle, path, answer))
            for code, bundle, answer in zip(sides, bundles, answers, strict=True)
        ]
        for engine in (*engines, "neighbors"):
            for figure, size in ("in a batch", len(test)), ("one row", 1):
                rounds = [[time(engine, size) for time in timers] for _ in range(ROUNDS)]
                yield f"{engine}, {figure}, µs a row", *np.median(rounds, axis=0)

    placed = [np.load(answer) for answer in answers]
    yield "NRMSE on training rows", *(float(side["returned"]) for side in placed)
    if network:
        yield "the network's NRMSE from Nyström", *(nrmse(side["dnn"], side["nystrom"]) for side in placed)
        yield "its share of auto", *(float(side["share"]) for side in placed)
        yield "its errors over its error bars there, RMS", *(float(side["honesty"]) for side in placed)
    if "--pca" not in options:
        nearest = NearestNeighbors(n_neighbors=10).fit(train).kneighbors(test)[0][:, -1:] * (1 + 1e-4)
        yield "true neighbours missed", *(float(np.mean(side["distances"] > nearest)) for side in placed)
    if truth:
        exact = refit(f"{name}-refit", [train, test], placed[1]["coordinates"].shape[1] + 10, *options)
        truths = [in_frame(exact, side["coordinates"])[len(train) :] for side in placed]
        for engine in engines:
            yield f"{engine}, NRMSE", *(nrmse(side[engine], true) for side, true in zip(placed, truths, strict=True))


def compare_csv(other: Code) -> Iterator[tuple[str, float, float]]:
    known, new, out, sides = (
        CACHE / "compared-known.csv",
        CACHE / "compared-new.csv",
        CACHE / "compared.csv",
        (other, HERE),
    )
    for name in TABLES:
        table, bundles = rtables.load(name), [CACHE / f"compared-table-{side}" for side in (0, 1)]
        table.known.to_csv(known, index=False)
        table.new.sample(NEW_ROWS, replace=True, random_state=0).to_csv(new, index=False)
        for code, bundle in zip(sides, bundles, strict=True):
            measured([*EIGENSERVE, "train", known, "-o", bundle, "--label", table.label], env=importing(code))
        rounds = [
            [
                measured([*EIGENSERVE, "embed", bundle, new, "-o", out, "--predict"], env=importing(code)).seconds
                for code, bundle in zip(sides, bundles, strict=True)
            ]
            for _ in range(3)
        ]
        yield f"{name}, s", *np.median(rounds, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", help="another checkout's folder, or a git revision of this one")
    parser.add_argument("sets", nargs="*", default=["speech", "fashion"])
    parser.add_argument("--no-network", action="store_true", help="only the exact fit and Nyström, which is quicker")
    parser.add_argument("--no-refit", action="store_true", help="leave out the errors on new rows")
    given = parser.parse_args()
    other = installed(given.other)
    for name in given.sets:
        options = {"network": not given.no_network, "truth": not given.no_refit}
        figures = compare_csv(other) if name == "csv" else compare(name, other, **options)
        table = [
            {name: figure, "there": there, "here": here, "there / here": there / here if here else ""}
            for figure, there, here in figures
        ]
        print(f"\n{markdown(table)}", flush=True)


if __name__ == "__main__":
    main()
