"""How the search is stored. What FAISS scans is made from these arrays at each load."""

from eigenserve.bundle.schema.fields import Part, Tensor, Value
from eigenserve.search.cells import Cells

CELLS = Part(
    "cells",
    Cells,
    "each point lies in the cell of its nearest centre",
    {
        "points": Tensor("float32", "points, axes", "the distinct, preprocessed rows"),
        "centres": Tensor("float64", "cells, axes", "by k-means"),
        "starts": Tensor("int64", "cells + 1", "each cell's place in `members`"),
        "members": Tensor("int64", "points", "the points, cell after cell; null if they lie so", optional=True),
        "probes": Value(int, "how many of its nearest cells a query looks into"),
    },
)
