"""Graphs for the tests."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, triu

from support import command


def communities(count, kinds=3, inside=0.12, across=0.004, seed=0):
    """A weighted graph, and each node's community."""
    random, kind = np.random.default_rng(seed), np.arange(count) % kinds
    upper = np.triu(random.random((count, count)) < np.where(kind[:, None] == kind, inside, across), 1)
    upper = upper * random.integers(1, 9, (count, count)) / 4
    return csr_array(upper + upper.T), kind


def edge_frame(weights):
    edges = triu(weights).tocoo()
    return pd.DataFrame(
        {"source": [f"n{at}" for at in edges.row], "target": [f"n{at}" for at in edges.col], "weight": edges.data}
    )


def trained(data, *flags):
    """The bundle's folder."""
    command("train", data, "-o", folder := data.with_suffix(".model"), "--dim", 2, "--effort", "quick", *flags)
    return folder
