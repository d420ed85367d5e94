"""How often the test for shift raises a false alarm, and how often it finds a real change.

python benchmarks/shift.py [vectors] [real_tables]
"""

from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
from data import fashion, recordings, speech, split, split_groups, split_speech
from error_bars import SPLITS, text
from harness import bundle_of, report, run_parts
from rtables import tables

from eigenserve import Model
from eigenserve.errors import InputError

SAMPLE, SAMPLES = 500, 20  # rows in a sample, and samples from each split
MORE_SPLITS = range(40, 60)  # of the text, where one family of packages can decide a whole split
CHANGES = {
    "genuine": np.asarray,
    "× 0.8": partial(np.multiply, 0.8),
    "columns shifted by one": partial(np.roll, shift=1, axis=1),
}


def model_of(rows: np.ndarray | pd.DataFrame, **settings: int) -> Model:
    with bundle_of(rows, **settings) as bundle:
        return Model.load(bundle)


def counted(found: list[bool]) -> str:
    return f"{sum(found)} of {len(found)}"


def vectors() -> None:
    found = defaultdict(lambda: defaultdict(list))

    def test(name: str, model: Model, samples: list[np.ndarray]) -> None:
        for kind, change in CHANGES.items():
            found[kind][name] += [model.shift(change(rows)).shifted for rows in samples]

    def drawn(rows: np.ndarray, seed: int, count: int = SAMPLES) -> list[np.ndarray]:
        random = np.random.default_rng(seed)
        return [random.choice(rows, SAMPLE, replace=False) for _ in range(count)]

    for seed in SPLITS:
        known, new = split_speech(100_000, 20_000, seed)
        test("speech", model := model_of(known), drawn(new, seed))
        others = np.sort(split_groups(recordings(), 100_000, len(speech()), seed)[1])
        starts = np.random.default_rng(seed).integers(len(others) - SAMPLE, size=SAMPLES)
        test("speech, consecutive rows", model, [speech()[others[start : start + SAMPLE]] for start in starts])
        known, new = split(fashion()[0], 20_000, 10_000, seed)
        test("Fashion", model_of(known, pca=64), drawn(new, seed))
        known, new = text(seed)
        test("text", model_of(known), drawn(new, seed))
    for seed in MORE_SPLITS:
        known, new = text(seed)
        test(f"text, {len(MORE_SPLITS)} more splits", model_of(known), drawn(new, seed, 3))
    report("shift", [{"rows": kind, **{name: counted(each[name]) for name in each}} for kind, each in found.items()])


def real_tables() -> None:
    """A random quarter of each table is new. One random numeric column of it is then changed."""
    found = defaultdict(lambda: defaultdict(list))
    for name, table in tables():
        random = np.random.default_rng(0)
        is_new = random.random(len(table)) < 0.25
        try:
            model, new = model_of(table[~is_new]), table[is_new]
        except InputError as error:
            print(f"{name} is refused: {error}")
            continue
        column = model.columns[random.choice(model.encoder.encoding.numbers)]
        values = new[column].astype(float)
        changed = {
            "genuine": values,
            "a column ÷ 1,000": values / 1000,
            "a column + 1 standard deviation": values + values.std(),
            "a column + 0.5": values + values.std() / 2,
            "gaps in 30% of a column": values.mask(random.random(len(new)) < 0.3),
        }
        for kind, cells in changed.items():
            rows = new.assign(**{column: cells})
            shuffled = rows.sample(frac=1, random_state=0)
            for order, sample in {"in their order": rows, "shuffled": shuffled, "30 of them": shuffled[:30]}.items():
                found[kind][order].append(model.shift(sample, fill_missing=True).shifted)
    report(
        "shift-tables",
        [{"new rows": kind, **{order: counted(each[order]) for order in each}} for kind, each in found.items()],
    )


if __name__ == "__main__":
    run_parts(vectors, real_tables)
