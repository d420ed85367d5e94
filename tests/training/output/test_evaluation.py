import json

import numpy as np
import pandas as pd
import pytest

from support import command, fit


def parcels(count, seed):
    random = np.random.default_rng(seed)
    sizes = pd.DataFrame(random.normal([500, 30, 20, 10], [100, 3, 2, 1], (count, 4)), columns=["grams", *"xyz"])
    return sizes.assign(carrier=random.choice(["road", "rail"], count))


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parcels")
    fit(parcels(600, 0), folder / "model", dim=2)

    def run(table, capsys, *flags):
        table.to_csv(folder / "new.csv", index=False)
        command("evaluate", folder / "model", folder / "new.csv", "--fill-missing", *flags)
        return capsys.readouterr().out

    return run


def test_a_wrong_unit_is_shown_at_its_size_and_not_taken_for_a_batch_effect(evaluated, capsys):
    new = parcels(600, 0).eval("grams = grams / 1000")
    words = evaluated(new, capsys)
    assert "match-batch" not in words
    assert "spread × 0.001\n" in words
    assert f"mean {new.grams.mean():.6g}, against {parcels(600, 0).grams.mean():.6g} in the reference" in words


def test_gaps_and_a_new_category_are_put_in_words_and_in_strict_json(evaluated, capsys):
    new = parcels(300, 1)
    new.loc[::2, "x"], new.loc[::3, "carrier"], new.loc[1::3, "carrier"] = np.nan, "air", None
    words = evaluated(new, capsys)
    assert "gaps in 50.0% of rows, against 0.0% in the reference" in words
    assert all(said in words for said in ("a new category in 33.3% of rows", "gaps in 33.3% of rows"))
    assert "spread" not in words
    report = json.loads(evaluated(new, capsys, "--json"), parse_constant=pytest.fail)
    assert {(each["column"], each["kind"]) for each in report["shift"]["columns"]} == {
        ("x", "gaps"),
        ("carrier", "gaps"),
        ("carrier", "new category"),
    }


def test_a_class_that_is_never_caught_is_named_and_decides_the_verdict(tmp_path, capsys):
    old, new = (parcels(1500, seed).assign(paid=np.where(np.arange(1500) % 20, "yes", "no")) for seed in (0, 1))
    old.to_csv(tmp_path / "old.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    command("train", tmp_path / "old.csv", "-o", tmp_path / "model", "--label", "paid", "--no-network", "--no-map")
    assert "Do not rely on this model's labels" in (tmp_path / "model/report.html").read_text()
    capsys.readouterr()
    command("evaluate", tmp_path / "model", tmp_path / "new.csv")
    words = capsys.readouterr().out
    assert "hardly better than by guessing" in words and "None of the 75 rows of 'no' is caught" in words
    command("evaluate", tmp_path / "model", tmp_path / "new.csv", "--json")
    labels = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["labels"]
    assert (labels["grade"], labels["guessing"], labels["confusions"][0]["class"]) == ("poor", 0.95, "no")
