"""The training report's verdicts on real tables, and on controls whose columns have nothing to do with one another."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from harness import bundle_of, report
from rtables import tables

from eigenserve.errors import InputError

GRADES = {"good": "no fault", "fair": "with care", "unknown": "cannot tell", "poor": "do not follow"}
COPIES = {
    "noise": (1, 0),
    "noise, exported twice": (2, 0),
    "noise, 2 near copies of each row (± 0.01)": (2, 0.01),
    "noise, 5 near copies (± 0.01)": (5, 0.01),
    "noise, 5 loose copies (± 0.1)": (5, 0.1),
}


def cases() -> Iterator[tuple[str, Any]]:
    random = np.random.default_rng(0)
    for _, table in tables():
        yield "real tables", table
        yield "the same, each column shuffled", pd.DataFrame({name: random.permutation(table[name]) for name in table})
    draws = random.standard_normal, lambda shape: np.sqrt(12) * random.random(shape)
    for (name, (copies, jitter)), draw, width, count in product(COPIES.items(), draws, (2, 3, 5, 20, 200), (100, 500)):
        rows = np.tile(draw((count, width)), (copies, 1))
        yield name, rows + random.normal(0, jitter, rows.shape)


def main() -> None:
    counts = defaultdict(Counter)
    for name, rows in cases():
        try:
            with bundle_of(rows) as bundle:
                written = re.search(r'id="data">(.*?)</script>', (bundle / "report.html").read_text())[1]
        except InputError as error:
            print(f"{name}: one is refused: {error}")
            continue
        counts[name][json.loads(written)["verdict"]["grade"]] += 1
    report(
        "verdicts",
        [{"data": name, **{words: each[grade] for grade, words in GRADES.items()}} for name, each in counts.items()],
    )


if __name__ == "__main__":
    main()
