"""Whether error bars, p-values and outlier flags hold on new groups of rows.

python benchmarks/error_bars.py [bars] [off_the_data] [novel] [faults]

Every model has default settings and no --group. Figures are medians over the splits, and none is a timing.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from data import fashion, split, split_groups, split_speech
from harness import EXACT_ONLY, medians, report, run_parts, trained
from scipy.signal import lfilter
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.neighbors import NearestNeighbors
from texts import descriptions

from eigenserve import Model
from eigenserve.arrays import rms
from eigenserve.results import FALSE_ALARMS
from eigenserve_train.output.evaluation import row_errors

SPLITS = (0, 1, 2)
NETWORKS = {"speech, 100,000 rows": 1, "speech, 40,000 rows": 1}
"""To save time, only so many splits of these get a network. P-values do not depend on it."""
LEVELS = (0.01, 0.05, 0.2)
Split = tuple[np.ndarray, np.ndarray]


def digits(count: int, seed: int) -> Split:
    return split(load_digits().data, count, 2000, seed)


def near_copies(seed: int, *, shuffled: bool) -> Split:
    (known, new), random = digits(800, seed), np.random.default_rng(seed)
    rows = np.repeat(known, 5, axis=0) + random.normal(0, 0.01, (4000, 64))
    return random.permutation(rows) if shuffled else rows, new


def text(seed: int) -> Split:
    """Split by source package, whose binary packages have nearly one description. In apt's order."""
    known, new = split_groups(descriptions()["source"], 4000, 2000, seed)
    return descriptions()["vectors"][known], descriptions()["vectors"][new]


def slow_process(seed: int, memory: float = 0.99) -> Split:
    """Two runs of one autoregressive process in 20 columns."""
    noise = np.random.default_rng(seed).normal(size=(2, 101_000, 20))
    runs = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)[:, 1000:] * np.linspace(3, 0.5, 20)
    return runs[0, :8000], runs[1, ::50]


SETS: dict[str, tuple[Callable[[int], Split], tuple]] = {
    "speech, 100,000 rows": (partial(split_speech, 100_000, 20_000), ("--dim", 30)),
    "speech, 40,000 rows": (partial(split_speech, 40_000, 20_000), ("--dim", 30)),
    "near copies, in order": (partial(near_copies, shuffled=False), ()),
    "near copies, shuffled": (partial(near_copies, shuffled=True), ()),
    "text, 4,000 rows": (text, ()),
    "digits, 500 rows": (partial(digits, 500), ()),
    "digits, 1,500 rows": (partial(digits, 1500), ()),
    "a slow process": (slow_process, EXACT_ONLY),
    "Fashion, 20,000 rows": (lambda seed: split(fashion()[0], 20_000, 10_000, seed), ("--pca", 64, *EXACT_ONLY)),
}


def fitted(rows: np.ndarray, *options: object) -> Model:
    return Model.load(trained("error-bars", rows, "--no-map", *options)[0])


@cache
def model_of(name: str, seed: int) -> tuple[Model, np.ndarray, np.ndarray]:
    rows, options = SETS[name]
    known, new = rows(seed)
    return fitted(known, *options, *(() if seed < NETWORKS.get(name, len(SPLITS)) else EXACT_ONLY)), known, new


def served(model: Model, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The real and the stated errors of the rows that `auto` gives to the network."""
    answer = model.embed(rows)
    errors = row_errors(answer.embeddings, model.embed(rows, "nystrom").embeddings, model.spread)
    return errors[answer.engines == "dnn"], answer.expected_error[answer.engines == "dnn"]


def percent(shares: dict[str, float]) -> dict[str, str]:
    return {name: f"{share:.1%}" for name, share in shares.items()}


def bars() -> None:
    errors, levels = [], []
    for name in SETS:
        runs, shares = [], []
        for seed in SPLITS:
            model, _, new = model_of(name, seed)
            p_value = model.embed(new).p_value
            shares.append({f"p ≤ {level}": np.mean(p_value <= level) for level in LEVELS})
            if model.has_network:
                real, stated = served(model, new)
                runs.append({"share": len(real) / len(new), "stated": rms(stated), "ratio": rms(real) / rms(stated)})
        levels.append({"reference": name, **percent(medians(shares))})
        if runs:
            middle, ratios = medians(runs), sorted(run["ratio"] for run in runs)
            errors.append(
                {
                    "reference": name,
                    "splits": len(runs),
                    "new rows given to the network": f"{middle['share']:.0%}",
                    "stated error": middle["stated"],
                    "real / stated": f"{middle['ratio']:.2f}",
                    "range": f"{ratios[0]:.2f} to {ratios[-1]:.2f}",
                }
            )
    report("error-bars", errors)
    report("p-values", levels)


def off_the_data() -> None:
    """Rows between the turns of a Swiss roll, which lie 2π apart."""
    table = []
    for off in 0.5, 1, 1.5, 2, 3:
        runs = []
        for seed in SPLITS:
            model = fitted(make_swiss_roll(3000, noise=0.05, random_state=seed)[0])
            angle, height = np.random.default_rng(seed).uniform([1.5 * np.pi, 0], [2.5 * np.pi, 21], (2000, 2)).T
            rows = np.column_stack([(angle + off) * np.cos(angle), height, (angle + off) * np.sin(angle)])
            answer = model.embed(rows, "dnn")
            errors = row_errors(answer.embeddings, model.embed(rows, "nystrom").embeddings, model.spread)
            missed = ~answer.outlier & (errors > 4 * answer.expected_error)
            runs.append({"flagged": answer.outlier.mean(), "unflagged, and out by over four error bars": missed.mean()})
        table.append({"distance from the roll": off, **percent(medians(runs))})
    report("off-the-data", table)


def flagged(known: np.ndarray, genuine: np.ndarray, strange: list[np.ndarray], *options: object) -> np.ndarray:
    """(len(strange), 2): the shares flagged by `p_value` and by the nearest row, at 1% of the genuine rows each."""
    model, search = fitted(known, *options, *EXACT_ONLY), NearestNeighbors(n_neighbors=1).fit(known)
    scores = (lambda rows: -model.embed(rows).p_value), (lambda rows: search.kneighbors(rows)[0])
    limits = [np.quantile(score(genuine), 1 - FALSE_ALARMS) for score in scores]
    return np.array([[np.mean(f(rows) > limit) for f, limit in zip(scores, limits, strict=True)] for rows in strange])


def novel() -> None:
    """Each class is left out in turn, with a split of its own. Figures are means over the classes."""
    texts, images, written = descriptions(), fashion(), load_digits(return_X_y=True)
    sections = "games", "fonts", "gnu-r", "sound", "haskell", "mail"
    sets = {
        "a digit": (*written, np.arange(len(written[0])), 1400, range(10), ()),
        "a Fashion class, 20,000 rows": (*images, np.arange(70_000), 20_000, range(10), ("--pca", 64)),
        "a section of the text": (texts["vectors"], texts["section"], texts["source"], 4000, sections, ()),
    }
    shares = {}
    for name, (rows, labels, groups, count, classes, options) in sets.items():
        runs = []
        for seed, lacking in enumerate(classes):
            known, genuine = (rows[ids[labels[ids] != lacking]] for ids in split_groups(groups, count, 4000, seed))
            runs.append(flagged(known, genuine, [rows[labels == lacking][:1000]], *options)[0])
        shares[name] = np.mean(runs, axis=0)
    foreign = np.median([flagged(*text(seed), [texts["de"], texts["ru"]]) for seed in SPLITS], axis=0)
    shares |= {"German text": foreign[0], "Russian text": foreign[1]}
    report(
        "novel",
        [
            {"left out": name, **percent({"p_value": ours, "nearest row": plain}), "ratio": f"{ours / plain:.2f}"}
            for name, (ours, plain) in shares.items()
        ],
    )


def broken(known: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    return {
        "genuine": rows,
        "uniform noise": random.uniform(known.min(axis=0), known.max(axis=0), rows.shape),
        "Gaussian noise": random.normal(known.mean(axis=0), known.std(axis=0), rows.shape),
        **{f"× {factor}": rows * factor for factor in (3, 2, 0.8, 0.5, 0.1)},
        "sign flipped": -rows,
        "columns shuffled": rows[:, random.permutation(rows.shape[1])],
        "columns reversed": rows[:, ::-1],
        "columns shifted by one": np.roll(rows, 1, axis=1),
    }


def faults() -> None:
    """Rows from a broken pipeline that are flagged."""
    names = {"speech": "speech, 100,000 rows", "Fashion": "Fashion, 20,000 rows", "text": "text, 4,000 rows"}
    flags = {}
    for short, name in names.items():
        runs = []
        for seed in SPLITS:
            (model, known, new), random = model_of(name, seed), np.random.default_rng(seed)
            kinds = broken(known, new[:2000], random)
            runs.append({kind: model.embed(rows).outlier.mean() for kind, rows in kinds.items()})
        flags[short] = percent(medians(runs))
    report("outliers", [{"rows": kind, **{name: flags[name][kind] for name in flags}} for kind in flags["speech"]])


if __name__ == "__main__":
    run_parts(bars, off_the_data, novel, faults)
