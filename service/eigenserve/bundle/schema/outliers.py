"""How what judges a row is stored."""

from eigenserve.bundle.schema.fields import Nested, Part, Tensor, Value
from eigenserve.outliers.gate import Gate, Screen

_SCREEN = Part(
    "screen",
    Screen,
    "Gaussian cells for the data and for its likely corruptions",
    {
        "axes": Tensor("float64", "width, m", "principal axes"),
        "weights": Tensor("float64", "2m + 1, cells", "a cell's cost is linear in [p², p, ‖x‖²]"),
        "offsets": Tensor("float64", "cells", "each cell's constant cost"),
        "real": Value(int, "this many cells model the data"),
    },
)

GATE = Part(
    "screen-and-search",
    Gate,
    "a row is an outlier if the screen suspects it and no point nearby clears it",
    {
        "screen": Nested((_SCREEN,), "finds suspects"),
        "clearance": Tensor("float32", "points", "how near a suspect must be to be cleared"),
        "tolerance": Tensor("float32", "points", "how novel it may be there"),
    },
)
