"""Single-cell counts, and other sparse rows."""

import tracemalloc
from types import SimpleNamespace

import anndata
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from cells import simulated_cells
from eigenserve import Model
from eigenserve.batch_shift import find_shift
from eigenserve.errors import InputError
from eigenserve_train import GraphEmbedding
from eigenserve_train.data import projection
from support import close, command, fit

REFERENCE, NEW = simulated_cells(600), simulated_cells(200, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    stored = anndata.AnnData(REFERENCE.X.log1p(), REFERENCE.obs, REFERENCE.var, layers={"counts": REFERENCE.X})
    stored.write_h5ad(folder / "reference.h5ad")
    flags = "--label", "type", "--layer", "counts", "--pca", 20, "--no-network", "--no-map", "--dim", 4
    command("train", folder / "reference.h5ad", "-o", folder / "model", *flags)
    return folder


@pytest.fixture(scope="module")
def atlas(folder):
    return Model.load(folder / "model")


def accuracy(model, cells, rows):
    """Of the neighbours' vote, whether or not the rows are flagged."""
    votes = model.neighbors(rows).labels
    return np.mean([max(row, key=row.count) for row in votes.tolist()] == cells.obs["type"].to_numpy())


def test_counts_get_their_recipe(atlas):
    def logs(cells):
        return np.log1p(1e4 * cells.X.toarray() / cells.X.toarray().sum(axis=1, keepdims=True, dtype=float))

    assert atlas.info()["settings"]["scale"] == "counts"
    reference, new = logs(REFERENCE), logs(NEW)
    axes = PCA(20, svd_solver="full").fit(reference)
    distances = np.sort(cdist(axes.transform(new), axes.transform(reference)))[:, :5]
    close(atlas.neighbors(NEW, 5).distances, distances, 2e-3)


def test_variable_genes_are_those_that_tell_the_types_apart(monkeypatch):
    monkeypatch.setattr(projection, "VARIABLE_GENES", 80)
    used = fit(REFERENCE, pca=5, dim=2).encoder.encoding.projection.used
    shares = REFERENCE.X.toarray() / REFERENCE.X.sum(axis=1).A
    between = np.std([np.log(shares[REFERENCE.obs["type"] == f"type {at}"].mean(axis=0) + 1e-5) for at in range(5)], 0)
    assert len(used) == 80
    assert between[used].mean() > 1.5 * np.delete(between, used).mean()


def test_a_cell_gets_one_answer_in_any_form(atlas):
    wanted, counts = atlas.embed(NEW).embeddings, NEW.X.toarray()
    records = [{gene: int(count) for gene, count in zip(NEW.var_names, row, strict=True) if count} for row in counts]
    for rows in NEW[:, ::-1], NEW.X.tocsc(), counts, NEW.to_df(), records, 3 * counts:
        close(atlas.embed(rows).embeddings, wanted, 1e-4)
    examples = np.rint(atlas.by_columns.decoder.values(atlas.checked(NEW[:20]).scaled))
    assert accuracy(atlas, NEW[:20], examples) > 0.9


def test_what_is_no_count_is_refused_and_an_empty_cell_is_flagged(atlas):
    with pytest.raises(InputError, match="takes raw counts"):
        atlas.embed(NEW.X.log1p())
    with pytest.raises(InputError, match="row 0, column 'GENE3': -1 is negative"):
        atlas.embed({"GENE3": -1})
    assert atlas.embed({}).outlier.item()


def test_missing_genes_are_made_up_for(atlas):
    fewer = NEW[:, np.arange(400) % 10 > 0]
    with pytest.raises(InputError, match="missing column 'GENE0', 'GENE10'"):
        atlas.embed(fewer)
    whole, filled, as_gaps = atlas.checked(NEW), atlas.checked(fewer, fill_missing=True), NEW.X.toarray()
    assert set(filled.filled) == {40}
    close(filled.rows[:, :4], whole.rows[:, :4], 0.15)
    assert np.linalg.norm(filled.rows[:, :4]) == pytest.approx(np.linalg.norm(whole.rows[:, :4]), rel=0.04)
    as_gaps[:, ::10] = np.nan
    close(atlas.checked(as_gaps, fill_missing=True).rows, filled.rows, 1e-9)


@pytest.mark.parametrize("types", [range(5), [1, 3], [2]], ids=["all types", "two", "one"])
def test_matching_the_batch_removes_a_shift_and_invents_none(atlas, types):
    same, shifted = (simulated_cells(300, types=types, shift=shift, seed=2) for shift in (0, 1.0))
    before, after, target = atlas.checked(shifted), atlas.match_batch(shifted), atlas.checked(same)
    assert atlas.batch_shift(shifted).notable and not atlas.batch_shift(same).notable
    gaps = [np.linalg.norm(rows.rows.mean(axis=0) - target.rows.mean(axis=0)) for rows in (before, after)]
    assert gaps[1] < 0.4 * gaps[0]
    assert accuracy(atlas, shifted, after) >= accuracy(atlas, shifted, before) - 0.01
    assert accuracy(atlas, same, atlas.match_batch(same)) >= accuracy(atlas, same, target) - 0.01


@pytest.mark.parametrize("voted", [0, 1])
def test_a_batch_of_one_kind_is_moved_to_the_class_that_it_is_predicted_as(voted):
    random, centres = np.random.default_rng(0), np.array([[0, 0, 0], [8, 0, 0]])
    kinds = np.repeat([0, 1], 90)
    model = fit(random.normal(size=(180, 3)) + centres[kinds], labels=kinds, dim=2, scale="none")
    batch = model.checked(random.normal([4, 5, 0], size=(100, 3)))
    said = SimpleNamespace(probabilities=np.eye(2)[[voted] * 100])
    shift = find_shift(model.reference.plain_points, model.catalog, model.preprocessing, batch, lambda _: said)
    assert np.linalg.norm(shift.removed_from(batch).rows.mean(axis=0) - centres[voted]) < 1


def test_the_output_is_the_input_with_the_answers_added(folder, atlas):
    cells = simulated_cells(200, shift=1.0, seed=3)[:, 1:].copy()
    cells.obs["outlier"], cells.uns["note"] = "mine", "kept"
    cells.write_h5ad(folder / "new.h5ad")
    flags = "--predict", "--fill-missing", "--match-batch"
    command("embed", folder / "model", folder / "new.h5ad", "-o", folder / "out.h5ad", *flags)
    out, matched = anndata.read_h5ad(folder / "out.h5ad"), atlas.match_batch(cells, fill_missing=True)
    close(out.obsm["X_eigenserve"], atlas.embed(matched).embeddings, 1e-5)
    assert ((out.X != cells.X).nnz, out.uns["note"], set(out.obs["outlier"])) == (0, "kept", {"mine"})
    assert out.obs["eigenserve_outlier"].dtype == bool and set(out.obs["filled"]) == {1}
    assert np.mean(out.obs["predicted"].astype(str) == out.obs["type"].astype(str)) > 0.8
    command("embed", folder / "model", folder / "out.h5ad", "-o", folder / "again.h5ad", "--fill-missing")
    assert set(anndata.read_h5ad(folder / "again.h5ad").obs) < set(out.obs) - {"predicted"}


def test_wide_sparse_rows_are_never_dense():
    rows = sparse.random_array((1500, 20_000), density=5e-4, format="csr", rng=0)
    rows = sparse.hstack([rows, sparse.csr_array(np.repeat(np.eye(3), 500, axis=0) * 9)], "csr")
    tracemalloc.start()
    fitted = GraphEmbedding(2, 8, network=False, pca=3).fit(rows, np.repeat([0, 1, 2], 500))
    labels = fitted.model_.neighbors(rows[[0, 750, 1499]]).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels[:, -1].tolist() == [0, 1, 2]
    assert peak < 0.5 * 4 * np.prod(rows.shape)
