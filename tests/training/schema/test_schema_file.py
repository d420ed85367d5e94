"""`eigenserve schema`, and `train --schema`."""

import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve_train import GraphEmbedding
from reading import inferred
from support import close, command, fit

QUICK = "--no-network", "--no-map", "--dim", 2
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "part no.": [f"P{at}" for at in range(200)],
        "price": [f"${value:,.2f}" for value in RANDOM.uniform(500, 3000, 200)],
        "heat": np.where(np.arange(200) % 20 == 0, -999, RANDOM.normal(20, 4, 200).round(1)),
        "doors": RANDOM.choice([2, 3, 5], 200),
        "region": RANDOM.choice(["EU", "NA"], 200),
        "made": pd.date_range("2024-01-01", periods=200).strftime("%Y-%m-%d"),
        "grade": RANDOM.choice(3, 200),
    }
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    TABLE.to_csv(folder / "rows.csv", index=False)
    command("schema", folder / "rows.csv", "--label", "grade", "-o", folder / "schema.toml")
    return folder


def edited(folder, changes):
    columns = tomllib.loads((folder / "schema.toml").read_text())["columns"]
    columns |= {name: columns.get(name, {}) | keys for name, keys in changes.items()}
    (folder / "edited.toml").write_text(tomli_w.dumps({"columns": columns}))
    return folder / "edited.toml"


def test_the_file_says_what_train_decides_and_gives_the_same_model(folder):
    columns = tomllib.loads((folder / "schema.toml").read_text())["columns"]
    assert list(columns) == list(TABLE)
    assert [keys["role"] for keys in columns.values()] == ["id", *["feature"] * 4, "ignore", "label"]
    assert (columns["price"]["format"], columns["heat"]["gaps"]) == ("$1,234.5", ["-999"])
    assert (columns["region"]["categories"], columns["grade"]["type"]) == (["EU", "NA"], "category")
    command("train", folder / "rows.csv", "-o", folder / "plain", *QUICK, "--label", "grade")
    command("train", folder / "rows.csv", "-o", folder / "told", *QUICK, "--schema", folder / "schema.toml")
    assert Model.load(folder / "told").id == Model.load(folder / "plain").id


def test_edits_decide_the_distances(folder):
    changes = {
        "price": {"scale": 100},
        "heat": {"gaps": [], "scale": "standard"},
        "doors": {"type": "category", "scale": 0.5},
        "region": {"role": "ignore"},
    }
    model = GraphEmbedding(2, network=False, schema=edited(folder, changes)).fit(TABLE).model_
    prices, doors = TABLE["price"].replace("[$,]", "", regex=True).astype(float), TABLE["doors"].to_numpy()
    numbers = np.column_stack([prices / 100, TABLE["heat"] / TABLE["heat"].std(ddof=0)])
    distances = np.sqrt(cdist(numbers, numbers, "sqeuclidean") + 4 * (doors[:, None] != doors))
    close(model.neighbors(TABLE, 20).distances, np.sort(distances)[:, :20], 1e-4)


def test_options_overrule_the_file(folder):
    found = inferred(folder / "rows.csv", folder / "schema.toml", label="doors", ignore=["heat"])
    assert (found.schema.columns, found.labels.measured) == (["price", "region"], False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"price": {"rol": "id"}}, "column 'price': there is no key 'rol'"),
        ({"price": {"scale": "standrad"}}, "its scale cannot be 'standrad'; choose"),
        ({"price": {"scale": -1}}, "its scale cannot be"),
        ({"price": {"format": "#,##0"}}, "its format cannot be"),
        ({"price": {"role": "id"}}, "both have the role id"),
        ({"weight": {"role": "feature"}}, "missing column 'weight'"),
        ({"region": {"categories": ["NA"]}}, "'EU' is not among the schema's categories"),
        ({"region": {"type": "number"}}, "column 'region': 'EU' is not a number"),
    ],
)
def test_a_mistake_in_the_file_is_named(folder, changes, message):
    with pytest.raises(InputError, match=message):
        inferred(folder / "rows.csv", edited(folder, changes))


def test_pixels_beside_another_unit_keep_their_proportions():
    pixels = load_digits().data[:300]
    model = fit(pd.DataFrame(pixels).add_prefix("p").assign(mass=RANDOM.normal(0, 1000, 300)), dim=2)
    gain = model.preprocessing.gain
    assert np.ptp(gain[:64]) == 0
    assert gain[0] * np.sqrt(pixels.var(axis=0).mean()) == pytest.approx(gain[64] * 1000, rel=0.15)


def test_a_gap_can_be_named_when_training_and_when_embedding(tmp_path):
    table = TABLE.assign(heat=TABLE["heat"].replace(-999, 0))
    table.to_csv(tmp_path / "rows.csv", index=False)
    command("train", tmp_path / "rows.csv", "-o", tmp_path / "model", *QUICK, "--gap", "0", "--label", "region")
    model = Model.load(tmp_path / "model")
    assert model.embed(table[:2]).filled.tolist() == ((table[:2] == 0).sum(axis=1)).tolist()
    table.replace({"heat": {0: "n.d."}}).to_csv(tmp_path / "new.csv", index=False)
    command("embed", tmp_path / "model", tmp_path / "new.csv", "-o", tmp_path / "out.npy", "--gap", "n.d.")
    close(np.load(tmp_path / "out.npy"), model.coordinates, 0.02)
