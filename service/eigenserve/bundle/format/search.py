"""How the search is stored. What FAISS scans is made from these arrays at each load."""

from eigenserve.bundle.format.fields import Part, Tensor, Value
from eigenserve.search.lists import InvertedLists

LISTS = Part(
    "cells",
    InvertedLists,
    "inverted lists: each point is in that of its nearest centre",
    {
        "points": Tensor("float32", "points, axes", "the distinct, preprocessed rows"),
        "centres": Tensor("float64", "lists, axes", "by k-means"),
        "starts": Tensor("int64", "lists + 1", "each list's place in `members`"),
        "members": Tensor("int64", "points", "the points, list after list; null if they lie so", optional=True),
        "probes": Value(int, "how many of its nearest lists a query looks into"),
    },
)
