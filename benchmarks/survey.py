"""Real tables that nobody chose, each taken from a raw file to a served model and checked for faults.

python benchmarks/survey.py                  the first 80 tables, and their summary in the docs
python benchmarks/survey.py --supervised     the same with that flag, beside the run without it
python benchmarks/survey.py --others         the rest of those that pass the rule, to check a fix on fresh tables
python benchmarks/survey.py MASS/Boston --train='--effort quick'
"""

import argparse
import io
import json
import tempfile
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rtables
import servers
import sklearn
from data import CACHE
from harness import digest, report, results_of
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from eigenserve import Model
from eigenserve.cli.main import application

MOST_FLAGGED = 0.05  # of the genuine rows
DEVIATIONS, WILD_ROWS = 20, 20  # how far past its range each column is set, and in how many rows
LEAST_DISTINCT = (
    0.9  # positions for each distinct row; two rows with the same edges do share one in the exact embedding
)
SCORE_GAP = 0.15  # between the stated label score and the real one
ROUNDING = 1e-3  # of the spread, between the answers of two interfaces
LABEL_COLUMN = 1  # of the output, after the id
FAR_BEHIND = 0.05  # the better peer's score


def eigenserve(*words: Any) -> None:
    """The command line in this process, which spares each table two start-ups."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        application()([str(word) for word in words], standalone_mode=False)


def examine(table: rtables.Table, folder: Path, options: Sequence[str]) -> dict[str, Any]:
    known, new, bundle, out = (folder / name for name in ("known.csv", "new.csv", "model", "out.csv"))
    table.known.to_csv(known, index=False)
    table.new.to_csv(new, index=False)
    eigenserve("train", known, "-o", bundle, "--label", table.label, *options)
    # A quarter of a table may have a gap in a column where the rest has none.
    eigenserve("embed", bundle, new, "-o", out, "--predict", "--fill-missing")
    model, written = Model.load(bundle), pd.read_csv(out, dtype={"predicted": str, LABEL_COLUMN: str})
    if len(written) != len(table.new) or written.filter(like="dim_").isna().any(axis=None):
        return {"faults": ["not every row came back"]}

    figures = {"flagged": written.outlier.mean(), **scores(table, model, written)}
    faults = [*disagreements(table, model, bundle, written), *unflagged_columns(table, model)]
    if figures["flagged"] > MOST_FLAGGED:
        faults.append(f"{figures['flagged']:.0%} of the genuine rows are flagged")
    positions, distinct = len(np.unique(model.coordinates, axis=0)), model.manifest.distinct_rows
    if positions < LEAST_DISTINCT * distinct:
        faults.append(f"{distinct} distinct rows have {positions} positions")
    if not abs(figures["stated"] - figures["real"]) <= SCORE_GAP:
        faults.append(f"the label score is stated as {figures['stated']:.2f} and is {figures['real']:.2f}")
    if not model.has_network and "--no-network" not in options:
        faults.append("the network was left out")
    return figures | {"withheld": model.manifest.fidelity["withheld"], "faults": faults}


def disagreements(table: rtables.Table, model: Model, bundle: Path, written: pd.DataFrame) -> Iterator[str]:
    answer = model.embed(table.new, fill_missing=True)
    body = f'{{"fill_missing": true, "inputs": {json.dumps(records(table.new))}}}'.encode()
    with servers.eigenserve(bundle) as server, urllib.request.urlopen(f"{server.url}/embed", body) as reply:
        served = json.load(reply)
    answers = {"pandas": (answer.embeddings, answer.outlier), "HTTP": (served["embeddings"], served["outlier"])}
    for interface, (embeddings, outlier) in answers.items():
        apart = np.linalg.norm(written.filter(like="dim_").to_numpy() - embeddings, axis=1).max() / model.spread
        if apart > ROUNDING or not np.array_equal(written.outlier, outlier):
            yield f"{interface} and the file give different answers"


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def unflagged_columns(table: rtables.Table, model: Model) -> Iterator[str]:
    numbers = [name for name in table.known.select_dtypes("number") if name in model.columns]
    for name in (name for name in numbers if table.known[name].std() > 0):
        wild = table.new[:WILD_ROWS].assign(**{name: table.known[name].max() + DEVIATIONS * table.known[name].std()})
        if not model.embed(wild, fill_missing=True).outlier.all():
            yield f"{name} is not flagged {DEVIATIONS} deviations past its range"


def scores(table: rtables.Table, model: Model, written: pd.DataFrame) -> dict[str, Any]:
    """Accuracy, or R² for a measurement. A flagged row has no prediction: it is wrong, or gets the mean."""
    measured, labelled = model.catalog.labels.measured, table.new[table.label].notna().to_numpy()
    if measured:
        predicted = written.predicted.astype(float).fillna(table.known[table.label].mean())
        real = r2_score(table.new[table.label][labelled], predicted[labelled])
        held = table.new[table.label].between(written.low.to_numpy(), written.high.to_numpy())
        coverage = {"coverage": held[labelled].mean()}
    else:
        real = np.mean((written.iloc[:, LABEL_COLUMN] == written.predicted)[labelled])
        coverage = {}
    stated = model.manifest.fidelity.get("label_r2" if measured else "label_accuracy", {})
    return coverage | {
        "new rows": int(labelled.sum()),
        "form": model.manifest.fidelity.get("distance", {}).get("form"),
        "score": "R²" if measured else "accuracy",
        "stated": stated.get("single_rows", stated).get("input", np.nan),  # the new rows are of the known groups
        "real": real,
        "peer": best_peer(table, list(model.columns), measured=measured),
    }


def best_peer(table: rtables.Table, columns: list[str], *, measured: bool) -> float:
    """The better of a linear model and histogram boosting, on the columns that eigenserve used."""
    known, new = (rows.dropna(subset=table.label) for rows in (table.known, table.new))
    texts = {name: str for name in columns if not pd.api.types.is_numeric_dtype(known[name])}
    types = dict.fromkeys(columns, float) | texts
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(texts)),
    )
    seen, unseen = encode.fit_transform(known[columns].astype(types)), encode.transform(new[columns].astype(types))
    if measured:
        peers, score, kind = (RidgeCV(), HistGradientBoostingRegressor(random_state=0)), r2_score, float
    else:
        peers = LogisticRegression(max_iter=1000), HistGradientBoostingClassifier(early_stopping=False, random_state=0)
        score, kind = accuracy_score, str
    labels, truth = known[table.label].astype(kind), new[table.label].astype(kind)
    if not (cached := CACHE / f"peer-{digest(table.name, seen, unseen, measured, sklearn.__version__)}.json").exists():
        with threadpool_limits(1):  # on tables this small, more threads only wait for each other
            cached.write_text(json.dumps(max(score(truth, peer.fit(seen, labels).predict(unseen)) for peer in peers)))
    return json.loads(cached.read_text())


def survey(names: Sequence[str], options: Sequence[str]) -> list[dict[str, Any]]:
    CACHE.mkdir(parents=True, exist_ok=True)
    results = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            try:
                result = examine(rtables.load(name), Path(folder), options)
            except Exception as error:  # whatever stops one table is that table's fault
                result = {"faults": [f"{type(error).__name__}: {error}"]}
        results.append({"table": name} | result)
        print(json.dumps(results[-1], ensure_ascii=False), flush=True)
    return results


def summary(results: list[dict[str, Any]]) -> dict[str, Any]:
    scored = pd.DataFrame(results).dropna(subset="real")
    behind = scored.peer - scored.real
    return {
        "tables": len(results),
        "with a fault": sum(bool(result["faults"]) for result in results),
        "genuine rows flagged, mean": f"{scored.flagged.mean():.1%}",
        "stated score's distance from the real one, median": (scored.stated - scored.real).abs().median(),
        "score behind the better peer, median": behind.median(),
        f"tables over {FAR_BEHIND} behind": int((behind > FAR_BEHIND).sum()),
        "intervals' coverage, median": scored.coverage.median(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--others", action="store_true")
    parser.add_argument("--supervised", action="store_true")
    parser.add_argument("--train", default="", help="more options for `eigenserve train`")
    asked, names = parser.parse_args(), rtables.names()
    tables = asked.tables or (names[rtables.TABLES :] if asked.others else names[: rtables.TABLES])
    results = survey(tables, asked.train.split() + ["--supervised"] * asked.supervised)
    if not (asked.tables or asked.train):
        name = "survey-others" if asked.others else "survey"  # only the first 80 have a place in the docs
        figures, plain = summary(results), results_of() / f"{name}.json"
        if not asked.supervised:
            plain.write_text(json.dumps(results))
        elif plain.exists():
            losses = pd.DataFrame(json.loads(plain.read_text())).real - pd.DataFrame(results).real
            figures[f"over {FAR_BEHIND} worse than without the flag"] = int((losses > FAR_BEHIND).sum())
        report(name + "-supervised" * asked.supervised, [figures])


if __name__ == "__main__":
    main()
