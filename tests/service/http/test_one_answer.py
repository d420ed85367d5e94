"""One raw row gets one answer, whatever it was saved as and whichever door it comes through."""

import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from eigenserve.bulk.embedding import Job, embed_files
from reading import inferred
from support import close, fit

COUNT = 60
COLUMNS = {
    "mass": lambda random: random.normal(40, 9, COUNT).round(2),
    "tiny": lambda random: np.array([float(f"{value:.4e}") for value in random.normal(0, 1e-6, COUNT)]),
    "doors": lambda random: random.integers(-3, 9, COUNT),
    "flag": lambda random: random.random(COUNT) < 0.5,
    "price": lambda random: [f"${value:,.2f}" for value in random.uniform(500, 3000, COUNT)],
    "rate": lambda random: [f"{value:.1f}%" for value in random.uniform(0, 9, COUNT)],
    "heat": lambda random: np.where(np.arange(COUNT) % 9 == 0, -999, random.normal(20, 4, COUNT).round(1)),
    "bore": lambda random: ["?" if at % 11 == 0 else f"{random.uniform(2, 4):.2f}" for at in range(COUNT)],
    "colour": lambda random: random.choice(["red, dry", 'a "5"; b', "Grün"], COUNT),
    "postcode": lambda random: random.choice(["01234", "02139", "94110"], COUNT),
    "genotype": lambda random: random.choice(["AA", "Aa", "aa"], COUNT),
    "region": lambda random: random.choice(["EU", "NA", "APAC"], COUNT),
    "release": lambda random: random.choice(["1.0", "1.1", "1.10", "beta"], COUNT),
}
SAVERS = {
    "plain.csv": partial(pd.DataFrame.to_csv, index=False),
    "german.csv": partial(pd.DataFrame.to_csv, index=False, sep=";", decimal=",", encoding="utf-8-sig"),
    "indexed.tsv": partial(pd.DataFrame.to_csv, sep="\t", lineterminator="\r\n"),
    "quoted.csv.gz": partial(pd.DataFrame.to_csv, index=False, quoting=1, na_rep="n/a"),
    "sheet.xlsx": partial(pd.DataFrame.to_excel, index=False, startrow=1, engine="xlsxwriter"),
    "lines.jsonl": partial(pd.DataFrame.to_json, orient="records", lines=True, double_precision=15),
    "table.parquet": pd.DataFrame.to_parquet,
}


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 999)))
    names = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=7, unique=True))
    table = pd.DataFrame({"size": random.normal(size=COUNT).round(4)} | {name: COLUMNS[name](random) for name in names})
    for name in draw(st.sets(st.sampled_from(names), max_size=2)):
        table[name] = table[name].convert_dtypes().mask(random.random(COUNT) < 0.1)
    return table


@settings(max_examples=12, phases=[Phase.generate])  # shrinking would take minutes of fits
@given(tables())
def test_every_format_and_door_gives_one_answer(inside, tmp_path_factory, table):
    folder, model = tmp_path_factory.mktemp("formats"), fit(table, dim=2, neighbors=8)
    wanted = model.embed(table)
    assert model.columns == list(table)
    marked = table.isna() | table.astype(object).isin([-999, "?"])
    assert wanted.filled.tolist() == marked.sum(axis=1).tolist()
    close(wanted.embeddings, model.coordinates, 0.02)

    for name, save in SAVERS.items():
        save(table, folder / name)
        embed_files(model, [folder / name], folder / "out.npy", Job())
        close(np.load(folder / "out.npy"), wanted.embeddings, 1e-4)
        again = inferred(folder / name)
        assert [each for each in again.roles if each["columns"] != [""]] == model.manifest.column_roles, name
        assert np.allclose(again.encoding.spreads, model.encoder.encoding.spreads), name

    records = json.loads(table.to_json(orient="records", double_precision=15))
    reread = pd.read_csv(folder / "plain.csv", keep_default_na=False, na_values=[""])
    for rows in reread, pl.DataFrame(records, infer_schema_length=None), pa.RecordBatch.from_pandas(table), records:
        close(model.embed(rows).embeddings, wanted.embeddings, 1e-4)
    inside.service.swap(model)
    vectors = [list(record.values()) for record in records]
    for inputs in [records, vectors] if model.schema.takes_text else [records]:
        close(inside.client.post("/embed", json={"inputs": inputs}).json()["embeddings"], wanted.embeddings, 1e-4)


def test_a_changed_cell_would_show():
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: COLUMNS[name](random) for name in ("mass", "genotype")})
    model = fit(table, dim=2, neighbors=8)
    with pytest.raises(AssertionError):
        close(model.embed(table.replace({"Aa": "aa"})).embeddings, model.embed(table).embeddings, 1e-4)
