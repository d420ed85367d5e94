"""Saying why: which column `explain` names and at what cost, and `inverse` against umap-learn's.

python benchmarks/explaining.py [columns] [inverse]
"""

import logging
import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
import rtables
from data import fashion
from harness import best_seconds, report, run_parts
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import scale

from eigenserve import Model
from eigenserve.arrays import rms
from eigenserve_train import GraphEmbedding

ROWS = 100  # of each table's new ones are corrupted in each column
INVERTED = 100  # withheld rows


def corruptions(model: Model, known: pd.DataFrame, new: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series]]:
    for feature, name in enumerate(model.columns):
        if feature in model.schema.categories:
            yield "a new category", name, pd.Series("something else", new.index)
        elif pd.api.types.is_numeric_dtype(known[name]):
            values, deviation = new[name].astype(float), known[name].std()
            yield "× 1,000", name, values * 1000
            yield "÷ 1,000", name, values / 1000
            yield "+ 5 deviations", name, values + 5 * deviation
            yield "another row's value", name, pd.Series(np.roll(values, len(values) // 2), new.index)


def changed(rows: pd.DataFrame, name: str, values: pd.Series) -> pd.DataFrame:
    (rows := rows.copy())[name] = values
    return rows


def columns() -> None:
    """A row counts if it was not flagged before, and is flagged once its column is changed."""
    hits, others, costs = {}, {}, {"a batch": [], "one row": []}
    for at, table in enumerate(map(rtables.load, rtables.names())):
        fitted = GraphEmbedding(network=False, map=True).fit(
            table.known.drop(columns=table.label), table.known[table.label]
        )
        model, new = fitted.model_, table.new.iloc[:: 1 + len(table.new) // ROWS]
        new = new[~model.embed(new, fill_missing=True).outlier]
        for kind, name, values in corruptions(model, table.known, new):
            found = model.explain(changed(new, name, values), fill_missing=True)
            first = [
                each[0].column if each else None
                for each, flagged in zip(found.columns, found.outlier, strict=True)
                if flagged
            ]
            counted = hits if at < rtables.TABLES else others
            counted.setdefault(kind, {}).setdefault(table.name, []).extend(each == name for each in first)
        rows = table.new.astype(object).where(table.new.notna(), None).to_dict("records")
        for size, some in ("a batch", rows), ("one row", rows[:1]):
            ours = best_seconds(lambda m=model, r=some: m.explain(r, fill_missing=True).columns, 9)
            costs[size].append(ours / best_seconds(lambda m=model, r=some: m.neighbors(r, fill_missing=True), 9))
    lines = []
    for kind, tables in hits.items():
        shares = [np.mean(each) for each in tables.values() if len(each) >= 20]
        every = np.concatenate(list(tables.values()))
        line = {"the column is": kind, "rows flagged": len(every), "named first": every.mean()}
        elsewhere = np.concatenate(list(others[kind].values())).mean()
        lines.append(line | {"worst table": min(shares), "in the other tables": elsewhere})
    report("explain", lines)
    report(
        "explain-cost",
        [{"for": size, "median table": np.median(each), "worst table": max(each)} for size, each in costs.items()],
    )


def inverse() -> None:
    """Each tool inverts its own place for withheld rows. The error is a share of the rows' distance from their mean."""
    from umap import UMAP

    sets = {"wine": scale(load_wine().data), "digits": load_digits().data, "Fashion, 5,000": fashion()[0][:5000]}
    table = []
    for name, rows in sets.items():
        rows = np.random.default_rng(0).permutation(rows).astype(np.float32)
        new, known = np.split(rows, [min(INVERTED, len(rows) // 5)])
        model, umap = GraphEmbedding(network=False, map=True).fit(known).model_, UMAP(random_state=0).fit(known)
        places, coordinates, theirs = model.neighbors(new).map, model.embed(new).embeddings, umap.transform(new)
        umap.inverse_transform(theirs[:5])  # it compiles
        start, back = time.perf_counter(), umap.inverse_transform(theirs)
        seconds = time.perf_counter() - start
        found = {
            "from the map": model.inverse(places),
            "from the coordinates": model.inverse(coordinates, "embedding"),
            "umap-learn": back,
        }
        errors = {tool: rms(np.asarray(each) - new) / rms(new - known.mean(axis=0)) for tool, each in found.items()}
        table.append(
            {"data": name, **errors, "times as fast": seconds / best_seconds(lambda m=model, p=places: m.inverse(p))}
        )
    report("inverse", table)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    run_parts(columns, inverse)
