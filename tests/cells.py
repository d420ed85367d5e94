"""Simulated single-cell counts."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse


def simulated_cells(count, genes=400, types=range(5), shift=0.0, seed=0, depth=600):
    """Each type raises a few genes. A batch's `shift` is the spread of its log factor for each gene."""
    nature, random = np.random.default_rng(99), np.random.default_rng(seed)
    programmes = nature.normal(0, 1, genes) + nature.normal(0, 1, (5, genes)) * (nature.random((5, genes)) < 0.15)
    kinds = random.choice(list(types), count)
    rates = np.exp(programmes[kinds] + shift * nature.normal(size=genes))
    rates *= depth * random.lognormal(0, 0.4, (count, 1)) / rates.sum(axis=1, keepdims=True)
    obs = pd.DataFrame({"type": [f"type {kind}" for kind in kinds]}, index=[f"cell-{seed}-{at}" for at in range(count)])
    counts = sparse.csr_matrix(random.poisson(rates).astype(np.float32))
    return anndata.AnnData(counts, obs, pd.DataFrame(index=[f"GENE{at}" for at in range(genes)]))


def ensembl_ids(count, version=""):
    return [f"ENSG{at:011d}{version}" for at in range(count)]


def with_values(cells, values):
    return anndata.AnnData(sparse.csr_matrix(values, dtype=np.float32), cells.obs, cells.var)


def less_ambient(counts):
    """As SoupX leaves them."""
    return np.maximum(counts - 0.05 * counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum(), 0)


def logged(counts, total=1e4):
    return np.log1p(total * counts / counts.sum(axis=1, keepdims=True))
