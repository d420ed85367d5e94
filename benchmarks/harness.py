"""What the benchmarks share: cached models, the fidelity protocols, timers and result files."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from data import CACHE, fashion, speech, split

from eigenserve import Model

DOCS = Path(__file__).parent.parent / "docs"
EIGENSERVE = [sys.executable, "-m", "eigenserve"]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float  # resident, mapped files included


def measured(command: Sequence[Any], **options: Any) -> Run:
    """A whole process's wall time and peak memory."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(part) for part in command], stdout=sys.stderr, **options)
    while process.poll() is None:
        peak = max(peak, high_water(process.pid))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, [str(part) for part in command])
    return Run(time.perf_counter() - start, peak / 1e9)


def high_water(pid: int) -> int:
    """The kernel's own record of a process's peak resident bytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def saved(name: str, rows: np.ndarray) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    np.save(CACHE / f"{name}.npy", rows)
    return CACHE / f"{name}.npy"


def trained(name: str, rows: np.ndarray, *options: Any) -> tuple[Path, Run]:
    """A bundle made by the real command. It is kept under its name: empty the cache after changing the code."""
    bundle, record = CACHE / name, CACHE / f"{name}.json"
    if not record.exists():
        data = saved(name, rows)
        record.write_text(json.dumps(vars(measured([*EIGENSERVE, "train", data, "-o", bundle, *options]))))
        data.unlink()
    return bundle, Run(**json.loads(record.read_text()))


def truth(model: Model, name: str, rows: Sequence[np.ndarray], dim: int, *options: Any) -> np.ndarray:
    """Exact coordinates of rows[1], in the model's frame. rows[0] are its training rows; any further are extra."""
    exact = Model.load(trained(name, np.vstack(rows), "--no-network", *options, "--dim", dim)[0]).coordinates
    exact, train = np.column_stack([exact.astype(np.float64), np.ones(len(exact))]), len(rows[0])
    return exact[train : train + len(rows[1])] @ np.linalg.lstsq(exact[:train], model.coordinates)[0]


def speech_model(seed: int = 0) -> tuple[Path, Run, np.ndarray, np.ndarray]:
    """The default model of 100,000 frames, with its training and test rows."""
    train, test = split(speech(), 100_000, 2000, seed)
    return *trained(f"speech-{seed}", train, "--dim", 30), train, test


def fashion_model(seed: int = 0) -> tuple[Path, Run, np.ndarray, np.ndarray]:
    train, test = split(fashion()[0], 60_000, 1200, seed)
    return *trained(f"fashion-{seed}", train, "--pca", 64), train, test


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


def medians(runs: list[dict[str, Any]]) -> dict[str, float]:
    return {name: float(np.median([run[name] for run in runs])) for name in runs[0]}


def report(name: str, rows: Sequence[dict[str, Any]]) -> None:
    """Print a Markdown table, and put it in place of the one that the docs hold under this name."""

    def cell(value: Any) -> str:
        if isinstance(value, (float, np.floating)):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, (int, np.integer)) else str(value)

    names = list(dict.fromkeys(column for row in rows for column in row))
    lines = [names, ["---"] * len(names), *([cell(row.get(column, "")) for column in names] for row in rows)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    print(f"\n{name}\n{table}", flush=True)
    (CACHE / f"{name}.md").write_text(table)
    opening, closing = f"<!-- table: {name} -->\n", "\n<!-- end -->"
    for page in DOCS.glob("*.md"):
        before, found, after = page.read_text().partition(opening)
        if found:
            page.write_text(before + opening + table + after[after.index(closing) :])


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
    python, uv = CACHE / f"env-{name}/bin/python", shutil.which("uv") or Path(sys.executable).with_name("uv")
    if not (python.parent / "ready").exists():
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, python.parent.parent], check=True)
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *packages], check=True
        )
        (python.parent / "ready").touch()
    return python
