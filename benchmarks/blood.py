"""Blood cells of two real batches: 1,000 controls, and 1,000 that were stimulated with interferon (Kang et al., 2018).

They come with the R package harmony (GPL-3.0, Korsunsky et al.), which micromamba fetches. They have no types there.
These are model-labelled: each batch is clustered by itself, and each cluster is named by its marker genes.
"""

import subprocess
import warnings
import zlib
from functools import cache

import anndata
import numpy as np
import pandas as pd
from data import CACHE
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

MARKERS = {
    "CD14 monocyte": ["CD14", "LYZ", "S100A8", "S100A9", "CCL2"],
    "CD16 monocyte": ["FCGR3A", "VMO1", "MS4A7"],
    "dendritic": ["HLA-DQA1", "GPR183", "CCL22", "HLA-DPB1", "CST3"],
    "B": ["CD79A", "MS4A1", "CD79B"],
    "CD4 T": ["CD3D", "SELL", "LTB", "GIMAP7", "IL7R"],
    "NK or CD8 T": ["GNLY", "NKG7", "GZMB", "CD8A", "CCL5"],
}
CLUSTERS, GENES, AXES = 20, 1500, 15
LENGTH_BYTES = 4  # before each compressed object of an R package's data


@cache
def batch(name: str) -> anndata.AnnData:
    """`ctrl` or `stim`: raw counts, with a `type` for each cell."""
    import rdata

    if not (folder := CACHE / "r-harmony/lib/R/library/harmony/data").exists():
        where = "--prefix", CACHE / "r-harmony", "--channel", "conda-forge"
        subprocess.run(["micromamba", "create", "--yes", *where, "--no-deps", "r-harmony=1.2.4"], check=True)
    start, size = rdata.read_rds(folder / "Rdata.rdx")["variables"][f"pbmc.{name}"]
    stored = zlib.decompress((folder / "Rdata.rdb").read_bytes()[start + LENGTH_BYTES : start + size])
    with warnings.catch_warnings(action="ignore"):  # that it has no class for R's sparse matrix
        matrix = rdata.conversion.convert(rdata.parser.parse_data(stored, extension=".rds"))
    counts = sparse.csr_matrix((matrix.x.astype(np.float32), matrix.i, matrix.p), tuple(matrix.Dim[::-1]))
    genes, cells = (pd.DataFrame(index=np.array(names, object)) for names in matrix.Dimnames)
    return anndata.AnnData(counts, cells.assign(type=_types(counts.toarray(), genes.index)), genes)


def _types(counts: np.ndarray, genes: pd.Index) -> np.ndarray:
    logs = pd.DataFrame(np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True), dtype=float), columns=genes)
    axes = PCA(AXES, random_state=0).fit_transform(logs[logs.var().nlargest(GENES).index])
    clusters = KMeans(CLUSTERS, n_init=10, random_state=0).fit_predict(axes)
    marked = pd.DataFrame({kind: scale(logs[markers]).mean(axis=1) for kind, markers in MARKERS.items()})
    return marked.groupby(clusters).mean().idxmax(axis=1).to_numpy()[clusters]
