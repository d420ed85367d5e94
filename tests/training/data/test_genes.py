"""Genes under other names, and panels of a few."""

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from cells import ensembl_ids, logged, simulated_cells
from eigenserve.errors import InputError
from support import close, command, fit

REFERENCE, NEW = simulated_cells(200), simulated_cells(30, seed=1)
SYMBOLS, ORDER = ["GENE1", *REFERENCE.var_names[1:]], np.arange(400)[::-1]  # the first symbol repeats
NAMINGS = {
    "symbols": pd.DataFrame(index=[*SYMBOLS[:1], "GENE1-1", *SYMBOLS[2:]]),
    "ids": pd.DataFrame(index=ensembl_ids(400, ".12")),
    "symbols and ids": pd.DataFrame({"kind": "gene", "accession": ensembl_ids(400)}, SYMBOLS),
    "ids and symbols": pd.DataFrame({"feature_name": pd.Categorical(SYMBOLS)}, ensembl_ids(400, ".3")),
}
pytestmark = pytest.mark.filterwarnings("ignore:Variable names are not unique")


def named(cells, naming):
    return anndata.AnnData(cells.X, cells.obs, NAMINGS[naming])


@pytest.mark.parametrize("ours", NAMINGS)
def test_genes_match_by_any_name_that_either_side_has(ours, tmp_path):
    model = fit(named(REFERENCE, ours), tmp_path / "model", dim=2, pca=5)
    wanted = model.embed(NEW.X)
    for theirs in NAMINGS:
        cells = named(NEW, theirs)
        if {ours, theirs} == {"symbols", "ids"}:
            with pytest.raises(InputError, match=f"named by .*, but the model's by .*add a column of .*{ours} to"):
                model.embed(cells, fill_missing=True)
            continue
        # Without ids on both sides, only their order tells two genes of one symbol apart.
        cells = cells[:, ORDER if "ids" in ours and "ids" in theirs else np.r_[ORDER[:-2], 0, 1]].copy()
        close(model.embed(cells).embeddings, wanted.embeddings, 1e-6)
        cells.write_h5ad(tmp_path / "new.h5ad")
        command("embed", tmp_path / "model", tmp_path / "new.h5ad", "-o", tmp_path / "out.npy")
        close(np.load(tmp_path / "out.npy"), wanted.embeddings, 1e-6)
    if "ids" in ours:
        frame = named(NEW, "ids").to_df()
        for rows in frame, [row[row > 0].to_dict() for _, row in frame.iterrows()]:
            close(model.embed(rows).embeddings, wanted.embeddings, 1e-6)
        frame.assign(obs_names=frame.index).to_json(tmp_path / "new.jsonl", orient="records", lines=True)
        frame.to_csv(tmp_path / "new.csv")
        for name in "new.jsonl", "new.csv":
            command("embed", tmp_path / "model", tmp_path / name, "-o", tmp_path / "out.npy")
            close(np.load(tmp_path / "out.npy"), wanted.embeddings, 1e-6)
    other_species = NEW.to_df().set_axis([f"ENSMUSG{at:011d}" for at in range(400)], axis=1)
    with pytest.raises(InputError, match="such as 'ENSMUSG"):
        model.embed(other_species, fill_missing=True)


@pytest.fixture(scope="module")
def wide():
    """Most of its genes are not among the variable ones."""
    reference, new = (simulated_cells(count, 3000, seed=seed, depth=3000) for seed, count in enumerate([500, 200]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("eigenserve_train.data.projection.VARIABLE_GENES", 500)
        return fit(reference, labels=list(reference.obs["type"]), dim=2, pca=20), reference, new


def test_a_panel_is_labelled_as_well_as_by_refitting_on_its_genes(wide):
    model, reference, new = wide
    panel = np.delete(np.arange(3000), model.encoder.encoding.projection.used)[:400]
    logs = [logged(cells.X[:, panel].toarray()) for cells in (reference, new)]
    axes = list(map(PCA(20, random_state=0).fit(logs[0]).transform, logs))
    usual = KNeighborsClassifier(10).fit(axes[0], reference.obs["type"]).score(axes[1], new.obs["type"])
    found = model.neighbors(new[:, panel], fill_missing=True)
    assert np.mean(found.predicted == new.obs["type"]) >= usual - 0.02 > 0.7
    assert found.outlier.mean() <= 0.03
    misnamed = new[:, panel].to_df().set_axis(new.var_names[panel[::-1]], axis=1)
    assert np.mean(model.neighbors(misnamed, fill_missing=True).predicted == new.obs["type"]) < 0.4


def test_a_panel_gets_one_answer_whatever_is_beside_it(wide):
    model, _, new = wide
    rows = new.X[:4].toarray()
    rows[:2, 600:], rows[2, :2400] = np.nan, np.nan
    together = model.checked(rows, fill_missing=True).rows
    close(together, np.vstack([model.checked(row, fill_missing=True).rows for row in rows]), 1e-9)
    close(together[:2], model.checked(new[:2, :600], fill_missing=True).rows, 1e-9)


def test_too_small_a_panel_is_told_so(wide):
    model, _, new = wide
    with pytest.raises(InputError, match=r"only 10 of the model's 3,000 genes .* show \d+% .* train a model on just"):
        model.embed(new[:, :10], fill_missing=True)
    assert model.embed(np.r_[np.zeros(600), np.full(2400, np.nan)], fill_missing=True).outlier.item()
