"""How the way from rows to points is stored."""

from eigenserve.bundle.schema.fields import Part, Tensor, Value
from eigenserve.inputs.preprocessing import Preprocessing

PREPROCESSING = Part(
    "affine",
    Preprocessing,
    "point = (row − center) × gain, then projected on the basis",
    {
        "unit": Value(bool, "each row is first divided by its length"),
        "center": Tensor("float64", "width", "subtracted from each row"),
        "gain": Tensor("float64", "width", "each column's factor"),
        "basis": Tensor("float64", "width, axes", "the principal axes of `--pca`", optional=True),
        "length": Value(float, "a distance of 1 between points, in the data's units"),
    },
)
