"""What the benchmarks share: cached models, the fidelity protocols, timers and result files."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from data import CACHE, fashion, split, split_speech

from eigenserve import Model

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
EIGENSERVE = [sys.executable, "-m", "eigenserve"]
EXACT_ONLY = "--no-network", "--no-map"
PAPER = "--neighbors", 15
QUICK = *PAPER, "--dim", 30, "--effort", "quick", "--hidden", 160  # one size of network for any count of rows
MOST_FRAMES = 770_000  # leaves some recordings to test on
UV = shutil.which("uv") or Path(sys.executable).with_name("uv")

Code = tuple[Path, ...]
"""The folders that Python imports one version of eigenserve from."""
HERE: Code = ROOT / "service", ROOT / "training"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float  # resident, mapped files included
    cpu_seconds: float
    stages: dict[str, float]  # the seconds that `train` logged for each


def measured(command: Sequence[Any], **options: Any) -> Run:
    """A whole process's wall time, peak memory and CPU time."""
    start, peak, before = time.perf_counter(), 0, os.times()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([str(part) for part in command], stdout=log, stderr=log, **options)
        while process.poll() is None:
            peak = max(peak, high_water(process.pid))
            time.sleep(0.02)
        seconds, after = time.perf_counter() - start, os.times()
        log.seek(0)
        sys.stderr.write(printed := log.read())
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    stages = {name: float(figure) for name, figure in re.findall(r"^(\w+) +([\d.]+) s$", printed, re.MULTILINE)}
    return Run(seconds, peak / 1e9, cpu_seconds, stages)


def high_water(pid: int) -> int:
    """The kernel's own record of a process's peak resident bytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def digest(*parts: Any) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:12]


@cache
def results_of(code: Code = HERE) -> Path:
    """The folder for whatever depends on the code. It is another one as soon as any of that code changes."""
    sources = sorted(path for folder in code for path in folder.rglob("*.py"))
    (results := CACHE / f"code-{digest(*(path.read_bytes() for path in sources))}").mkdir(parents=True, exist_ok=True)
    return results


def importing(code: Code) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, code))}


def saved(name: str, rows: np.ndarray) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    np.save(CACHE / f"{name}.npy", rows)
    return CACHE / f"{name}.npy"


def trained(name: str, rows: np.ndarray, *options: Any, code: Code = HERE) -> tuple[Path, Run]:
    """A bundle made by the real command. All who ask for the same code, rows and options share it, under any name."""
    key, results = digest(rows, *map(str, options)), results_of(code)
    record = next(results.glob(f"*-{key}.json"), results / f"{name}-{key}.json")
    if not record.exists():
        data = saved(record.stem, rows)
        run = measured([*EIGENSERVE, "train", data, "-o", results / record.stem, *options], env=importing(code))
        record.write_text(json.dumps(vars(run)))
        data.unlink()
    return results / record.stem, Run(**json.loads(record.read_text()))


@contextmanager
def bundle_of(rows: Any, **settings: Any) -> Iterator[Path]:
    """With no network and no map, trained in this process."""
    from eigenserve_train.config import Settings
    from eigenserve_train.data.dataset import InMemory
    from eigenserve_train.pipeline import train

    with tempfile.TemporaryDirectory() as folder:
        train(InMemory(rows), Path(folder, "model"), Settings(network=False, map=False, **settings))
        yield Path(folder, "model")


def in_frame(exact: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """`exact` under the affine map that best takes its first rows to `coordinates`."""
    exact = np.column_stack([exact.astype(np.float64), np.ones(len(exact))])
    return exact @ np.linalg.lstsq(exact[: len(coordinates)], coordinates)[0]


def refit(name: str, rows: Sequence[np.ndarray], dim: int, *options: Any) -> np.ndarray:
    """The exact coordinates of all these rows together."""
    return Model.load(trained(name, np.vstack(rows), *options, *EXACT_ONLY, "--dim", dim)[0]).coordinates


def truth(model: Model, name: str, rows: Sequence[np.ndarray], dim: int, *options: Any) -> np.ndarray:
    """Exact coordinates of rows[1], in the model's frame. rows[0] are its training rows; any further are extra."""
    return in_frame(refit(name, rows, dim, *options), model.coordinates)[len(rows[0]) :][: len(rows[1])]


def speech_model(seed: int = 0) -> tuple[Path, Run, np.ndarray, np.ndarray]:
    """The default model of 100,000 frames, with its training and test rows."""
    train, test = split_speech(100_000, 2000, seed)
    return *trained(f"speech-{seed}", train, "--dim", 30), train, test


def fashion_model(seed: int = 0) -> tuple[Path, Run, np.ndarray, np.ndarray]:
    train, test = split(fashion()[0], 60_000, 1200, seed)
    return *trained(f"fashion-{seed}", train, "--pca", 64), train, test


def quick_model() -> tuple[Path, Run, np.ndarray, np.ndarray]:
    """Nearly all the frames, with the paper's settings."""
    train, test = split_speech(MOST_FRAMES, 2000, 0)
    return *trained("quick", train, *QUICK), train, test


def run_parts(*parts: Callable[[], None]) -> None:
    """Run those that the command line names, or all."""
    named = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or named:
        named[name]()


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def microseconds(place: Callable[[np.ndarray], object], rows: np.ndarray, batch: int = 256) -> float:
    """For each row: the mean over batches of new rows after one to warm up, for at least four batches and a second."""
    place(rows[-batch:])
    start, done = time.perf_counter(), 0
    while done < 4 or time.perf_counter() - start < 1:
        place(rows[batch * (done % (len(rows) // batch)) :][:batch])
        done += 1
    return 1e6 * (time.perf_counter() - start) / (done * batch)


def medians(runs: list[dict[str, Any]]) -> dict[str, float]:
    return {name: float(np.median([run[name] for run in runs])) for name in runs[0]}


def markdown(rows: Sequence[dict[str, Any]]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, (float, np.floating)):
            return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, (int, np.integer)) else str(value)

    names = list(dict.fromkeys(column for row in rows for column in row))
    lines = [names, ["---"] * len(names), *([cell(row.get(column, "")) for column in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def report(name: str, rows: Sequence[dict[str, Any]]) -> None:
    """Print a Markdown table, and put it in place of the one that the docs or the README hold under this name."""
    table = markdown(rows)
    print(f"\n{name}\n{table}", flush=True)
    (results_of() / f"table-{name}.json").write_text(json.dumps(rows, default=lambda number: number.item()))
    opening, closing = f"<!-- table: {name} -->\n", "<!-- end -->"
    for page in ROOT / "README.md", *DOCS.glob("*.md"):
        before, found, after = page.read_text().partition(opening)
        if found:
            page.write_text(f"{before}{opening}{table}\n{after[after.index(closing) :]}")


def reported(name: str, script: str, part: str) -> list[dict[str, Any]]:
    """The rows of a table, which that part of a script measures first unless it has done so for this code."""
    if not (path := results_of() / f"table-{name}.json").exists():
        subprocess.run([sys.executable, Path(__file__).with_name(script), part], check=True)
    return json.loads(path.read_text())


@contextmanager
def figure(name: str, size: tuple[float, float]) -> Iterator[Any]:
    """A matplotlib figure that is saved among the docs' images."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9}):
        yield (drawing := Figure(size, layout="constrained"))
        (DOCS / "images").mkdir(exist_ok=True)
        drawing.savefig(DOCS / "images" / f"{name}.png", dpi=120)


def environment(name: str, *packages: str) -> Path:
    """The Python of a separate environment, for a peer whose pins clash with ours."""
    python = CACHE / f"env-{name}/bin/python"
    if not (python.parent / "ready").exists():
        subprocess.run([UV, "venv", "--quiet", "--clear", "--python", sys.executable, python.parent.parent], check=True)
        subprocess.run(
            [UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *packages], check=True
        )
        (python.parent / "ready").touch()
    return python
