"""Cell Ranger's folders and .h5 files, written here as its documentation lays them out."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest

from cells import ensembl_ids, simulated_cells
from eigenserve import Model
from eigenserve.errors import InputError
from eigenserve.tables import Reading, Table, data_files
from support import close, command

CELLS = simulated_cells(90, 120)
COUNTS, NAMES, IDS = CELLS.X.toarray().astype(int), ["GENE1", *CELLS.var_names[1:]], ensembl_ids(120)


def contents(version, rows):
    """From version 3, an antibody comes before the genes."""
    features = [[*pair, "Gene Expression"][:version] for pair in zip(IDS, NAMES, strict=True)]
    if version == 2:
        return COUNTS[rows], features
    return np.insert(COUNTS[rows], 0, 900, axis=1), [["CD4", "CD4_TotalSeqB", "Antibody Capture"], *features]


def write_folder(folder, version, prefix="", rows=slice(None)):
    counts, features = contents(version, rows)
    entries = [f"{gene + 1} {cell + 1} {counts[cell, gene]}" for cell, gene in np.argwhere(counts)[::-1]]
    heading = ["%%MatrixMarket matrix coordinate integer general", "%", f"{len(features)} {len(counts)} {len(entries)}"]
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in {
        "matrix.mtx": heading + entries,
        "barcodes.tsv": CELLS.obs_names[rows],
        "genes.tsv" if version == 2 else "features.tsv": map("\t".join, features),
    }.items():
        text = "".join(f"{line}\n" for line in lines).encode()
        (folder / f"{prefix}{name}{'.gz' * (version > 2)}").write_bytes(gzip.compress(text) if version > 2 else text)
    return folder


def write_h5(path, version, genome="GRCh38", rows=slice(None)):
    counts, features = contents(version, rows)
    places = ["genes", "gene_names"] if version == 2 else ["features/id", "features/name", "features/feature_type"]
    cells, genes = np.nonzero(counts[:, ::-1])  # Cell Ranger does not sort a cell's genes
    genes = len(features) - 1 - genes
    with h5py.File(path, "a") as file:
        group = file.create_group(genome if version == 2 else "matrix")
        group.update(zip(places, np.array(features, "S").T, strict=True))
        group.update(data=counts[cells, genes], indices=genes, indptr=np.searchsorted(cells, range(len(counts) + 1)))
        group.update(barcodes=np.array(CELLS.obs_names[rows], "S"), shape=counts.shape[::-1])
    return path


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("form", ["folder", "prefixed", "h5"])
def test_the_genes_of_each_layout_are_read(tmp_path, form, version, monkeypatch, caplog):
    monkeypatch.setattr("eigenserve.tables.source.CHUNK_ROWS", 32)
    if form == "h5":
        write_h5(tmp_path / "cells.h5", version)
    else:
        write_folder(tmp_path, version, "GSM12_lung_" * (form == "prefixed"))
    (file,) = data_files(tmp_path)
    table = Table(file, Reading())
    chunks = list(table.cells(table.candidates, [table.id]))
    assert np.array_equal(np.vstack([chunk.numbers.toarray() for chunk in chunks]), COUNTS)
    assert [text for chunk in chunks for text in chunk.texts[0]] == list(CELLS.obs_names)
    assert table.source.aliases == dict(zip(["GENE1", "GENE1-1", *NAMES[2:]], IDS, strict=True))
    assert not caplog.text


def test_shards_of_every_layout_train_one_model(tmp_path):
    write_folder(data := tmp_path / "data", 3, "GSM1_", slice(30))
    write_folder(data, 2, "GSM2_", slice(30, 60))
    write_h5(data / "GSM3.h5", 3, rows=slice(60, 90))
    command("train", data, "-o", tmp_path / "model", "--no-network", "--no-map", "--dim", 2, "--effort", "quick")
    command("embed", tmp_path / "model", data / "GSM*", "-o", tmp_path / "out.csv")
    model, out = Model.load(tmp_path / "model"), pd.read_csv(tmp_path / "out.csv")
    assert (model.schema.amounts, list(out["obs_names"])) == ("counts", list(CELLS.obs_names))
    assert model.neighbors(COUNTS, 1).rows[:, 0].tolist() == list(range(90))
    close(out["p_value"], model.embed(COUNTS).p_value, 1e-4)


def test_what_cannot_be_read_says_why(tmp_path):
    def refused(path, words):
        with pytest.raises(InputError, match=words):
            Table(data_files(path)[0], Reading())

    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file["dense/kernel"] = [1.0]
    refused(tmp_path / "weights.h5", "only 10x Genomics' count matrices are read, and this one holds 'dense'")
    (tmp_path / "text.h5").write_text("<html>")
    refused(tmp_path / "text.h5", "no HDF5 file")
    refused(both := write_h5(write_h5(tmp_path / "both.h5", 2), 2, "mm10", slice(7)), "'GRCh38', 'mm10'.*--key")
    assert Table(both, Reading(key="mm10")).count == 7
    for stage in "raw", "filtered":
        folder = write_folder(tmp_path / "outs" / f"{stage}_feature_bc_matrix", 2)
    refused(tmp_path / "outs", "both Cell Ranger's raw and its filtered")
    (folder / "barcodes.tsv").write_text("AAAC-1\n")
    refused(folder, "120 rows and 90 columns, but the lists beside it have 120 features and 1 barcodes")
    (folder / "genes.tsv").unlink()
    refused(folder, r"needs features\.tsv\[\.gz\] or genes\.tsv")
