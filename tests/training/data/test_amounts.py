"""Counts, with or without fractions, and their transforms."""

import anndata
import numpy as np
import pytest
from scipy import sparse

from cells import less_ambient, logged, simulated_cells, with_values
from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve.inputs.rows import as_batch
from eigenserve_train.data.amounts import amounts_in
from support import command, fit, serving

CELLS, NEW = simulated_cells(200), simulated_cells(60, seed=1, depth=1800)
COUNTS, DEEPER = CELLS.X.toarray(), NEW.X.toarray()
SHALLOW = simulated_cells(300, seed=2, depth=100).X.toarray()
RANDOM = np.random.default_rng(0)
FORMS = {
    "less ambient RNA": (less_ambient(COUNTS), "counts"),
    "shallow, less ambient RNA": (less_ambient(simulated_cells(200, depth=300).X.toarray()), "counts"),
    "shared among genes": (COUNTS * np.where(np.arange(400) % 5, 1, RANDOM.random(COUNTS.shape)), "counts"),
    "per 10,000": (np.expm1(logged(COUNTS)), "counts"),
    "logged": (logged(COUNTS), "logarithms"),
    "logged as they are": (np.log1p(COUNTS), "logarithms"),
    "log2 per million": (logged(COUNTS, 1e6) / np.log(2), "logarithms"),
    "scaled": (logged(COUNTS) - logged(COUNTS).mean(axis=0), "centred"),
    "square roots": (np.sqrt(np.expm1(logged(COUNTS, 1e5))), "any"),
    "intensities": (RANDOM.lognormal(3, 1, COUNTS.shape), "any"),
    "scores": (RANDOM.uniform(0, 100, COUNTS.shape) * (COUNTS > 0), "any"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_values_say_what_they_are(form):
    assert amounts_in(sparse.csr_array(FORMS[form][0])) == FORMS[form][1]


def test_the_first_rows_do_not_decide(monkeypatch):
    monkeypatch.setattr("eigenserve.tables.source.CHUNK_ROWS", 16)
    late = logged(COUNTS)
    late[:70] = 0
    assert fit(with_values(CELLS, late), dim=2).schema.amounts == "logarithms"
    with pytest.raises(InputError, match="some cells hold raw counts and others their logarithms"):
        fit(with_values(CELLS, np.vstack([COUNTS[:120], logged(COUNTS[120:])])), dim=2)


def test_counts_with_fractions_are_normalised_and_their_logarithms_refused():
    reference, new = with_values(CELLS, less_ambient(COUNTS)), less_ambient(DEEPER)
    model, plain = (fit(reference, labels=list(CELLS.obs["type"]), dim=2, pca=5, scale=how) for how in ("auto", "none"))
    right = [np.mean(each.neighbors(new).predicted == NEW.obs["type"]) for each in (model, plain)]
    assert right[0] > 0.95 > 0.7 > right[1]
    genuine = np.vstack([new, less_ambient(SHALLOW), SHALLOW])
    rows = np.vstack([logged(new), logged(SHALLOW[:50], 100), genuine])
    assert set(as_batch(rows, model.schema).faults) == set(range(len(rows) - len(genuine)))


@pytest.mark.parametrize("form", [sparse.csr_matrix, np.asarray])
def test_a_logged_reference_refuses_raw_cells_and_takes_logged_ones(form):
    model = fit(anndata.AnnData(form(logged(COUNTS)), CELLS.obs, CELLS.var), dim=2)
    for raw in NEW, DEEPER[0], DEEPER[0].tolist(), less_ambient(DEEPER), SHALLOW[:1], NEW.to_df():
        with pytest.raises(InputError, match="trained on logged values, but these look like raw counts"):
            model.embed(raw)
    assert not as_batch(logged(np.vstack([DEEPER, SHALLOW, less_ambient(SHALLOW)])), model.schema).faults


def test_a_scaled_reference_refuses_raw_and_logged_cells():
    mean = logged(COUNTS).mean(axis=0)
    model = fit(anndata.AnnData(logged(COUNTS) - mean, CELLS.obs, CELLS.var), dim=2)
    rows = np.vstack([logged(DEEPER) - mean, DEEPER, logged(DEEPER)])
    assert set(as_batch(rows, model.schema).faults) == set(range(60, 180))


def test_a_raw_cell_is_refused_from_a_file_and_over_http(tmp_path):
    fit(with_values(CELLS, logged(COUNTS)), bundle := tmp_path / "model", dim=2)
    NEW.write_h5ad(tmp_path / "new.h5ad")
    with pytest.raises(InputError, match=r"new\.h5ad: row 0: .* raw counts.*--layer"):
        command("embed", bundle, tmp_path / "new.h5ad", "-o", tmp_path / "out.csv")
    with serving(bundle) as server:
        refused, answered = server.embed(DEEPER[:1]), server.embed(logged(DEEPER[:1]))
    assert (refused.status_code, "raw counts" in refused.text, "--" in refused.text) == (422, True, False)
    assert np.allclose(answered.json()["embeddings"], Model.load(bundle).embed(logged(DEEPER[:1])).embeddings)
