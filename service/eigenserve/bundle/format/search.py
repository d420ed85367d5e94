"""How the search is stored. What FAISS scans is made from these arrays at each load."""

from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.search.lists import InvertedLists
from eigenserve.search.sketch import Sketch

_SKETCH = Part(
    "sketch",
    Sketch,
    "the points as codes of 4 bits, by product quantisation",
    {
        "axes": Tensor("int16", "axes, coordinates", "orthogonal, each about 2,048 long"),
        "centroids": Tensor("float32", "parts, 16, coordinates / parts", "of each run of coordinates"),
        "codes": Tensor("uint8", "points, parts / 2", "each part's centroid; the low 4 bits come first"),
        "blur": Tensor("float32", "points", "the distance from a point's coordinates to its centroids"),
        "rest": Tensor("float32", "points", "its squared length off those axes"),
        "depths": Tensor("int64", "neighbours", "how many candidates hold the nearest 1, 2, … points"),
    },
)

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
        "sketch": Nested((_SKETCH,), "where a scan of its codes is quicker", optional=True),
    },
)
